"""Average linkage (UPGMA) along the links of some records.

Two clusters with n links of total score S between them, and m pairs that were not candidates, have the mean
(S + w m f) / (n + w m). Here w is `UNSCORED_WEIGHT`, and the floor f is 0 for scores from 0 to 1, or else the lowest
score. Clusters without a link between them never merge.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rayem.packing import packed

UNSCORED_WEIGHT = 0.3
"""In an average, a pair that was not a candidate counts as this much of a pair with the lowest score."""
_MOST_ROUNDS = 400

Merges = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A record of each of the two clusters, and the height at which they merge."""


class Linked(NamedTuple):
    """Some clusters that no merge can reach beyond, with their links as places among them."""

    member: np.ndarray
    """A record of each cluster."""
    size: np.ndarray
    height: np.ndarray
    """That of each cluster's last merge."""
    sources: np.ndarray | None
    first: np.ndarray
    second: np.ndarray
    totals: np.ndarray
    """The real part sums scores and the imaginary part counts links, so that one sparse matrix adds up both."""


def _means(totals: Any, pairs: Any, floor: float) -> Any:
    unscored = UNSCORED_WEIGHT * (pairs - totals.imag)
    return (totals.real + unscored * floor) / (totals.imag + unscored)


def average_linkage(lowest: float, floor: float, linked: Linked) -> Merges:
    """Return the merges that lie above `lowest`.

    Each round merges all the clusters that are each other's best partner. That gives the same tree as merging the best
    two at a time (Sumengen et al., "Scaling Hierarchical Agglomerative Clustering to Billion-sized Datasets", 2021).
    A chain of rising scores allows only one merge a round, so what is left after many rounds is merged one at a time.
    """
    merges = [(linked.member[:0], linked.member[:0], linked.height[:0])]
    while len(linked.totals) and len(merges) <= _MOST_ROUNDS:
        linked, found = _round(lowest, floor, linked)
        merges.append(found)
    if len(linked.totals):
        merges.append(_one_at_a_time(lowest, floor, linked))
    first, second, heights = map(np.concatenate, zip(*merges, strict=True))
    return first, second, heights


def _round(lowest: float, floor: float, linked: Linked) -> tuple[Linked, Merges]:
    """Return the clusters that can still merge after this round, numbered afresh, and the round's merges."""
    member, size, height = linked.member, linked.size.copy(), linked.height.copy()
    ends = np.minimum(linked.first, linked.second), np.maximum(linked.first, linked.second)
    summed = sparse.csr_array((linked.totals, ends), shape=(len(member),) * 2).tocoo()
    first, second, totals = summed.row, summed.col, summed.data
    means = _means(totals, size[first] * size[second], floor)
    eligible = np.flatnonzero(means > lowest)
    sources = None if linked.sources is None else linked.sources.copy()
    if sources is not None:
        eligible = eligible[~(sources[first[eligible]] & sources[second[eligible]]).any(axis=1)]
    chosen = eligible[_mutual_best(first[eligible], second[eligible], means[eligible], member)]
    kept, absorbed = first[chosen], second[chosen]
    # Rounding must not lift a merge above those that it rests on.
    height[kept] = np.minimum(means[chosen], np.minimum(height[kept], height[absorbed]))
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
    first, second = number[first], number[second]
    between = (first != second) & (first >= 0) & (second >= 0)
    left = Linked(
        member[active], size[active], height[active], sources, first[between], second[between], totals[between]
    )
    return left, (member[kept], member[absorbed], height[kept])


def _one_at_a_time(lowest: float, floor: float, linked: Linked) -> Merges:
    """Merge the best two clusters again and again. An entry of the heap may be too high, and is put back when met."""
    size, height = linked.size.tolist(), linked.height.tolist()
    held = [0] * len(size) if linked.sources is None else [int.from_bytes(bytes(row)) for row in linked.sources]
    totals: list[dict[int, complex]] = [{} for _ in size]
    for first, second, total in zip(linked.first.tolist(), linked.second.tolist(), linked.totals.tolist(), strict=True):
        totals[first][second] = totals[second][first] = totals[first].get(second, 0) + total

    def entry(first: int, second: int) -> tuple[float, int, int]:
        return -_means(totals[first][second], size[first] * size[second], floor), first, second

    heap = sorted(entry(first, second) for first, own in enumerate(totals) for second in own if first < second)
    merges = []
    while heap and -heap[0][0] > lowest:
        queued, kept, absorbed = heapq.heappop(heap)
        if absorbed not in totals[kept] or held[kept] & held[absorbed]:
            continue
        if (now := entry(kept, absorbed))[0] > queued:
            heapq.heappush(heap, now)
            continue
        if len(totals[kept]) < len(totals[absorbed]):
            kept, absorbed = absorbed, kept
        height[kept] = min(-now[0], height[kept], height[absorbed])
        size[kept] += size[absorbed]
        held[kept] |= held[absorbed]
        merges.append((kept, absorbed, height[kept]))
        for other, total in totals[absorbed].items():
            del totals[other][absorbed]
            if other != kept:
                totals[kept][other] = totals[other][kept] = totals[kept].get(other, 0) + total
                heapq.heappush(heap, entry(kept, other))
        totals[absorbed] = {}
    firsts, seconds, heights = np.reshape(merges, (-1, 3)).T
    return linked.member[firsts.astype(int)], linked.member[seconds.astype(int)], heights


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
