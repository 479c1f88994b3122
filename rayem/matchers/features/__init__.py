"""Similarity features that turn a pair of records into numbers for the classic matchers."""
