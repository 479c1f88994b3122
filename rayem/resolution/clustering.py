"""Merge a table's records into clusters along their scored links."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rayem.packing import packed
from rayem.resolution.links import LinkArrays
from rayem.work import Mapper, in_process

Method = Literal["average", "components"]

UNSCORED_WEIGHT = 0.3
"""In an average, a pair that was not a candidate counts as this much of a pair with the lowest score."""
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
        sources = _source_bits(links.sources) if one_to_one and links.sources is not None else None
        if method == "components":
            return _single_linkage(links, lowest, sources)
        floor = 0.0 if np.all((links.score >= 0) & (links.score <= 1)) else float(links.score.min())
        merge, parts = partial(_average_linkage, lowest, floor), _connected_parts(links, lowest, sources)
        merges = (mapper if parts[1:] else in_process)(merge, parts, "Clustering")
        return cls(links.records, *map(np.concatenate, zip(*merges, strict=True)))

    def clusters(self, threshold: float) -> np.ndarray:
        """Return each record's cluster number. Numbers start at 0 and have no gaps."""
        above = self.height > threshold
        edges = np.ones(above.sum(), bool), (self.first[above], self.second[above])
        return np.asarray(connected_components(sparse.coo_array(edges, shape=(self.records,) * 2), directed=False)[1])


def _source_bits(sources: np.ndarray) -> np.ndarray:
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


class _Part(NamedTuple):
    """Some records that no cluster can reach beyond, with their links as places among those `records`."""

    records: np.ndarray
    sources: np.ndarray | None
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray


def _connected_parts(links: LinkArrays, lowest: float, sources: np.ndarray | None) -> list[_Part]:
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
        parts.append(_Part(records, None if sources is None else sources[records], left, right, links.score[own]))
    return parts


def _average_linkage(lowest: float, floor: float, part: _Part) -> tuple[np.ndarray, ...]:
    """Return the two records and the height of each merge of average linkage (UPGMA) that lies above `lowest`.

    Two clusters with n links of total score S between them, and m pairs that were not candidates, have the mean
    (S + w m f) / (n + w m). Here w is `UNSCORED_WEIGHT`, and the floor f is 0 for scores from 0 to 1, or else the
    lowest score. Clusters without a link between them never merge.

    Each round merges all the clusters that are each other's best partner. That gives the same tree as merging the best
    two at a time (Sumengen et al., "Scaling Hierarchical Agglomerative Clustering to Billion-sized Datasets", 2021).
    """
    # Clusters are numbered afresh in each round. These arrays hold a record of each, its size and its last height.
    member, size, height = part.records, np.ones(len(part.records)), np.full(len(part.records), np.inf)
    # The real part sums scores and the imaginary part counts links, so that one sparse matrix adds up both.
    first, second, totals = part.left, part.right, part.score.astype(np.float64) + 1j
    sources = None if part.sources is None else part.sources.copy()
    merged = [(member[:0], member[:0], height[:0])]
    while len(totals):
        ends = np.minimum(first, second), np.maximum(first, second)
        summed = sparse.csr_array((totals, ends), shape=(len(member),) * 2).tocoo()
        first, second, totals = summed.row, summed.col, summed.data
        unscored = UNSCORED_WEIGHT * (size[first] * size[second] - totals.imag)
        means = (totals.real + unscored * floor) / (totals.imag + unscored)
        eligible = np.flatnonzero(means > lowest)
        if sources is not None:
            eligible = eligible[~(sources[first[eligible]] & sources[second[eligible]]).any(axis=1)]
        chosen = eligible[_mutual_best(first[eligible], second[eligible], means[eligible], member)]
        kept, absorbed = first[chosen], second[chosen]
        # Rounding must not lift a merge above those that it rests on.
        height[kept] = np.minimum(means[chosen], np.minimum(height[kept], height[absorbed]))
        merged.append((member[kept], member[absorbed], height[kept]))
        size[kept] += size[absorbed]
        # A mean of means is never above the greater one, so a cluster with no eligible partner is finished.
        active = np.zeros(len(member), bool)
        active[first[eligible]] = active[second[eligible]] = True
        active[absorbed] = False
        number = np.where(active, np.cumsum(active, dtype=np.int32) - 1, -1)
        number[absorbed] = number[kept]
        if sources is not None:
            sources[kept] |= sources[absorbed]
            sources = sources[active]
        member, size, height, first, second = (
            member[active],
            size[active],
            height[active],
            number[first],
            number[second],
        )
        between = (first != second) & (first >= 0) & (second >= 0)
        first, second, totals = first[between], second[between], totals[between]
    return tuple(map(np.concatenate, zip(*merged, strict=True)))


def _mutual_best(first: np.ndarray, second: np.ndarray, means: np.ndarray, member: np.ndarray) -> np.ndarray:
    """Return the positions of the edges that are the best of both their clusters.

    Ties go by a hash of the clusters' members. By row they would let a chain of equal scores merge only one a round.
    """
    best = np.full(len(member), -np.inf)
    np.maximum.at(best, first, means)
    np.maximum.at(best, second, means)
    tied = np.flatnonzero((means == best[first]) & (means == best[second]))
    first, second = first[tied], second[tied]
    # Both steps are one to one, so no two edges share a lot.
    lots = packed(member[first], member[second]).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    lots = (lots ^ lots >> 32) * np.uint64(0xBF58476D1CE4E5B9)
    best_lot = np.zeros(len(member), np.uint64)
    np.maximum.at(best_lot, first, lots)
    np.maximum.at(best_lot, second, lots)
    return tied[(lots == best_lot[first]) & (lots == best_lot[second])]
