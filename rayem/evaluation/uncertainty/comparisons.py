"""Whether two matchers really differ, on the same resamples of the same entities."""

from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import ndtr

from rayem.evaluation.counts import BUCKETS
from rayem.evaluation.measures import f1
from rayem.evaluation.uncertainty.intervals import Z_95

RESAMPLES = 1000


def resampling_weights() -> np.ndarray:
    """How many more or fewer times than once each resample draws each bucket of units."""
    return np.random.default_rng(0).poisson(1, (RESAMPLES, BUCKETS)) - 1.0


def compare(counted: dict[str, tuple[np.ndarray, np.ndarray]], weights: np.ndarray) -> pl.DataFrame:
    """Each two matchers' difference in F1, from their total counts and their counts by bucket.

    `differ` holds the chance of any false claim among these rows to 5%, by Holm's method.
    """
    resampled = {
        name: np.nan_to_num(f1(np.maximum(total + weights @ buckets, 0))) for name, (total, buckets) in counted.items()
    }
    pairs = list(combinations(counted, 2))
    gap = np.array([f1(counted[a][0]) - f1(counted[b][0]) for a, b in pairs])
    spread = np.array([np.std(resampled[a] - resampled[b]) for a, b in pairs])
    chance = 2 * ndtr(-np.abs(gap) / np.maximum(spread, 1e-12))
    order, adjusted = np.argsort(chance), np.empty(len(pairs))
    adjusted[order] = np.maximum.accumulate(chance[order] * np.arange(len(pairs), 0, -1))
    return pl.DataFrame(
        {
            "matcher": [a for a, _ in pairs],
            "other_matcher": [b for _, b in pairs],
            "f1_difference": gap,
            "difference_low": np.maximum(gap - Z_95 * spread, -1),
            "difference_high": np.minimum(gap + Z_95 * spread, 1),
            "differ": adjusted < 0.05,
        },
        nan_to_null=True,
    )
