"""Matchers that apply rules, trees or a standard classifier to similarity features."""
