"""The cosine that a picture matcher starts from, in a space that plays down how one entity's pictures differ."""

from dataclasses import dataclass

import numpy as np

from rayem.matchers.base import Pairs
from rayem.matchers.context import validation_figures
from rayem.matchers.encoders import cosines

_SHRINKAGES = (1.0, 0.9, 0.7, 0.4)
_SAMPLE_PAIRS = 20_000


@dataclass(frozen=True)
class Metric:
    """The cosine of two pictures' unit vectors, after subtracting `centre` and multiplying by `projection`."""

    centre: np.ndarray
    projection: np.ndarray

    def cosines(self, units: np.ndarray, pairs: Pairs) -> np.ndarray:
        rows, sides = pairs.distinct_rows
        return cosines((units[rows] - self.centre) @ self.projection, *sides)


def pictured(pairs: Pairs, vectors: np.ndarray) -> Pairs:
    """Return a sample of the pairs that have both pictures. Pairs come shuffled, so the first ones are taken."""
    return pairs[~np.isnan(vectors[pairs.left_rows, 0] + vectors[pairs.right_rows, 0])][:_SAMPLE_PAIRS]


def best_metric(units: np.ndarray, train: Pairs, valid: Pairs) -> Metric:
    """Choose the plain cosine or a whitened one, whichever has the best average precision on `valid`.

    Whitening takes the principal axes of the differences within training matches, and divides each by √((1 − s) λ + s).
    Here λ is the axis's variance relative to the mean, and s is the shrinkage.
    """
    width = units.shape[1]
    matches = train[train.labels == 1]
    tried = [Metric(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))]
    if not len(matches) or not len(valid):
        return tried[0]
    gaps = units[matches.left_rows] - units[matches.right_rows]
    variances, axes = np.linalg.eigh(gaps.T @ gaps)
    variances = np.maximum(variances, 0) / (variances.mean() + 1e-12)
    centre = units[train.distinct_rows[0]].mean(axis=0)
    tried += [Metric(centre, axes / np.sqrt((1 - shrink) * variances + shrink)) for shrink in _SHRINKAGES]
    return max(
        tried, key=lambda each: validation_figures(each.cosines(units, valid), valid.labels)["valid_average_precision"]
    )


def log_odds(labels: np.ndarray) -> float:
    """Return the log odds of a match, with one pair added to either side."""
    return float(np.log((labels.sum() + 1) / ((1 - labels).sum() + 1)))


def evidence_line(similarity: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept that turn a cosine into a log likelihood ratio. The slope is always positive.

    This is linear discriminant analysis in one dimension. For cosines with means μ₁ among matches and μ₀ among
    non-matches, and a common variance σ², the line is (μ₁ − μ₀) / σ² · (x − (μ₀ + μ₁) / 2).
    """
    if len(np.unique(labels)) < 2:
        return 1.0, 0.0
    others = similarity[labels == 0]
    matches = similarity[labels == 1]
    variance = (others.var() + matches.var()) / 2 + 1e-3
    slope = max(float((matches.mean() - others.mean()) / variance), 0.1)
    return slope, -slope * float((others.mean() + matches.mean()) / 2)
