"""Confidence intervals for rates, disparities and differences between matchers."""
