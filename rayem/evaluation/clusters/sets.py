"""A whole table's links and clusters as sets of scored pairs. What nobody listed is counted from sizes."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import polars as pl

from rayem.evaluation.census import counts_of, subtract
from rayem.evaluation.clusters.by_record import cluster_outcomes, harms, link_outcomes
from rayem.evaluation.clusters.entities import cluster_figures, cluster_sizes, worst_entities
from rayem.evaluation.clusters.levels import Tested
from rayem.evaluation.clusters.links import TITLE, AcceptedLinks, ScoredLinks, TestedLinks
from rayem.evaluation.clusters.losses import loss_table
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.clusters.unseen import table_differences, unseen_pairs
from rayem.evaluation.inputs import Details, ScoredPairs, ScoredSet
from rayem.evaluation.uncertainty.differences import Differences
from rayem.evaluation.versions import NOT_PROPOSED, ClusteredVersion, ScoredVersion, Version
from rayem.packing import packed, unordered, unpacked
from rayem.work import Mapper, in_process

_THRESHOLDS_PER_TASK = 16
Loaders = list[Callable[[], ScoredPairs]]


class _TableSet(ScoredSet):
    """Its batches are made when they are first counted, so that a sweep holds only one trial's at a time."""

    by_entity, is_sample = True, False

    def __init__(self, truth: TableTruth, links: TestedLinks | None) -> None:
        self.truth = truth
        self.links = links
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

    def _examples(self, left: np.ndarray, right: np.ndarray, score: np.ndarray) -> partial[ScoredPairs]:
        """These pairs as examples of mistakes, which count for nothing."""
        truth = self.truth
        assert truth.population.units is not None
        unit = truth.population.units[truth.rows[truth.tested[:1].repeat(len(left))]]
        match = truth.entity[left] == truth.entity[right]
        return partial(
            ScoredPairs, truth.rows[left], truth.rows[right], match, score, weight=np.zeros(len(left)), unit=unit
        )

    def _losses(self, threshold: float, clusters: np.ndarray | None) -> Details:
        if self.links is None:
            return Details({}, {})
        losses = loss_table(self.truth, self.links, threshold, clusters)
        return Details({"blocking_recall": losses["blocking_recall"][0]}, {"losses": losses})


class LinkSet(_TableSet):
    """`table-links`: a pair is called a match when it is a candidate, and its score is above the threshold."""

    links: TestedLinks

    def __init__(self, truth: TableTruth, links: TestedLinks, are_all: bool) -> None:
        """Unless the links `are_all` of the table's, they are those of the tested records."""
        super().__init__(truth, links)
        self.mapper = links.workspace.in_order
        self._are_all = are_all

    def _accepted(self, threshold: float) -> Version | None:
        if not self._are_all:
            return None
        accepted = map(np.concatenate, zip(*AcceptedLinks(self.links, threshold), strict=True))
        return ScoredVersion.of(len(self.truth.rows), *accepted)

    def unseen_at(self, threshold: float) -> Loaders:
        return unseen_pairs(self.truth, AcceptedLinks(self.links, threshold)) if self._are_all else []

    def release(self) -> None:
        """Links in files take no memory, so their batches are not made again."""
        if self.links.workspace.folder is None:
            super().release()
            self.links.release()

    def _batches(self) -> Loaders:
        truth, batches = self.truth, self.links.batches
        low, high = truth.neighbours_in(truth.entity, np.arange(len(truth.entity)))
        examples = np.unique(packed(low, high))
        matches, others, listed = zip(*self.links.map(partial(_proposed, examples)), strict=True)
        for label, every, proposed in ((True, truth.matches, matches), (False, truth.non_matches, others)):
            batches += truth.census.batches(subtract(every, *proposed), label, NOT_PROPOSED)
        is_missed = np.ones(len(examples), bool)
        is_missed[np.concatenate(listed)] = False
        if is_missed.any():
            batches.append(self._examples(*unpacked(examples[is_missed]), np.full(is_missed.sum(), NOT_PROPOSED)))
        return batches

    def outcomes(self, threshold: float) -> list[pl.DataFrame]:
        return link_outcomes(self.truth, self.links, threshold)

    def details(self, threshold: float) -> Details:
        return self._losses(threshold, None)


def _proposed(examples: np.ndarray, ends: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, np.ndarray]:
    """Count a shard's matches and non-matches, and return the places of the sorted `examples` that it has."""
    matches = ends.filter("match")
    pairs = np.sort(unordered(matches["left"].to_numpy(), matches["right"].to_numpy()))
    places = examples.searchsorted(pairs)
    listed = places[np.append(examples, -1)[places] == pairs]
    return counts_of(matches), counts_of(ends.filter(~pl.col("match"))), listed.astype(np.int32)


def _is_wrong(entity: np.ndarray, clusters: np.ndarray, links: ScoredLinks) -> np.ndarray:
    """Two unreviewed records count for nothing, and are taken as right."""
    left, right = entity[links.left], entity[links.right]
    return np.asarray(((clusters[links.left] == clusters[links.right]) != (left == right)) & (left + right > 0))


class _Clusters(_TableSet):
    """One clustering. A pair scores infinity if its records are in one cluster, and otherwise minus infinity."""

    def __init__(self, truth: TableTruth, links: TestedLinks | None, clusters: np.ndarray) -> None:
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
            links = self.links.where(partial(_is_wrong, truth.entity, clusters))
            examples.insert(0, np.sort(links[:2], axis=0)[:, np.argsort(-links.score, stable=True)])
        first, second = np.hstack(examples)
        is_wrong = (clusters[first] == clusters[second]) != (truth.entity[first] == truth.entity[second])
        first, second = first[is_wrong], second[is_wrong]
        if not len(first):
            return batches
        together = np.where(clusters[first] == clusters[second], np.inf, -np.inf)
        harm, leading = harms(truth, clusters, first, second)
        mistake = packed(truth.rows[first], truth.rows[second])[leading]
        return [*batches, partial(self._examples(first, second, together), harm=harm, same_as=mistake)]


class ClusterSet(_TableSet):
    """`table-clusters`: a pair is called a match when its records end in one cluster.

    `clusters_at` gives each record's cluster number at any of the rising `thresholds`, and a higher threshold may only
    split clusters. So a pair can be scored just above the highest threshold at which its records are together.
    """

    thresholds: np.ndarray

    def __init__(
        self,
        truth: TableTruth,
        links: TestedLinks | None,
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
        truth, falling = self.truth, np.concatenate([[np.inf], self.thresholds[::-1], [-np.inf]])
        tested = Tested(truth.census.cells, truth.entity, truth.later)
        runs = [falling[at : at + _THRESHOLDS_PER_TASK + 1] for at in range(0, len(falling) - 1, _THRESHOLDS_PER_TASK)]
        counted = self._levels_mapper(partial(tested.levels, self.clusters_at), runs, TITLE)
        levels = sorted((level for run in counted for level in run), key=lambda level: -level.threshold)
        scores = [*np.nextafter(self.thresholds[::-1], np.inf), self.thresholds[0]]
        matches, pairs = (
            pl.concat(own).with_columns(score=np.repeat(scores, [each.height for each in own]))
            for own in zip(*(level.pairs for level in levels), strict=True)
        )
        return matches, subtract(pairs, matches), [level.largest for level in levels[-2::-1]]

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

    def details(self, threshold: float) -> Details:
        decided = self.clusters_at(threshold)
        clusters = self.truth.without_later(decided)
        figures, tables = self._losses(threshold, clusters)
        figures |= cluster_figures(self.truth, clusters)
        return Details(figures | {"largest_cluster": int(np.bincount(decided).max())}, tables)

    def entity_tables(self, threshold: float, show_records: bool) -> dict[str, pl.DataFrame]:
        clusters = self.truth.without_later(self.clusters_at(threshold))
        worst = worst_entities(self.truth, self.links, clusters, show_records)
        return {"entities": worst, "cluster_sizes": cluster_sizes(self.truth, clusters)}
