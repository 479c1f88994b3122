"""Choose the pairs that are most worth reviewing, with known chances, so that weights can undo the choice."""

from dataclasses import replace

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import sparse

from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.versions import NOT_PROPOSED
from rayem.settings import Settings

_FLOOR = 0.03
"""Scores can be confidently wrong, so even a certain pair is worth this much. The most doubtful is worth 0.5 more."""
_BEYOND_SHARE = 0.3
"""The share of the sample that goes to pairs which the tool never proposed, where there are any."""
_DIFFERENCES_SHARE = 0.75
"""The share that goes to the pairs on which several versions differ, where there are any."""
_PER_GROUP = 40
"""The pairs that each group is given at least, as far as half of the sample goes round."""


class SampleOptions(Settings):
    size: int = Field(400, ge=1, le=100_000)
    seed: NonNegativeInt = 0
    beyond_blocking: bool = False


def _as_probabilities(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Scores from 0 to 1 as they are. Others become ranks, which run from 0 to ½ below the threshold, and on to 1."""
    if np.all(np.isinf(scores) | ((scores >= 0) & (scores <= 1))):
        return np.minimum(scores, 1)
    ordered = np.sort(scores)
    return np.interp(ordered.searchsorted(scores), [0, int(np.sum(scores <= threshold)), len(scores)], [0, 0.5, 1])


def mean_probability(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return each pair's mean probability of a match. `scores` has a row for each version."""
    probabilities = np.zeros(scores.shape)
    for own, proposed, result in zip(scores, scores > NOT_PROPOSED, probabilities, strict=True):
        result[proposed] = _as_probabilities(own[proposed], threshold)
    return np.asarray(probabilities.mean(axis=0))


def deviation(probability: np.ndarray) -> np.ndarray:
    """Return the standard deviation of a label with this probability of a match, and a floor."""
    return np.asarray(np.sqrt(probability * (1 - probability)) + _FLOOR)


def worth(probability: np.ndarray, counts: np.ndarray, scores: np.ndarray, threshold: float) -> np.ndarray:
    """How much each pair's label is worth: its standard deviation √(p (1 − p)), as in Neyman's (1934) allocation.

    `scores` has a row for each version, and each pair stands for its `counts`. Precision rests on the accepted pairs
    alone, and recall on the rejected ones too. So the two get equal shares, however many more there are of one.
    """
    by_all, by_any = (scores > threshold).all(axis=0), (scores > threshold).any(axis=0)
    differing, proposed = by_any & ~by_all, (scores > NOT_PROPOSED).any(axis=0)
    value = np.where(differing, 1, deviation(probability)) * counts
    rest = 1 - _DIFFERENCES_SHARE
    own = rest * (1 - _BEYOND_SHARE) / 2
    shares = (
        (differing, _DIFFERENCES_SHARE),
        (by_all, own),
        (proposed & ~by_any, own),
        (~proposed, rest * _BEYOND_SHARE),
    )
    for part, share in shares:
        value[part] *= share / max(value[part].sum(), 1e-300)
    return value


def group_members(groupings: list[Grouping], left: np.ndarray, right: np.ndarray) -> sparse.csr_array:
    """Return a matrix of these pairs by the groups of single attributes."""
    parts = [sparse.csr_array((len(left), 0))]
    for grouping in {each.attribute: each for each in groupings if each.level == 1}.values():
        grouping = replace(grouping, lenses=("single",))
        classes, of_pair = np.unique(grouping.classes(left, right), return_inverse=True)
        parts.append(grouping.view("single", classes).members[of_pair])
    return sparse.hstack(parts, format="csr")


def chances(value: np.ndarray, size: int, groups: sparse.csr_array | None = None) -> np.ndarray:
    """Each pair's chance to be drawn: in proportion to its value, raised for small `groups`, and at most 1."""
    chance = _scaled(value, size)
    if groups is None or not groups.shape[1]:
        return chance
    fewest = min(_PER_GROUP, size / 2 / groups.shape[1])
    for _ in range(10):
        short = np.maximum(np.minimum(fewest, groups.sum(axis=0)) / np.maximum(chance @ groups, 1e-300), 1)
        chance = _scaled(chance * np.maximum((groups @ sparse.diags_array(short)).max(axis=1).toarray(), 1), size)
    return chance


def _scaled(value: np.ndarray, size: int) -> np.ndarray:
    """min(c × value, 1), with the c at which they add up to `size`."""
    if size >= len(value):
        return np.ones(len(value))
    top = -np.sort(-np.partition(value, -size)[-size:])
    factors = (size - np.arange(size)) / (value.sum() - np.cumsum(top) + top)
    return np.minimum(value * factors[np.argmax(top * factors <= 1 + 1e-9)], 1)


def draw(chance: np.ndarray, probability: np.ndarray, seed: int) -> np.ndarray:
    """Return the places of a sample, shuffled. It is systematic along the scores (Madow, 1949), and misses no band."""
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.random(len(chance)), probability))
    ends = np.cumsum(chance[order])
    points = rng.random() + np.arange(round(ends[-1]))
    return rng.permutation(np.unique(order[np.minimum(ends.searchsorted(points, "right"), len(order) - 1)]))
