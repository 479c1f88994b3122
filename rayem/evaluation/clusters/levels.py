"""Count the pairs that come into one cluster at each of some falling thresholds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.evaluation.census import Cells
from rayem.packing import packed


class Level(NamedTuple):
    threshold: float
    largest: int
    """The size of the largest cluster."""
    pairs: tuple[pl.DataFrame, pl.DataFrame]
    """The matches, and all the pairs, that come into one cluster here, and were in none at the level above."""


class Tested(NamedTuple):
    """What a worker needs to count a clustering: every record's cell and entity."""

    cells: Cells
    entities: np.ndarray
    later: np.ndarray

    def joined(self, rows: np.ndarray, now: np.ndarray, before: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Count the matches, and all the pairs, among these rows that have come into one cluster."""
        tested, others = rows[self.cells.weight[rows] > 0], rows[~self.later[rows]]
        parts = (packed(clusters[tested], self.entities[tested]) for clusters in (now, before))
        return self.cells.joined(tested, *parts), self.cells.joined(others, now[others], before[others])

    def levels(self, clusters_at: Callable[[float], np.ndarray], falling: np.ndarray) -> list[Level]:
        """Return the level of each threshold but the first. Only the clusters that have grown are counted anew."""
        levels: list[Level] = []
        before = _cut(clusters_at, falling[0], len(self.later))
        size_before = np.bincount(before)[before]
        for threshold in falling[1:]:
            sizes = np.bincount(clusters := _cut(clusters_at, threshold, len(self.later)))
            size = sizes[clusters]
            grown = np.flatnonzero(size != size_before)
            levels.append(Level(threshold, int(sizes.max()), self.joined(grown, clusters, before)))
            before, size_before = clusters, size
        return levels


def _cut(clusters_at: Callable[[float], np.ndarray], threshold: float, records: int) -> np.ndarray:
    """Above the highest threshold every record is alone, and below the lowest all are together."""
    if np.isinf(threshold):
        return np.arange(records) * (threshold > 0)
    return clusters_at(threshold)
