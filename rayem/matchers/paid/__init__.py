"""Matchers that pay a service for each pair: their answers' cache, their limits and their budget."""
