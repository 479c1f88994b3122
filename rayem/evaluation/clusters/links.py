"""A whole table's links as an evaluation reads them: in shards, of which the driver sees only counts and mistakes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.evaluation.census import Census
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.inputs import ScoredPairs
from rayem.storage.shards import Loader, Shards
from rayem.work import Result
from rayem.workspace import Buckets, Store, Workspace, bucket_of, shard_count

TITLE = "Counting"
_TESTED_PER_SHARD = 25_000


class ScoredLinks(NamedTuple):
    """Distinct candidate pairs, as places among the table's records, with their scores."""

    left: np.ndarray
    right: np.ndarray
    score: np.ndarray

    @classmethod
    def of(cls, pairs: pl.DataFrame) -> "ScoredLinks":
        return cls(*(pairs[name].to_numpy() for name in cls._fields))

    def only(self, kept: np.ndarray) -> "ScoredLinks":
        return ScoredLinks(*(each[kept] for each in self))


Choice = Callable[[ScoredLinks], np.ndarray]


@dataclass(eq=False)
class TestedLinks:
    """The links that count for the tested records of a `truth`."""

    every: Shards
    truth: TableTruth
    workspace: Workspace

    def __iter__(self) -> Iterator[ScoredLinks]:
        """Yield all of the links, whether or not they count."""
        return map(ScoredLinks.of, self.every)

    def where(self, choose: Choice) -> ScoredLinks:
        """Return the few that `choose` marks, in their order."""
        chosen = ScoredLinks.of(pl.concat(self.workspace.map(partial(_chosen, choose), self.every.loaders, TITLE)))
        return chosen.only(self.truth.counted(chosen.left, chosen.right))

    @cached_property
    def _ends(self) -> list[Loader]:
        """Each link once for each of its tested records. A shard has all those of its entities."""
        truth, workspace = self.truth, self.workspace
        count = shard_count(len(truth.tested), _TESTED_PER_SHARD)
        records = _Records.of(truth.census, truth)
        with workspace.scratch() as scratch:
            dealt = scratch.map(partial(records.dealt, scratch.store, count), self.every.loaders, TITLE)
            return workspace.map(partial(records.described, workspace.store, dealt), range(count), TITLE)

    def release(self) -> None:
        vars(self).pop("_ends", None)

    def map(self, function: Callable[[pl.DataFrame], Result]) -> list[Result]:
        """Return `function` of each shard of links, which are listed once for each tested record.

        They have `left`, `right`, `score` and `match`; and that record's `weight`, `unit` and `cell`, with the `other`.
        """
        return self.workspace.map(partial(_of_loaded, function), self._ends, TITLE)

    @property
    def batches(self) -> list[Callable[[], ScoredPairs]]:
        return [partial(_batch, self.truth.rows, load) for load in self._ends]


def _chosen(choose: Choice, load: Loader) -> pl.DataFrame:
    pairs = load().select(ScoredLinks._fields)
    return pairs.filter(choose(ScoredLinks.of(pairs)))


def _of_loaded(function: Callable[[pl.DataFrame], Result], load: Loader) -> Result:
    return function(load())


def _batch(rows: np.ndarray, load: Loader) -> ScoredPairs:
    own = {column.name: column.to_numpy() for column in load()}
    left, right = rows[own["left"]], rows[own["right"]]
    return ScoredPairs(left, right, own["match"], own["score"], weight=own["weight"] / 2, unit=own["unit"])


class _Records(NamedTuple):
    """What a worker needs to know of each record."""

    weight: np.ndarray
    unit: np.ndarray
    cell: np.ndarray
    entity: np.ndarray
    later: np.ndarray
    sources: np.ndarray | None

    @classmethod
    def of(cls, census: Census, truth: TableTruth) -> "_Records":
        unit, cell = (census.records[name].to_numpy() for name in ("unit", "cell"))
        return cls(truth.weight, unit, cell, truth.entity, truth.later, truth.sources)

    def dealt(self, store: Store, count: int, load: Loader) -> Buckets:
        pairs = load().select(ScoredLinks._fields)
        left, right, _ = ScoredLinks.of(pairs)
        counts = ~self.later[left] & ~self.later[right]
        if self.sources is not None:
            counts &= self.sources[left] != self.sources[right]
        ends = [pairs.with_columns(own=own).filter(counts & (self.weight[own] > 0)) for own in (left, right)]
        both = pl.concat(ends, rechunk=True)
        return store.in_buckets(both, self.unit[both["own"]] % count, count)

    def described(self, store: Store, dealt: list[Buckets], bucket: int) -> Loader:
        ends = bucket_of(dealt, bucket)
        left, right, _, own = (column.to_numpy() for column in ends)
        other = left ^ right ^ own
        about = {"weight": self.weight[own], "unit": self.unit[own], "cell": self.cell[own], "other": self.cell[other]}
        return store.keep(ends.drop("own").with_columns(match=self.entity[own] == self.entity[other], **about))


@dataclass(frozen=True)
class AcceptedLinks:
    """The whole table's links above a threshold, a shard at a time."""

    links: TestedLinks
    threshold: float

    def __iter__(self) -> Iterator[ScoredLinks]:
        sources = self.links.truth.sources
        for own in self.links:
            yield own.only((own.score > self.threshold) & (sources is None or sources[own.left] != sources[own.right]))

    def partners(self, *sets: np.ndarray) -> np.ndarray:
        counts = np.zeros(len(self.links.truth.rows), int)
        for left, right, _ in self:
            agree = np.all([left != right, *(each[left] == each[right] for each in sets)], axis=0)
            np.add.at(counts, np.append(left[agree], right[agree]), 1)
        return counts
