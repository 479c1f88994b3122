"""What an evaluation reads: batches of scored pairs, and what is known about their records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from rayem.evaluation.fairness.groups import Grouping, everyone
from rayem.work import Mapper

T = TypeVar("T")
NOT_PROPOSED = -np.inf
"""The score of a pair that the user's blocking never put to the matcher. It is below every threshold."""


@dataclass(frozen=True)
class ScoredPairs:
    """Pairs as rows of the population's records. Every matcher's batch of the same pairs has the same order."""

    left: np.ndarray
    right: np.ndarray
    match: np.ndarray
    score: np.ndarray
    first_row: int | None = None
    """Where the batch starts in the user's file, if that is how its pairs are known."""


@dataclass(frozen=True, eq=False)
class Population:
    ids: pl.Series
    text: pl.DataFrame
    """The attributes, for explanations."""
    units: np.ndarray | None
    """Per record, the entity or record that its pairs depend on. None where only rows can be told apart."""
    resampled_by: str
    groupings: list[Grouping]

    @cached_property
    def overall(self) -> Grouping:
        return everyone(len(self.ids))


@dataclass(eq=False)
class ScoredSet:
    """Batches are loaded where they are counted. Without a mapper that is here, and they are kept between passes."""

    loaders: list[Callable[[], ScoredPairs]]
    mapper: Mapper | None = None
    _kept: list[ScoredPairs] = field(default_factory=list)

    def map(self, function: Callable[[ScoredPairs], T]) -> Iterator[T]:
        if self.mapper is not None:
            # The loaders travel together, because they share large tables that each would otherwise carry.
            return self.mapper(partial(_on_loaded, function, self.loaders), range(len(self.loaders)), "Counting")
        self._kept = self._kept or [load() for load in self.loaders]
        return map(function, self._kept)

    def release(self) -> None:
        self._kept = []


def _on_loaded(function: Callable[[ScoredPairs], T], loaders: list[Callable[[], ScoredPairs]], number: int) -> T:
    return function(loaders[number]())


class Test(NamedTuple):
    scenario: str
    test_ratio: float


@dataclass(frozen=True)
class Validation:
    pairs: ScoredSet
    weight: float = 1.0
    """How many non-matches each stands for, to bring the set to the test ratio."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One trained matcher, or one file of scores. The last of its tests is the headline."""

    trial: str
    matcher: str
    tests: dict[Test, ScoredSet]
    validation: dict[Test, Validation]
    train_ratio: float | None = None
    seed: int | None = None
    transductive: bool = False
    band: tuple[float, float] | None = None
    """Of a cascade: the scores of the pairs that it passed on."""

    def keys(self, test: Test, policy: str | None = None) -> dict[str, object]:
        own = {"trial": self.trial, "matcher": self.matcher, "train_ratio": self.train_ratio, "seed": self.seed}
        return own | test._asdict() | ({"policy": policy} if policy else {})
