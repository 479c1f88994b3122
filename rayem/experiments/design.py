"""What trials learn from and are tested on: a benchmark's sets of pairs, or a whole table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from rayem.benchmarks.stored import Benchmark
from rayem.benchmarks.whole_table import WholeTable
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.inputs import MatcherScores, Test
from rayem.evaluation.options import AuditOptions
from rayem.matchers.base import Matcher
from rayem.matchers.stored import save_thresholds
from rayem.resolution.recipe import Recipe
from rayem.runtime.resources import Capacity
from rayem.scoring.engine import ScoringJob
from rayem.training.trial import Trial


class Variant(NamedTuple):
    """One way to train a matcher. Each is a trial for every seed."""

    train_ratio: int | None
    recipe: Recipe | None = None

    @property
    def name(self) -> str:
        """Its part of a trial's name."""
        parts = [f"r{self.train_ratio}"] * bool(self.train_ratio)
        if self.recipe:
            neighbours = self.recipe.blocker.neighbours
            parts += [f"k{neighbours}" if neighbours else "own", self.recipe.clustering or "links"]
        return "-".join(parts)


class TrialScores(ABC):
    """One trained trial's scoring jobs, and their results as an evaluation reads them."""

    trial: Trial

    @abstractmethod
    def jobs(self, *, with_tests: bool = True) -> list[ScoringJob]: ...

    @property
    @abstractmethod
    def headline_job(self) -> ScoringJob:
        """The job that scores the pairs of the headline test."""

    @abstractmethod
    def for_evaluation(self, options: AuditOptions, *, with_tests: bool = True) -> MatcherScores:
        """It can be called once the jobs have run. Without the tests, it serves only to choose thresholds."""

    def save_thresholds(self, evaluator: Evaluator, scores: MatcherScores) -> None:
        save_thresholds(self.trial.model, evaluator.thresholds(scores))


class Design(ABC):
    """Making one refuses what the data cannot give, and does no long work. `write` does that."""

    tests: list[Test]
    """The tests, of which the last is the headline."""
    stored: Benchmark | WholeTable
    """It is there once `write` has run."""

    @abstractmethod
    def variants(self, matcher: Matcher) -> list[Variant]: ...

    @abstractmethod
    def sizes(self) -> pl.DataFrame:
        """How much there is to train on and to test, for a dry run."""

    @abstractmethod
    def scored_pairs(self, variant: Variant) -> int:
        """The most pairs that one such trial scores."""

    @abstractmethod
    def write(self, capacity: Capacity | None) -> None:
        """Store the pairs, unless they are there. With a cluster's `capacity`, Ray does what is large."""

    @abstractmethod
    def fitting_key(self, kind: type[Matcher], variant: Variant) -> str:
        """The key of the labelled pairs that such a trial learns from."""

    @abstractmethod
    def scores(self, trials: Sequence[Trial]) -> Sequence[TrialScores]: ...

    @abstractmethod
    def evaluator(self, trials: Sequence[Trial], options: AuditOptions) -> Evaluator: ...
