"""What an evaluation reads: batches of scored pairs, and what is known about their records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from rayem.evaluation.fairness.groups import Grouping, everyone
from rayem.evaluation.uncertainty.differences import Differences
from rayem.schema import ratio_name
from rayem.work import Mapper

T = TypeVar("T")


@dataclass(frozen=True)
class ScoredPairs:
    """A batch of pairs, as rows of the population. Every matcher's batch of the same pairs has the same order."""

    left: np.ndarray
    right: np.ndarray
    match: np.ndarray
    score: np.ndarray
    rows: np.ndarray | None = None
    """Each pair's row in the user's file, counted from 1; or 0 for a pair that the file does not hold."""
    weight: np.ndarray | None = None
    """How many pairs each row counts for. A row of weight 0 is only an example, to show among the mistakes."""
    unit: np.ndarray | None = None
    """The one entity that each row is counted for, where it does not depend on both its records' units."""
    listed: bool = True
    """Whether each row is a real pair. Otherwise its two records only stand for records in the same groups."""
    unseen: bool = False
    """Whether no label speaks for these pairs. Those that are accepted may be true or false. Those that are not count
    only where `match` says that they may be misses."""
    harm: np.ndarray | None = None
    """For an example of a mistake in clusters, the number of wrong pairs that it stands for."""
    same_as: np.ndarray | None = None
    """For such an example, the best example of those same wrong pairs, packed. That may be the example itself."""

    def units(self, of_records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the higher of the units that each row depends on."""
        if self.unit is not None:
            return self.unit, self.unit
        first, second = of_records[self.left], of_records[self.right]
        return np.minimum(first, second), np.maximum(first, second)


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


class Details(NamedTuple):
    figures: dict[str, float]
    """More columns for the row of `results`."""
    tables: dict[str, pl.DataFrame]


@dataclass(eq=False)
class ScoredSet:
    """Batches are loaded where they are counted. Without a mapper that is here, where they are kept if they fit."""

    loaders: list[Callable[[], ScoredPairs]]
    mapper: Mapper | None = None
    fits_in_memory: bool = True
    thresholds: np.ndarray | None = None
    """The only thresholds at which the scores may be cut, where they stand for clusters made at those."""
    by_entity: bool = False
    """Whether every row has a `unit`. Two matchers' sets then need not list the same rows."""
    is_sample: bool = True
    """Whether the non-matches were sampled, so that their share says something and another ratio can be projected."""
    _kept: list[ScoredPairs] = field(default_factory=list)

    def map(self, function: Callable[[ScoredPairs], T]) -> Iterator[T]:
        if self.mapper is not None:
            # The loaders travel together, because they share large tables that each would otherwise carry.
            return self.mapper(partial(_on_loaded, function, self.loaders), range(len(self.loaders)), "Counting")
        if not self.fits_in_memory:
            return (function(load()) for load in self.loaders)
        self._kept = self._kept or [load() for load in self.loaders]
        return map(function, self._kept)

    def release(self) -> None:
        self._kept = []

    def cut_at(self, threshold: float) -> "ScoredSet":
        """The set to count at this threshold, with the units and the examples that intervals and mistakes need."""
        return self

    def decides_as(self, threshold: float) -> Callable[[float], bool]:
        """Return a test of whether another threshold gives every pair the same decision as this one."""
        around = np.array(list(self.map(partial(_scores_around, threshold)))).reshape(-1, 2)
        below, above = around[:, 0].max(initial=-np.inf), around[:, 1].min(initial=np.inf)
        return lambda other: bool(below <= other < above)

    def unseen_at(self, threshold: float) -> list[Callable[[], ScoredPairs]]:
        """The pairs that the set's figures should cover, and that no label speaks for."""
        return []

    def outcomes(self, threshold: float) -> list[pl.DataFrame]:
        """Each record's right and wrong pairs, as tables of `slices.outcomes`, where the batches do not list them."""
        return []

    def differences(self, threshold: float, other: "ScoredSet", other_threshold: float) -> Differences | None:
        """How this set's decisions differ from the other's, where both are known beyond the labelled pairs."""
        return None

    @property
    def whole(self) -> "ScoredSet":
        """The set as one resolution decides it, where its parts have several."""
        return self

    def details(self, threshold: float) -> Details:
        """What is known at this threshold beyond the counts of pairs. Only a whole table has any."""
        return Details({}, {})

    def entity_tables(self, threshold: float, show_records: bool) -> dict[str, pl.DataFrame]:
        """The tables that set whole clusters beside whole entities."""
        return {}

    @property
    def along_thresholds(self) -> pl.DataFrame | None:
        """More columns for the curve, by `threshold`."""
        return None

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The numbers of matches and of non-matches."""
        others, matches = sum(self.map(_label_counts), np.zeros(2)).round().astype(int).tolist()
        return matches, others

    @property
    def ratio(self) -> float:
        """The non-matches per match: a whole number, or two digits where it is below 1."""
        exact = self.sizes[1] / self.sizes[0]
        return float(round(exact) if exact >= 1 else f"{exact:.2g}")


def _label_counts(batch: ScoredPairs) -> np.ndarray:
    return np.bincount(batch.match, batch.weight, minlength=2)


def _scores_around(threshold: float, batch: ScoredPairs) -> tuple[float, float]:
    """The highest score that is not above the threshold, and the lowest that is."""
    score = batch.score.astype(np.float64)
    return score.max(where=score <= threshold, initial=-np.inf), score.min(where=score > threshold, initial=np.inf)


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
    about: dict[str, Any] = field(default_factory=dict)
    """More columns for its rows of `results`."""

    def with_about(self, **more: Any) -> "MatcherScores":
        return replace(self, about=self.about | more)

    def test_keys(self, test: Test) -> dict[str, object]:
        """The columns that name the test in a table of results."""
        return {"scenario": test.name, "test_ratio": test.ratio or self.tests[test].ratio}

    def keys(self, test: Test, policy: str | None = None) -> dict[str, object]:
        """The columns that name one evaluation in a table of results."""
        own = {"trial": self.trial, "matcher": self.matcher, "train_ratio": self.train_ratio, "seed": self.seed}
        return own | self.test_keys(test) | ({"policy": policy} if policy else {})
