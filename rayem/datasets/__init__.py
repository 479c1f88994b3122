"""Readers, named data sets and generators."""
