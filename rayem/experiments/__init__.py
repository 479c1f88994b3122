"""The steps that `sweep` and `train` share: plan the trials, run them, and hand their scores to evaluation."""
