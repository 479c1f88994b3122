"""What one version of a system decided about a whole table. All of it is known without any label.

Records are numbered from 0, and a pair is two of them as `packing.unordered` gives it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rayem.packing import packed, unordered, unpacked

NOT_PROPOSED = -np.inf
"""The score of a pair that the user's blocking never put to the matcher. It is below every threshold."""
MOST_LISTED = 5_000_000
"""Clusters with more pairs than this are listed by a sample of their pairs."""


@dataclass(frozen=True, eq=False)
class ScoredVersion:
    """Distinct pairs in rising order, with their scores."""

    records: int
    pairs: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, records: int, left: np.ndarray, right: np.ndarray, scores: np.ndarray) -> "ScoredVersion":
        """Each pair of two records counts once, with its highest score."""
        listed = pl.DataFrame({"pair": unordered(left, right), "score": scores}).filter(left != right)
        listed = listed.group_by("pair").max().sort("pair")
        return cls(records, listed["pair"].to_numpy(), listed["score"].to_numpy().astype(float))

    def scores_of(self, pairs: np.ndarray) -> np.ndarray:
        places = self.pairs.searchsorted(pairs)
        is_listed = np.append(self.pairs, -1)[places] == pairs
        return np.where(is_listed, np.append(self.scores, 0)[places], NOT_PROPOSED)

    def listing(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs, and how many pairs each stands for."""
        return self.pairs, np.ones(len(self.pairs))

    def above(self, threshold: float) -> "ScoredVersion":
        return self.only(self.scores > threshold)

    def shared_with(self, other: "Version") -> "Version":
        return self.only(other.scores_of(self.pairs) > NOT_PROPOSED)

    def only(self, kept: np.ndarray) -> "ScoredVersion":
        return ScoredVersion(self.records, self.pairs[kept], self.scores[kept])

    def partners(self, *sets: np.ndarray) -> np.ndarray:
        """Return each record's number of pairs whose two records have the same value in each of these arrays."""
        left, right = unpacked(self.pairs)
        agree = np.ones(len(left), bool)
        for each in sets:
            agree &= each[left] == each[right]
        return np.bincount(np.append(left[agree], right[agree]), minlength=self.records)

    def fingerprint(self, id_hashes: np.ndarray) -> str:
        """Name the set of pairs by its records' ids, whatever their order and their scores."""
        left, right = unpacked(self.pairs)
        return _fingerprint(id_hashes[left] + id_hashes[right])


@dataclass(frozen=True, eq=False)
class ClusteredVersion:
    """Each record's cluster. A pair in one cluster scores infinity, and no other pair is proposed."""

    numbers: np.ndarray
    sources: np.ndarray | None = None
    """Each record's source, if only pairs of two sources count."""

    def scores_of(self, pairs: np.ndarray) -> np.ndarray:
        left, right = unpacked(pairs)
        together = self.numbers[left] == self.numbers[right]
        if self.sources is not None:
            together &= self.sources[left] != self.sources[right]
        return np.where(together, np.inf, NOT_PROPOSED)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.numbers, stable=True)

    def listing(self) -> tuple[np.ndarray, np.ndarray]:
        """Each record is paired with the later ones of its cluster, or with a systematic sample of them."""
        ordered = self.numbers[self._order]
        places = np.arange(len(ordered))
        later = ordered.searchsorted(ordered, "right") - places - 1
        taken = later if later.sum() <= MOST_LISTED else np.minimum(later, max(MOST_LISTED // len(later), 8))
        first = np.repeat(places, taken)
        turn = np.arange(len(first)) - np.repeat(np.cumsum(taken) - taken, taken)
        step = later[first] / taken[first]
        start = np.random.default_rng(0).random(len(places))[first]
        second = first + 1 + ((turn + start) * step).astype(int)
        pairs = unordered(self._order[first], self._order[second])
        counted = self.scores_of(pairs) > NOT_PROPOSED
        return pairs[counted], step[counted]

    def above(self, threshold: float) -> "ClusteredVersion":
        return self

    def shared_with(self, other: "Version") -> "Version":
        if isinstance(other, ScoredVersion):
            return other.shared_with(self)
        return ClusteredVersion(np.unique(packed(self.numbers, other.numbers), return_inverse=True)[1], self.sources)

    def partners(self, *sets: np.ndarray) -> np.ndarray:
        if self.sources is None:
            return set_sizes(self.numbers, *sets) - 1
        return set_sizes(self.numbers, *sets) - set_sizes(self.numbers, *sets, self.sources)

    def fingerprint(self, id_hashes: np.ndarray) -> str:
        _, starts, sizes = np.unique(self.numbers[self._order], return_index=True, return_counts=True)
        return _fingerprint(np.add.reduceat(id_hashes[self._order], starts)[sizes > 1])


Version = ScoredVersion | ClusteredVersion


def set_sizes(*sets: np.ndarray) -> np.ndarray:
    """Return, for each record, the number of records that have its value in each of these arrays."""
    table = pl.DataFrame(list(sets), orient="col")
    return table.select(pl.len().over(table.columns).cast(pl.Int64)).to_series().to_numpy()


def _fingerprint(sums: np.ndarray) -> str:
    """Each sum is scrambled before they are added up, so that moving a record changes the total."""
    return f"{np.sum((sums ^ sums >> 29) * np.uint64(0xBF58476D1CE4E5B9) >> 16, dtype=np.uint64):x}"


def all_pairs(versions: Sequence[Version]) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair that any of the versions proposes, once, and how many pairs it stands for."""
    pairs, counts = [np.zeros(0, np.int64)], [np.zeros(0)]
    for place, version in enumerate(versions):
        own, count = version.listing()
        is_new = np.ones(len(own), bool)
        for earlier in versions[:place]:
            is_new &= earlier.scores_of(own) == NOT_PROPOSED
        pairs.append(own[is_new])
        counts.append(count[is_new])
    return np.concatenate(pairs), np.concatenate(counts)
