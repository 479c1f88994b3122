"""A whole table's links and clusters as sets of scored pairs. What nobody listed is counted from sizes."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.evaluation.census import Cells, subtract
from rayem.evaluation.clusters.by_record import cluster_outcomes, harms, link_outcomes
from rayem.evaluation.clusters.entities import cluster_figures, cluster_sizes, worst_entities
from rayem.evaluation.clusters.losses import loss_table
from rayem.evaluation.clusters.truth import ScoredLinks, TableTruth
from rayem.evaluation.clusters.unseen import table_differences, unseen_pairs
from rayem.evaluation.inputs import Details, ScoredPairs, ScoredSet
from rayem.evaluation.uncertainty.differences import Differences
from rayem.evaluation.versions import NOT_PROPOSED, ClusteredVersion, ScoredVersion, Version
from rayem.packing import packed, unordered
from rayem.work import Mapper, in_process

_THRESHOLDS_PER_TASK = 16
Loaders = list[Callable[[], ScoredPairs]]


class _TableSet(ScoredSet):
    """Its batches are made when they are first counted, so that a sweep holds only one trial's at a time."""

    by_entity, is_sample = True, False

    def __init__(self, truth: TableTruth, links: ScoredLinks | None) -> None:
        self.truth = truth
        self.links = links and truth.counted_links(links)
        self._kept = []

    def _accepted(self, threshold: float) -> Version | None:
        """The whole table's decisions at this threshold, where they are known."""
        return None

    def unseen_at(self, threshold: float) -> Loaders:
        accepted = self._accepted(threshold)
        return unseen_pairs(self.truth, accepted) if accepted else []

    def differences(self, threshold: float, other: ScoredSet, other_threshold: float) -> Differences | None:
        """Where every record is tested, nothing is known beyond the labelled pairs."""
        if self.truth.weight.all() or not isinstance(other.whole, _TableSet):
            return None
        new, old = self._accepted(threshold), other.whole._accepted(other_threshold)
        return table_differences(self.truth, new, old) if new and old else None

    @abstractmethod
    def _batches(self) -> Loaders: ...

    @cached_property
    def loaders(self) -> Loaders:  # type: ignore[override]
        return self._batches()

    def release(self) -> None:
        super().release()
        vars(self).pop("loaders", None)

    @cached_property
    def sizes(self) -> tuple[int, int]:
        return self.truth.sizes

    def _listed(
        self, left: np.ndarray, right: np.ndarray, score: np.ndarray, own: np.ndarray | None = None
    ) -> partial[ScoredPairs]:
        """These pairs, each counted for the record in `own`. Without that they are only examples of mistakes."""
        truth = self.truth
        assert truth.population.units is not None
        weight = np.zeros(len(left)) if own is None else truth.weight[own] / 2
        unit = truth.population.units[truth.rows[truth.tested[:1].repeat(len(left)) if own is None else own]]
        match = truth.entity[left] == truth.entity[right]
        return partial(ScoredPairs, truth.rows[left], truth.rows[right], match, score, weight=weight, unit=unit)

    def _losses(self, threshold: float, clusters: np.ndarray | None) -> Details:
        if self.links is None:
            return Details({}, {})
        losses = loss_table(self.truth, self.links, threshold, clusters)
        return Details({"blocking_recall": losses["blocking_recall"][0]}, {"losses": losses})


class LinkSet(_TableSet):
    """`table-links`: a pair is called a match when it is a candidate, and its score is above the threshold."""

    links: ScoredLinks

    def __init__(self, truth: TableTruth, links: ScoredLinks, are_all: bool) -> None:
        """Unless the links `are_all` of the table's, they are those of the tested records."""
        super().__init__(truth, links)
        self._all = links if are_all else None

    def _accepted(self, threshold: float) -> Version | None:
        if self._all is None:
            return None
        (left, right, score), sources = self._all, self.truth.sources
        kept = (score > threshold) & (sources is None or sources[left] != sources[right])
        return ScoredVersion.of(len(self.truth.rows), left[kept], right[kept], score[kept])

    def _batches(self) -> Loaders:
        truth, census, (left, right, score) = self.truth, self.truth.census, self.links
        match = truth.entity[left] == truth.entity[right]
        batches: Loaders = []
        for own in (left, right):
            kept = truth.weight[own] > 0
            batches += [self._listed(left[kept], right[kept], score[kept], own[kept])] * bool(kept.any())
        for label, every in ((True, truth.matches), (False, truth.non_matches)):
            unproposed = subtract(every, census.among(left[match == label], right[match == label]))
            batches += census.batches(unproposed, label, NOT_PROPOSED)
        low, high = truth.neighbours_in(truth.entity, np.arange(len(truth.entity)))
        listed = unordered(left[match], right[match])
        if (missed := ~np.isin(packed(low, high), listed)).any():
            batches.append(self._listed(low[missed], high[missed], np.full(missed.sum(), NOT_PROPOSED)))
        return batches

    def outcomes(self, threshold: float) -> list[pl.DataFrame]:
        return link_outcomes(self.truth, self.links, threshold)

    def details(self, threshold: float, show_records: bool) -> Details:
        return self._losses(threshold, None)


class _Clusters(_TableSet):
    """One clustering. A pair scores infinity if its records are in one cluster, and otherwise minus infinity."""

    def __init__(self, truth: TableTruth, links: ScoredLinks | None, clusters: np.ndarray) -> None:
        super().__init__(truth, links)
        self.clusters = truth.without_later(clusters)

    def _batches(self) -> Loaders:
        truth, census, clusters = self.truth, self.truth.census, self.clusters
        right = census.within(clusters, truth.entity)
        wrong = subtract(census.within(clusters), right)
        batches = census.batches(right, True, np.inf) + census.batches(subtract(truth.matches, right), True, -np.inf)
        batches += census.batches(wrong, False, np.inf) + census.batches(
            subtract(truth.non_matches, wrong), False, -np.inf
        )
        examples = [truth.neighbours_in(clusters, truth.entity), truth.neighbours_in(truth.entity, clusters)]
        if self.links:
            # The strongest link between two parts comes first, and so stands for their mistake.
            examples.insert(0, np.sort(self.links[:2], axis=0)[:, np.argsort(-self.links.score, stable=True)])
        first, second = np.hstack(examples)
        is_wrong = (clusters[first] == clusters[second]) != (truth.entity[first] == truth.entity[second])
        first, second = first[is_wrong], second[is_wrong]
        if not len(first):
            return batches
        together = np.where(clusters[first] == clusters[second], np.inf, -np.inf)
        harm, leading = harms(truth, clusters, first, second)
        mistake = packed(truth.rows[first], truth.rows[second])[leading]
        return [*batches, partial(self._listed(first, second, together), harm=harm, same_as=mistake)]


class _Level(NamedTuple):
    threshold: float
    largest: int
    """The size of the largest cluster."""
    pairs: tuple[pl.DataFrame, pl.DataFrame]
    """The matches, and all the pairs, that are in one cluster."""


class _Tested(NamedTuple):
    """What a worker needs to count a clustering: every record's cell, and the tested records with their entities."""

    cells: Cells
    places: np.ndarray
    entities: np.ndarray
    later: np.ndarray

    def pairs_in(self, clusters: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
        parts = np.unique(packed(clusters[self.places], self.entities), return_inverse=True)[1]
        # A cluster without a tested record has no pair that counts.
        reached = np.zeros(clusters.max(initial=0) + 1, bool)
        reached[clusters[self.places]] = True
        others = np.flatnonzero(reached[clusters] & ~self.later)
        return self.cells.within(self.places, parts), self.cells.within(others, clusters[others])

    def levels(self, clusters_at: Callable[[float], np.ndarray], falling: np.ndarray) -> list[_Level]:
        levels: list[_Level] = []
        count = 0
        for threshold in falling:
            sizes = np.bincount(clusters := clusters_at(threshold))
            pairs = levels[-1].pairs if np.count_nonzero(sizes) == count else self.pairs_in(clusters)
            levels.append(_Level(threshold, int(sizes.max()), pairs))
            count = int(np.count_nonzero(sizes))
        return levels


class ClusterSet(_TableSet):
    """`table-clusters`: a pair is called a match when its records end in one cluster.

    `clusters_at` gives each record's cluster number at any of the rising `thresholds`, and a higher threshold may only
    split clusters. So a pair can be scored just above the highest threshold at which its records are together.
    """

    thresholds: np.ndarray

    def __init__(
        self,
        truth: TableTruth,
        links: ScoredLinks | None,
        clusters_at: Callable[[float], np.ndarray],
        thresholds: np.ndarray,
        mapper: Mapper = in_process,
    ) -> None:
        """The `mapper` counts the clusterings, a few thresholds at a time."""
        super().__init__(truth, links)
        self.clusters_at, self.thresholds, self._levels_mapper = clusters_at, thresholds, mapper

    @cached_property
    def _levels(self) -> tuple[pl.DataFrame, pl.DataFrame, list[int]]:
        """The matches and the non-matches with their scores, and the largest cluster's size at each threshold."""
        truth, census, falling = self.truth, self.truth.census, self.thresholds[::-1]
        tested = _Tested(census.cells, truth.tested, truth.entity[truth.tested], truth.later)
        runs = [falling[start : start + _THRESHOLDS_PER_TASK] for start in range(0, len(falling), _THRESHOLDS_PER_TASK)]
        counted = self._levels_mapper(partial(tested.levels, self.clusters_at), runs, "Counting clusters")
        levels = sorted((level for run in counted for level in run), key=lambda level: -level.threshold)
        steps = [(level.pairs, np.nextafter(level.threshold, np.inf)) for level in levels]
        steps.append((tested.pairs_in(np.zeros(len(truth.rows), int)), self.thresholds[0]))
        matches, non_matches, before = [], [], [steps[0][0][0].clear()] * 2
        for together, score in steps:
            more_matches = subtract(together[0], before[0])
            matches.append(more_matches.with_columns(score=score))
            non_matches.append(subtract(together[1], before[1], more_matches).with_columns(score=score))
            before = list(together)
        return pl.concat(matches), pl.concat(non_matches), [level.largest for level in levels[::-1]]

    def _batches(self) -> Loaders:
        return self.truth.census.batches(self._levels[0], True) + self.truth.census.batches(self._levels[1], False)

    @property
    def along_thresholds(self) -> pl.DataFrame:
        return pl.DataFrame({"threshold": self.thresholds, "largest_cluster": self._levels[2]})

    def _accepted(self, threshold: float) -> Version:
        return ClusteredVersion(self.clusters_at(threshold), self.truth.sources)

    def cut_at(self, threshold: float) -> ScoredSet:
        return _Clusters(self.truth, self.links, self.clusters_at(threshold))

    def outcomes(self, threshold: float) -> list[pl.DataFrame]:
        clusters = self.truth.without_later(self.clusters_at(threshold))
        return cluster_outcomes(self.truth, self.links, threshold, clusters)

    def decides_as(self, threshold: float) -> Callable[[float], bool]:
        """A higher threshold only splits clusters, so two that give as many clusters give the same ones."""

        def count(at: float) -> int:
            return int(np.count_nonzero(np.bincount(self.clusters_at(at))))

        own = count(threshold)
        return lambda other: count(other) == own

    def details(self, threshold: float, show_records: bool) -> Details:
        decided = self.clusters_at(threshold)
        clusters = self.truth.without_later(decided)
        figures, tables = self._losses(threshold, clusters)
        tables["entities"] = worst_entities(self.truth, self.links, clusters, show_records)
        tables["cluster_sizes"] = cluster_sizes(self.truth, clusters)
        figures |= cluster_figures(self.truth, clusters)
        return Details(figures | {"largest_cluster": int(np.bincount(decided).max())}, tables)
