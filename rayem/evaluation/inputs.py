"""What an evaluation reads: batches of scored pairs, and what is known about their records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from rayem.evaluation.fairness.groups import Grouping, everyone
from rayem.schema import ratio_name
from rayem.work import Mapper

T = TypeVar("T")
NOT_PROPOSED = -np.inf
"""The score of a pair that the user's blocking never put to the matcher. It is below every threshold."""


@dataclass(frozen=True)
class ScoredPairs:
    """A batch of pairs, as rows of the population. Every matcher's batch of the same pairs has the same order."""

    left: np.ndarray
    right: np.ndarray
    match: np.ndarray
    score: np.ndarray
    first_row: int | None = None
    """Where the batch starts in the user's file, if that is how its pairs are known."""


@dataclass(frozen=True, eq=False)
class Population:
    """The records that pairs point into. Each array has an entry for every row."""

    ids: pl.Series
    text: pl.DataFrame
    """The attributes, for explanations."""
    units: np.ndarray | None
    """The entity or record that each row's pairs depend on. It is None where only pairs can be told apart."""
    resampled_by: str
    """What the units are: `entity`, `record` or `row`."""
    groupings: list[Grouping]
    records: np.ndarray | None = None
    """The record that each row is, where that is known. In an audit, several rows may be one record."""
    entities_given: bool = False
    """Whether the entities came with the data, so that a label can contradict them."""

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

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The numbers of matches and of non-matches."""
        others, matches = sum(self.map(_label_counts), np.zeros(2, np.int64)).tolist()
        return matches, others

    @property
    def ratio(self) -> float:
        """The non-matches per match: a whole number, or two digits where it is below 1."""
        exact = self.sizes[1] / self.sizes[0]
        return float(round(exact) if exact >= 1 else f"{exact:.2g}")


def _label_counts(batch: ScoredPairs) -> np.ndarray:
    return np.bincount(batch.match, minlength=2)


def _on_loaded(function: Callable[[ScoredPairs], T], loaders: list[Callable[[], ScoredPairs]], number: int) -> T:
    return function(loaders[number]())


class Test(NamedTuple):
    """The name of a set of test pairs. It has a `ratio` only if its pairs were sampled to one."""

    name: str
    ratio: float | None = None

    def __str__(self) -> str:
        return f"`{self.name}`" + (f" at {ratio_name(self.ratio)}" if self.ratio else "")


@dataclass(frozen=True)
class Validation:
    """The pairs on which a test's threshold is chosen."""

    pairs: ScoredSet
    weight: float = 1.0
    """How many non-matches each non-match stands for, to bring the set to the test's ratio."""
    name: str = "valid"
    """`valid-open` and `folds` hold only entities that training has not seen. `valid` is not known to."""


@dataclass(frozen=True, eq=False)
class MatcherScores:
    """All scores of one trained matcher, or of one file of scores. The last of its tests is the headline."""

    trial: str
    matcher: str
    tests: dict[Test, ScoredSet]
    validation: dict[Test, Validation]
    train_ratio: float | None = None
    seed: int | None = None
    transductive: bool = False
    band: tuple[float, float] | None = None
    """If the matcher is a cascade, the scores of the pairs that it passed on lie between these two."""

    def test_keys(self, test: Test) -> dict[str, object]:
        """The columns that name the test in a table of results."""
        return {"scenario": test.name, "test_ratio": test.ratio or self.tests[test].ratio}

    def keys(self, test: Test, policy: str | None = None) -> dict[str, object]:
        """The columns that name one evaluation in a table of results."""
        own = {"trial": self.trial, "matcher": self.matcher, "train_ratio": self.train_ratio, "seed": self.seed}
        return own | self.test_keys(test) | ({"policy": policy} if policy else {})
