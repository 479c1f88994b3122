"""Merge a table's records into clusters along their scored links."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rayem.resolution.average_linkage import Linked, average_linkage
from rayem.resolution.forests import component_numbers, joining_edges
from rayem.resolution.links import LinkArrays

Method = Literal["average", "components"]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Pairs of records whose clusters are one at every threshold below the pair's height."""

    records: int
    first: np.ndarray
    second: np.ndarray
    height: np.ndarray

    @classmethod
    def of(
        cls, links: LinkArrays, lowest: float, method: Method, bits: np.ndarray | None = None, floor: float = 0
    ) -> "Hierarchy":
        """Return the merges above the threshold `lowest`. The clusters at a higher threshold do not depend on it.

        `components` joins two records whenever their link scores above the threshold, so one false link joins two
        clusters. `average` joins two clusters while the mean score between them is above it, and takes `floor` for the
        lowest score. `bits` has a row of bytes for each record. Two records that share a bit never come into one
        cluster, and the better link wins.
        """
        is_linked = np.zeros(links.records, bool)
        is_linked[links.left] = is_linked[links.right] = True
        rows, place = np.flatnonzero(is_linked).astype(np.int32), np.cumsum(is_linked, dtype=np.int32) - 1
        left, right, score = place[links.left], place[links.right], links.score.astype(np.float64)
        own_bits = None if bits is None else bits[rows]
        if method == "components":
            above = np.flatnonzero(score > lowest)
            above = above[np.lexsort((right[above], left[above], -score[above]))]
            none = np.zeros((len(rows), 0), np.uint8)
            taken = above[joining_edges(left[above], right[above], none if own_bits is None else own_bits)]
            return cls(links.records, rows[left[taken]], rows[right[taken]], score[taken])
        sizes = np.ones(len(rows)) if links.sizes is None else links.sizes[rows] * 1.0
        totals = (score + 1j) * sizes[left] * sizes[right]
        linked = Linked(rows, sizes, np.full(len(rows), np.inf), own_bits, left, right, totals)
        return cls(links.records, *average_linkage(lowest, floor, linked))

    @classmethod
    def without_merges(cls, records: int) -> "Hierarchy":
        return cls(records, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))

    def joined(self, *others: "Hierarchy") -> "Hierarchy":
        """Return the hierarchy with the others' merges too."""
        every = (self, *others)
        first, second = np.concatenate([(each.first, each.second) for each in every], axis=1, dtype=np.int32)
        return Hierarchy(self.records, first, second, np.concatenate([each.height for each in every]))

    def only(self, kept: np.ndarray) -> "Hierarchy":
        """Return the hierarchy with the merges that this mask marks."""
        return Hierarchy(self.records, self.first[kept], self.second[kept], self.height[kept])

    def clusters(self, threshold: float) -> np.ndarray:
        """Return each record's cluster number. Numbers start at 0 and have no gaps."""
        above = self.height > threshold
        return component_numbers(self.first[above], self.second[above], self.records)


class Cuts:
    """It gives a hierarchy's `clusters`, and is quick where the thresholds fall, since it goes on from the last cut."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._last: tuple[float, np.ndarray] | None = None

    def __reduce__(self) -> tuple:
        return Cuts, (self._hierarchy,)

    def __call__(self, threshold: float) -> np.ndarray:
        merges, last = self._hierarchy, self._last
        if last is None or last[0] < threshold:
            clusters = merges.clusters(threshold)
        else:
            before, numbers = last
            added = merges.only((merges.height > threshold) & (merges.height <= before))
            count = int(numbers.max(initial=-1)) + 1
            clusters = component_numbers(numbers[added.first], numbers[added.second], count)[numbers]
        self._last = threshold, clusters
        return clusters


def source_bits(sources: np.ndarray) -> np.ndarray:
    """Return a row of bytes for each record, in which the bit of its source is set."""
    numbers = np.unique(sources, return_inverse=True)[1]
    bits = np.zeros((len(sources), numbers.max(initial=0) // 8 + 1), np.uint8)
    bits[np.arange(len(sources)), numbers // 8] = 1 << numbers % 8
    return bits
