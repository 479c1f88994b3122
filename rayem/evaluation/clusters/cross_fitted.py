"""One test from several parts of the labelled entities, each judged by a model and a threshold that never saw it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import polars as pl

from rayem.evaluation.inputs import Details, ScoredPairs, ScoredSet
from rayem.evaluation.uncertainty.differences import Differences
from rayem.schema import GROUP_KEYS


def _shifted(load: Callable[[], ScoredPairs], by: float) -> ScoredPairs:
    batch = load()
    return replace(batch, score=batch.score + by)


class JoinedSet(ScoredSet):
    """The sets of different tested entities of one table, counted together."""

    by_entity, is_sample = True, False

    def __init__(self, parts: list[ScoredSet]) -> None:
        self.parts = parts
        self.thresholds = parts[0].thresholds
        self.mapper = parts[0].mapper
        self._kept = []

    @cached_property
    def loaders(self) -> list[Callable[[], ScoredPairs]]:  # type: ignore[override]
        return [load for part in self.parts for load in part.loaders]

    @cached_property
    def sizes(self) -> tuple[int, int]:
        return sum(part.sizes[0] for part in self.parts), sum(part.sizes[1] for part in self.parts)

    def decides_as(self, threshold: float) -> Callable[[float], bool]:
        return self.parts[0].decides_as(threshold)


class CrossFittedSet(JoinedSet):
    """The first part is the test entities, as the model that ships resolves them. The others taught that model."""

    def __init__(self, parts: list[ScoredSet], tuned: list[float], fixed: float, whole: ScoredSet) -> None:
        """`tuned` has each part's threshold, as the other parts chose it. `whole` has all their entities."""
        super().__init__(parts)
        self._tuned = tuned
        self._fixed = fixed
        self._whole = whole
        self.sizes = whole.sizes

    def _cuts(self, threshold: float) -> list[tuple[ScoredSet, float]]:
        """Any threshold but those two was chosen on the other parts, and so only the test entities can judge it."""
        if threshold == self._fixed:
            return [(part, threshold) for part in self.parts]
        if threshold == self._tuned[0]:
            return list(zip(self.parts, self._tuned, strict=True))
        return [(self.parts[0], threshold)]

    def cut_at(self, threshold: float) -> ScoredSet:
        cuts = self._cuts(threshold)
        loaders = [partial(_shifted, load, threshold - own) for part, own in cuts for load in part.cut_at(own).loaders]
        return ScoredSet(list(loaders), self.mapper, by_entity=True, is_sample=False)

    def unseen_at(self, threshold: float) -> list[Callable[[], ScoredPairs]]:
        return (self._whole if self._cuts(threshold)[1:] else self.parts[0]).unseen_at(threshold)

    def outcomes(self, threshold: float) -> list[pl.DataFrame]:
        return [table for part, own in self._cuts(threshold) for table in part.outcomes(own)]

    def differences(self, threshold: float, other: ScoredSet, other_threshold: float) -> Differences | None:
        if not self._cuts(threshold)[1:]:
            return None
        return self._whole.differences(threshold, other, other_threshold)

    @property
    def whole(self) -> ScoredSet:
        return self._whole

    @property
    def along_thresholds(self) -> pl.DataFrame | None:
        return self.parts[0].along_thresholds

    def entity_tables(self, threshold: float, show_records: bool) -> dict[str, pl.DataFrame]:
        return (self._whole if self._cuts(threshold)[1:] else self.parts[0]).entity_tables(threshold, show_records)

    def details(self, threshold: float) -> Details:
        parts = [part.details(own) for part, own in self._cuts(threshold)]
        if not parts[1:]:
            return parts[0]
        proposed = (pl.col("blocking_recall") * pl.col("matches")).sum() / pl.sum("matches")
        losses = pl.concat(part.tables["losses"] for part in parts).group_by(GROUP_KEYS, maintain_order=True)
        tables = {"losses": losses.agg(pl.exclude("blocking_recall").sum(), blocking_recall=proposed).fill_nan(None)}
        # The parts are random, and each has about its share of the records.
        shares = [1 / 4, *[3 / 4 / len(parts[1:])] * len(parts[1:])]
        figures = {
            name: sum(share * part.figures[name] for share, part in zip(shares, parts, strict=True))
            for name in parts[0].figures
            if name not in ("largest_cluster", "blocking_recall")
        }
        return Details(parts[0].figures | figures | {"blocking_recall": tables["losses"]["blocking_recall"][0]}, tables)
