"""A matcher with its labelled pairs: how it is fitted and stored."""
