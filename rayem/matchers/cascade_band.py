"""The band of a cheap matcher's scores that a cascade passes on, and how it is chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit, logit

PASSED_ON = (1 / 3, 2 / 3)
"""A cascade's score lies between these exactly when its second part judged the pair."""
_TOLERANCE = 0.0025
"""The F1 that a narrower band may lose on validation."""
_EDGES = 16


@dataclass(frozen=True)
class Band:
    """Cheap scores above `low` and up to `high` are passed on. There the second part's logit has the share `trust`."""

    low: float
    high: float
    trust: float

    def holds(self, cheap: np.ndarray) -> np.ndarray:
        return (cheap > self.low) & (cheap <= self.high)

    def scores(self, cheap: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The lowest third of the scale is below the band, and the highest above it."""
        logits = logit(np.clip([cheap, second], 1e-9, 1 - 1e-9))
        within = np.where(self.holds(cheap), expit([1 - self.trust, self.trust] @ logits), expit(logits[0]))
        return (within + (cheap > self.low) + (cheap > self.high)) / 3


def _f1_by_rank(labels: np.ndarray, weights: np.ndarray, matches: int) -> np.ndarray:
    """F1 with the threshold after each of these pairs, which are in falling order of their scores."""
    return 2 * np.cumsum(labels) / (np.cumsum(weights) + matches)


def within_reach(cheap: np.ndarray, labels: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """Mark the pairs nearest the cheap matcher's best threshold, up to this share of the total weight.

    Pairs with equal scores are all within reach, or none is.
    """
    order = np.argsort(-cheap, kind="stable")
    passed = np.cumsum(weights[order])
    allowed = share * weights.sum()
    at_threshold = passed[_f1_by_rank(labels[order], weights[order], labels.sum()).argmax()]
    start = np.clip(at_threshold - allowed / 2, 0, weights.sum() - allowed)
    above = cheap[order[passed - weights[order] < start]]
    below = cheap[order[passed > (start + allowed) * (1 + 1e-9)]]
    return (cheap < above.min(initial=2)) & (cheap > below.max(initial=-1))


def choose_band(
    cheap: np.ndarray, second: np.ndarray, labels: np.ndarray, weights: np.ndarray, trusts: Sequence[float]
) -> Band:
    """The band that passes on fewest pairs, of those near the best F1. `second` is NaN for pairs out of reach."""
    bands = [Band(0.5, 0.5, 0)]
    reach = ~np.isnan(second)
    if not reach.any():
        return bands[0]
    floor = cheap[cheap < cheap[reach].min()].max(initial=-1)
    steps = [
        np.quantile(each, np.linspace(0, 1, _EDGES))
        for each in (cheap[reach], cheap[reach & (labels == 1)])
        if len(each)
    ]
    edges = np.unique(np.concatenate([[floor], *steps]))
    bands += [Band(low, high, trust) for low, high, trust in product(edges, edges, trusts) if low < high]
    # The pairs below reach are the lowest in every band, so only the number of matches among them counts.
    own = cheap > floor
    matches = labels.sum()
    merits = []
    cheap = cheap[own]
    second = np.nan_to_num(second[own])
    labels = labels[own]
    weights = weights[own]
    for band in bands:
        scores = band.scores(cheap, second)
        order = np.argsort(-scores, kind="stable")
        # No threshold parts equal scores, of which a language model's plain yes and no give many.
        ends = np.diff(scores[order], append=-np.inf) != 0
        merits.append(_f1_by_rank(labels[order], weights[order], matches)[ends].max())
    good = [band for band, merit in zip(bands, merits, strict=True) if merit >= max(merits) - _TOLERANCE]
    return min(good, key=lambda band: weights[band.holds(cheap)].sum())
