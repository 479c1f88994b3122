"""Splink's match weights as probabilities that keep their order.

A weight w is the probability 1 / (1 + 2⁻ʷ), which a float holds as exactly 1 from about w = 53. So above w = 30, the
distance from 1 shrinks as 1 / w and not as 2⁻ʷ. That moves no probability by as much as 10⁻⁹, and can be undone.
"""

import polars as pl

from rayem.datasets.values import as_text

WEIGHT = "match_weight"
_KNEE = 30
_GAP = 1 / (1 + 2**_KNEE)
SATURATED = 1 - _GAP
"""A score above this is no plain probability, and means something only as a weight."""
_ROUNDS_TO_ONE = 0.995
"""The lowest probability that a file with two decimals has as 1."""
_NEAREST = 2.0**-53


def as_probabilities(weights: pl.Series) -> pl.Series:
    return (1 - _GAP * _KNEE / weights).zip_with(weights > _KNEE, 1 / (1 + 2**-weights))


def as_weights(scores: pl.Series) -> pl.Series:
    """The inverse of `as_probabilities`. The scores 0 and 1 get finite weights, and -inf stays as it is."""
    inner = scores.clip(1e-300, 1 - _NEAREST)
    weights = (_GAP * _KNEE / (1 - inner)).zip_with(inner > SATURATED, (inner / (1 - inner)).log(2))
    return weights.zip_with(scores.is_finite().fill_null(False), scores).alias(scores.name)


def told_apart(probabilities: pl.Series, weights: pl.Series) -> pl.Series:
    """The probabilities, with those at or very near 1 worked out anew from their weights. A weight may be infinite."""
    if not weights.dtype.is_numeric():
        weights = as_text(weights).str.replace(",", ".", literal=True)
    exact = as_probabilities(weights.cast(pl.Float64, strict=False).fill_nan(None))
    is_saturated = probabilities.is_between(SATURATED, 1) & (exact >= _ROUNDS_TO_ONE)
    return exact.zip_with(is_saturated.fill_null(False), probabilities).alias(probabilities.name)
