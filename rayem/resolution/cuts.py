"""The thresholds at which a table's clusters are tried. They depend on the scores alone, and on no label."""

from collections.abc import Sequence

import numpy as np

from rayem.resolution.clustering import Hierarchy, Method
from rayem.resolution.links import Links
from rayem.work import Mapper

_STEPS, _TOP_STEPS = 100, 30


def cuts(
    links: Links, method: Method, one_to_one: bool, wanted: Sequence[float], mapper: Mapper
) -> tuple[Hierarchy, np.ndarray]:
    """Return the merges and the rising thresholds: those `wanted`, and even steps over the range of the scores.

    The range of probabilities is 0 to 1. They often crowd at its top, so the merges there get steps of their own.
    """
    low, high = (links.score.min(), links.score.max()) if len(links.score) else (0, 1)
    if low >= 0 and 0.5 < high <= 1:
        low, high = 0, 1
    steps = low + (high - low) * np.arange(1, _STEPS) / _STEPS if low < high else np.array([low - 1])
    hierarchy = Hierarchy.of(links, min([steps[0], *wanted]), method, one_to_one, mapper)
    top = np.unique(hierarchy.height[hierarchy.height > steps[-1]])
    gaps = np.unique(np.linspace(0, len(top) - 2, _TOP_STEPS).astype(int)) if len(top) > 1 else np.zeros(0, int)
    return hierarchy, np.unique([*steps, *(top[gaps] / 2 + top[gaps + 1] / 2), *wanted])
