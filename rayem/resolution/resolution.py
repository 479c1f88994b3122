"""A table with its links and clusters, whether rayem made them or another tool did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from rayem.datasets.record_keys import with_own_ids
from rayem.resolution.chains import SMALL, makes_no_chain
from rayem.resolution.clustering import Hierarchy, Method
from rayem.resolution.equal_rows import collapsed
from rayem.resolution.links import LinkArrays, Links
from rayem.resolution.obeying import obeyed
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID
from rayem.work import Mapper, in_process

_STEPS, _TOP_STEPS = 100, 30
LOWEST = 1 / _STEPS
"""The lowest threshold that is tried, where the scores are probabilities."""


@dataclass(eq=False)
class Clustering:
    """The clusters that some links make at any threshold."""

    links: LinkArrays
    method: Method
    one_to_one: bool
    mapper: Mapper = in_process
    first_copies: np.ndarray | None = None
    """For each record, the first of the equal rows that it is collapsed with."""
    bridges: Hierarchy | None = None
    _merges: tuple[float, Hierarchy] | None = None

    @property
    def copies(self) -> Hierarchy:
        """The merges of the equal rows, which hold at any threshold."""
        first = self.first_copies
        if first is None:
            return Hierarchy.without_merges(self.links.records)
        later = np.flatnonzero(first != np.arange(len(first)))
        return Hierarchy(len(first), first[later], later, np.full(len(later), np.inf))

    def _above(self, lowest: float) -> Hierarchy:
        if self._merges is None or lowest < self._merges[0]:
            first = self.first_copies
            links = self.links if first is None else collapsed(self.links, first)
            merges = Hierarchy.of(links, lowest, self.method, self.one_to_one, self.mapper)
            # The merges that are known stay as they are, since `bridged` may have left some out.
            known_above, known = self._merges or (np.inf, self.copies)
            lower = merges.only(merges.height <= known_above)
            self._merges = lowest, lower.joined(known)
        merges, bridges = self._merges[1], self.bridges
        return merges.joined(bridges) if bridges else merges

    def bridged(self, bridges: Hierarchy, large: np.ndarray) -> "Clustering":
        """Return the clustering with these bridges. Only a bridge between two `large` clusters can then join them."""
        linked = self._above(LOWEST)
        is_direct = (large[bridges.first] != SMALL) & (large[bridges.second] != SMALL)
        is_judged = np.append(np.zeros(len(linked.height), bool), is_direct)
        stands = makes_no_chain(linked.joined(bridges), large, is_judged)
        of_links, of_bridges = np.split(stands, [len(linked.height)])
        return replace(self, bridges=bridges.only(of_bridges), _merges=(LOWEST, linked.only(of_links)))

    def at(self, threshold: float) -> np.ndarray:
        return self._above(threshold).clusters(threshold)

    def above(self, lowest: float) -> Callable[[float], np.ndarray]:
        """Return `at` for the thresholds from `lowest` up, in a form that is cheap to send to a worker."""
        return self._above(lowest).clusters

    def thresholds(self, wanted: Sequence[float]) -> np.ndarray:
        """Return those `wanted`, and even steps over the range of the scores. They depend on no label.

        The range of probabilities is 0 to 1. They often crowd at its top, so the merges there get steps of their own.
        """
        scores = self.links.score
        low, high = (scores.min(), scores.max()) if len(scores) else (0, 1)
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
    mapper: Mapper = in_process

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
    bridge_pairs: int = 0
    """The pairs that were scored between clusters, beside the candidates."""
    answers: pl.DataFrame | None = None
    """The pairs of `left` and `right` rows whose true or false `label` the clusters obey. No two contradict."""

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
        rows = pl.DataFrame([self.table.column(RECORD_ID)]).with_columns(number=self.numbers, row=self.table.given_rows)
        entity = pl.col("row").min().over("number").rank("dense").cast(pl.Int64)
        return with_own_ids(rows.sort("row").select(RECORD_ID, predicted_entity=entity))

    def decided_links(self) -> Links:
        """The links as users read them: by ids, and with what became of each."""
        assert self.links is not None
        return self.links.map(self._decided)

    def _decided(self, pairs: pl.DataFrame) -> pl.DataFrame:
        together = self.numbers[pairs["left"]] == self.numbers[pairs["right"]]
        pairs = pairs.with_columns(match=pl.col("score") > self.link_threshold, same_cluster=together)
        return with_own_ids(self.table.with_ids(pairs))
