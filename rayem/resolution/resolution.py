"""A table with its links and clusters, whether rayem made them or another tool did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from rayem.datasets.record_keys import with_own_ids
from rayem.resolution.chains import Bridges
from rayem.resolution.clustering import Cuts, Hierarchy, Method
from rayem.resolution.links import LinkedTable, Links
from rayem.resolution.merging import merges_above
from rayem.resolution.obeying import obeyed
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID
from rayem.workspace import Workspace

_STEPS, _TOP_STEPS = 100, 30
LOWEST = 1 / _STEPS
"""The lowest threshold that is tried, where the scores are probabilities."""


@dataclass(eq=False)
class Clustering:
    """The clusters that some links make at any threshold."""

    linked: LinkedTable
    method: Method
    one_to_one: bool
    first_copies: np.ndarray | None = None
    """For each record, the first of the equal rows that it is collapsed with."""
    bridges: Bridges | None = None
    _merges: tuple[float, Hierarchy] | None = None
    """The lowest threshold that the links were merged at so far, and their merges."""
    _standing: tuple[Hierarchy, Hierarchy] | None = field(default=None, init=False)

    @property
    def copies(self) -> Hierarchy:
        """The merges of the equal rows, which hold at any threshold."""
        first = self.first_copies
        if first is None:
            return Hierarchy.without_merges(self.linked.records)
        later = np.flatnonzero(first != np.arange(len(first)))
        return Hierarchy(len(first), first[later], later, np.full(len(later), np.inf))

    def standing(self, lowest: float) -> tuple[Hierarchy, Hierarchy]:
        """Return the merges of the links and the bridges that make no chain. They hold from `lowest` up."""
        if self._merges is None or lowest < self._merges[0]:
            merges = merges_above(lowest, self.linked, self.method, self.one_to_one, self.first_copies)
            self._merges, self._standing = (lowest, merges.joined(self.copies)), None
        if self.bridges is None:
            return self._merges[1], Hierarchy.without_merges(self.linked.records)
        self._standing = self._standing or self.bridges.without_chains(self._merges[1])
        return self._standing

    def _above(self, lowest: float) -> Hierarchy:
        merges, bridges = self.standing(lowest)
        return merges.joined(bridges) if len(bridges.height) else merges

    def at(self, threshold: float) -> np.ndarray:
        return self._above(threshold).clusters(threshold)

    def above(self, lowest: float) -> Callable[[float], np.ndarray]:
        """Return `at` for the thresholds from `lowest` up, in a form that is cheap to send to a worker."""
        return Cuts(self._above(lowest))

    def thresholds(self, wanted: Sequence[float]) -> np.ndarray:
        """Return those `wanted`, and even steps over the range of the scores. They depend on no label.

        The range of probabilities is 0 to 1. They often crowd at its top, so the merges there get steps of their own.
        """
        low, high = self.linked.span
        if low >= 0 and 0.5 < high <= 1:
            low, high = 0, 1
        steps = low + (high - low) * np.arange(1, _STEPS) / _STEPS if low < high else np.array([low - 1])
        merges = self._above(min([steps[0], *wanted]))
        top = np.unique(merges.height[(merges.height > steps[-1]) & np.isfinite(merges.height)])
        gaps = np.unique(np.linspace(0, len(top) - 2, _TOP_STEPS).astype(int)) if len(top) > 1 else np.zeros(0, int)
        return np.unique([*steps, *(top[gaps] / 2 + top[gaps + 1] / 2), *wanted])


@dataclass(frozen=True, eq=False)
class GivenClusters:
    """Another tool's clusters, which no threshold changes."""

    numbers: np.ndarray

    def at(self, threshold: float) -> np.ndarray:
        return self.numbers

    def above(self, lowest: float) -> Callable[[float], np.ndarray]:
        return self.at

    def thresholds(self, wanted: Sequence[float]) -> np.ndarray:
        return np.array(wanted[:1])


@dataclass(frozen=True, eq=False)
class Resolution:
    table: Table
    links: Links | None
    """A resolver's have the matcher's own score as `matcher_score`, beside the final `score`."""
    clustering: Clustering | GivenClusters | None
    threshold: float = 0.5
    """The one that the clusters are cut at."""
    link_threshold: float = 0.5
    """The one above which a single link is called a match."""
    answers: pl.DataFrame | None = None
    """The pairs of `left` and `right` rows whose true or false `label` the clusters obey. No two contradict."""
    workspace: Workspace = Workspace()  # noqa: RUF009
    """Where the links are counted."""

    @property
    def bridge_pairs(self) -> int:
        """The pairs that were scored between clusters, beside the candidates."""
        bridges = self.clustering.bridges if isinstance(self.clustering, Clustering) else None
        return bridges.scored if bridges else 0

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each row's cluster."""
        assert self.clustering is not None
        if self.answers is None:
            return self.clustering.at(self.threshold)
        assert isinstance(self.clustering, Clustering)
        return obeyed(self.clustering, self.threshold, self.answers)

    def clusters(self) -> pl.DataFrame:
        """The records in the order in which they were given. Entities are numbered from 1 by their first records."""
        numbers = self.numbers[self.table.row_of]
        firsts = np.unique(numbers, return_index=True)[1]
        entity = np.zeros(numbers.max(initial=0) + 1, np.int64)
        entity[numbers[np.sort(firsts)]] = np.arange(1, len(firsts) + 1)
        return with_own_ids(self.table.given.table.select(RECORD_ID, predicted_entity=entity[numbers]))

    def decided_links(self) -> Links:
        """The links as users read them: by ids, and with what became of each."""
        assert self.links is not None
        return self.links.map(self._decided)

    def _decided(self, pairs: pl.DataFrame) -> pl.DataFrame:
        together = self.numbers[pairs["left"]] == self.numbers[pairs["right"]]
        pairs = pairs.with_columns(match=pl.col("score") > self.link_threshold, same_cluster=together)
        return with_own_ids(self.table.with_ids(pairs))
