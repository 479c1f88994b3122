"""Where a picture matcher starts: a cosine, in a space that plays down how one entity's pictures differ."""

from dataclasses import dataclass

import numpy as np

from rayem.matchers.base import Pairs
from rayem.matchers.context import validation_figures
from rayem.matchers.picture_encoders import cosines

_SHRINKAGES = (1.0, 0.9, 0.7, 0.4)
_SAMPLE = 20_000


@dataclass(frozen=True)
class Metric:
    centre: np.ndarray
    projection: np.ndarray

    def cosines(self, units: np.ndarray, pairs: Pairs) -> np.ndarray:
        rows, sides = np.unique([pairs.left_rows, pairs.right_rows], return_inverse=True)
        return cosines((units[rows] - self.centre) @ self.projection, *sides)


def pictured(pairs: Pairs, vectors: np.ndarray) -> Pairs:
    """A sample of those with both pictures. Pairs come shuffled."""
    return pairs[~np.isnan(vectors[pairs.left_rows, 0] + vectors[pairs.right_rows, 0])][:_SAMPLE]


def best_metric(units: np.ndarray, train: Pairs, valid: Pairs) -> Metric:
    """The plain cosine, or one whitened by the matches' differences: whichever ranks `valid` best."""
    width, matches = units.shape[1], train[train.labels == 1]
    found = [Metric(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))]
    if not len(matches) or not len(valid):
        return found[0]
    gaps = units[matches.left_rows] - units[matches.right_rows]
    spreads, axes = np.linalg.eigh(gaps.T @ gaps)
    spreads = np.maximum(spreads, 0) / (spreads.mean() + 1e-12)
    centre = units[np.union1d(train.left_rows, train.right_rows)].mean(axis=0)
    found += [Metric(centre, axes / np.sqrt((1 - share) * spreads + share)) for share in _SHRINKAGES]
    return max(
        found, key=lambda each: validation_figures(each.cosines(units, valid), valid.labels)["valid_average_precision"]
    )


def evidence_line(found: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The slope and intercept that turn a cosine into a log likelihood ratio. The slope is always positive."""
    if len(np.unique(labels)) < 2:
        return 1.0, 0.0
    means = [found[labels == label].mean() for label in (0, 1)]
    variance = np.mean([found[labels == label].var() for label in (0, 1)]) + 1e-3
    slope = max(float((means[1] - means[0]) / variance), 0.1)
    return slope, -slope * float(np.mean(means))
