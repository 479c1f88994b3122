"""What trials learn from and are tested on: a benchmark's sets of pairs, or a whole table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from rayem.compute.runner import Runner
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.inputs import MatcherScores, Test
from rayem.evaluation.options import AuditOptions
from rayem.matchers.base import Matcher
from rayem.matchers.stored import save_thresholds
from rayem.resolution.recipe import Recipe
from rayem.scoring.engine import ScoringJob
from rayem.storage import Location
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Trial


class Variant(NamedTuple):
    """One way to train a matcher. Each is a trial for every seed."""

    train_ratio: int | None
    recipe: Recipe | None = None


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
    runner: Runner
    folder: Location
    """Where the benchmark or table is stored. It and the `runner` are there once `write` has run."""

    @abstractmethod
    def variants(self, matcher: Matcher) -> list[Variant]: ...

    @abstractmethod
    def sizes(self) -> pl.DataFrame:
        """How much there is to train on and to test, for a dry run."""

    @abstractmethod
    def scored_pairs(self, variant: Variant) -> int:
        """The most pairs that one such trial scores."""

    @abstractmethod
    def write(self) -> None:
        """Store the pairs, unless they are there."""

    @abstractmethod
    def trial(self, matcher: ConfiguredMatcher, variant: Variant, seed: int) -> TrialScores: ...

    @abstractmethod
    def evaluator(self, trials: Sequence[Trial], options: AuditOptions) -> Evaluator: ...
