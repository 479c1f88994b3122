"""Precision, recall and F1 over thresholds and ratios, and the choice of a threshold."""
