"""One matcher with one set of settings, and the labelled pairs that it learns from."""
