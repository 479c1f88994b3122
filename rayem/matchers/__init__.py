"""Pairs to scores."""
