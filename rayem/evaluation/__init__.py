"""Scores to results. Nothing here imports torch or Ray."""
