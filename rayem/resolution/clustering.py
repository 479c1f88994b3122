"""Merge a table's records into clusters along their scored links."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rayem.resolution.average_linkage import Linked, average_linkage
from rayem.resolution.links import LinkArrays
from rayem.work import Mapper, in_process

Method = Literal["average", "components"]

_LINKS_PER_PART = 1_000_000


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Pairs of records whose clusters are one at every threshold below the pair's height."""

    records: int
    first: np.ndarray
    second: np.ndarray
    height: np.ndarray

    @classmethod
    def of(
        cls, links: LinkArrays, lowest: float, method: Method, one_to_one: bool, mapper: Mapper = in_process
    ) -> "Hierarchy":
        """Return the merges above the threshold `lowest`. The clusters at a higher threshold do not depend on it.

        `components` joins two records whenever their link scores above the threshold, so one false link joins two
        clusters. `average` joins two clusters while the mean score between them is above it. With `one_to_one`, no
        cluster holds two records of one source, and the better link wins.
        """
        if one_to_one and links.sources is None:
            raise ValueError("one_to_one needs each record's source")
        sources = source_bits(links.sources) if one_to_one and links.sources is not None else None
        return cls.keeping_apart(sources, links, lowest, method, links.floor, mapper)

    @classmethod
    def keeping_apart(
        cls,
        bits: np.ndarray | None,
        links: LinkArrays,
        lowest: float,
        method: Method,
        floor: float,
        mapper: Mapper = in_process,
    ) -> "Hierarchy":
        """`bits` has a row of bytes for each record. Two records that share a bit never come into one cluster."""
        if method == "components":
            return _single_linkage(links, lowest, bits)
        merge, parts = partial(average_linkage, lowest, floor), _connected_parts(links, lowest, bits)
        merges = (mapper if parts[1:] else in_process)(merge, parts, "Clustering")
        return cls(links.records, *map(np.concatenate, zip(*merges, strict=True)))

    @classmethod
    def without_merges(cls, records: int) -> "Hierarchy":
        return cls(records, np.zeros(0, int), np.zeros(0, int), np.zeros(0))

    def joined(self, other: "Hierarchy") -> "Hierarchy":
        """Return the hierarchy with the other's merges too."""
        both = (self.first, other.first), (self.second, other.second), (self.height, other.height)
        return Hierarchy(self.records, *map(np.concatenate, both))

    def only(self, kept: np.ndarray) -> "Hierarchy":
        """Return the hierarchy with the merges that this mask marks."""
        return Hierarchy(self.records, self.first[kept], self.second[kept], self.height[kept])

    def clusters(self, threshold: float) -> np.ndarray:
        """Return each record's cluster number. Numbers start at 0 and have no gaps."""
        above = self.height > threshold
        edges = np.ones(above.sum(), bool), (self.first[above], self.second[above])
        return np.asarray(connected_components(sparse.coo_array(edges, shape=(self.records,) * 2), directed=False)[1])


def source_bits(sources: np.ndarray) -> np.ndarray:
    """Return a row of bytes for each record, in which the bit of its source is set."""
    numbers = np.unique(sources, return_inverse=True)[1]
    bits = np.zeros((len(sources), numbers.max(initial=0) // 8 + 1), np.uint8)
    bits[np.arange(len(sources)), numbers // 8] = 1 << numbers % 8
    return bits


def _single_linkage(links: LinkArrays, lowest: float, sources: np.ndarray | None) -> Hierarchy:
    """Return the links above `lowest`. With `sources`, take the best first, and skip one that would repeat a source."""
    score = links.score.astype(np.float64)
    kept = np.flatnonzero(score > lowest)
    if sources is not None:
        kept = kept[np.lexsort((links.right[kept], links.left[kept], -score[kept]))]
        held = [int.from_bytes(row) for row in map(bytes, sources)]
        parents, taken = list(range(links.records)), []
        # Each link's fate depends on all the better ones. A tree has a record per source at most, so it is shallow.
        for link, first, second in zip(
            kept.tolist(), links.left[kept].tolist(), links.right[kept].tolist(), strict=True
        ):
            while parents[first] != first:
                first = parents[first]
            while parents[second] != second:
                second = parents[second]
            if not held[first] & held[second]:
                parents[second], held[first] = first, held[first] | held[second]
                taken.append(link)
        kept = np.array(taken, int)
    return Hierarchy(links.records, links.left[kept], links.right[kept], score[kept])


def _connected_parts(links: LinkArrays, lowest: float, sources: np.ndarray | None) -> list[Linked]:
    """Deal the connected components of the links above `lowest` into pieces of work.

    Two clusters merge only if some link between them is above `lowest`, so the links across components have no say.
    """
    component = _single_linkage(links, lowest, None).clusters(lowest)
    within = np.flatnonzero(component[links.left] == component[links.right])
    of_link = component[links.left[within]]
    part = (np.cumsum(np.bincount(of_link, minlength=links.records)) // _LINKS_PER_PART)[of_link]
    parts = []
    for number in np.unique(part) if len(part) else [0]:
        own = within[part == number]
        records, places = np.unique(np.append(links.left[own], links.right[own]), return_inverse=True)
        left, right = places.astype(np.int32).reshape(2, -1)
        sizes = np.ones(len(records)) if links.sizes is None else links.sizes[records] * 1.0
        totals = (links.score[own].astype(np.float64) + 1j) * sizes[left] * sizes[right]
        own_sources = None if sources is None else sources[records]
        parts.append(Linked(records, sizes, np.full(len(records), np.inf), own_sources, left, right, totals))
    return parts
