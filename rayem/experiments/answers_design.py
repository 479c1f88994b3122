"""A sweep on answers about pairs: each trial learns from those that teach, and is judged by the checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from rayem.auditing.reviewed import answered_rows, reviewed_scores
from rayem.benchmarks.giveaways import Sample
from rayem.datasets.answered_entities import complete_entities, has_only_entities
from rayem.datasets.answers import CHECK, Answers, read_answers, say_what_checks_show
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores, ScoredSet, Test
from rayem.evaluation.options import AuditOptions
from rayem.experiments.design import TrialScores, Variant
from rayem.experiments.sources import Source
from rayem.experiments.table_design import TableDesign, TableSource
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Matcher
from rayem.resolution.answered import FEWEST_FOR_A_STAGE, Answered
from rayem.resolution.blocking import find_candidates
from rayem.resolution.examples import FOLDS
from rayem.resolution.labels import population_of
from rayem.resolution.resolver import Resolver
from rayem.schema import ENTITY_ID, GIVEN_CLUSTERS, RECORD_ID, TABLE_CLUSTERS
from rayem.scoring.engine import ScoringJob
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Trial

_TEST = Test(TABLE_CLUSTERS)


@dataclass
class AnswersSource(TableSource):
    answers: Answers | None = field(default=None, kw_only=True)
    """There are none yet where `rayem label` starts."""

    def sample(self) -> Sample:
        """No column can have been made from answers that were given after it."""
        return Sample(np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool))


def with_answers(source: Source, invocation: Invocation) -> TableSource:
    """Return the whole table with its answers. Complete entities serve in their place where they have no checks."""
    config, notices = invocation.config, invocation.notices
    table = TableSource.of(source, invocation)
    answers = read_answers(invocation.labels, config.columns, config.read, notices) if invocation.labels else None
    entities = pl.repeat(None, table.records.height, dtype=pl.String, eager=True).alias(ENTITY_ID)
    inputs = table.inputs | ({"labels": answers.checksum()} if answers else {})
    is_of_entities = answers and has_only_entities(answers)
    if answers and is_of_entities:
        entities = complete_entities(answers, table.given, config.columns)
        config = config.model_copy(update={"audit": config.audit.model_copy(update={"drawn": "records"})})
    given = replace(table.given, table=table.records.with_columns(entities))
    values = table.origin, given.table, inputs, config, notices, given, table.predicted
    return TableSource(*values) if is_of_entities else AnswersSource(*values, answers=answers)


class AnswersDesign(TableDesign):
    source: AnswersSource

    def _open_labels(self, invocation: Invocation) -> None:
        invocation.refuse(
            ("scenarios", "drawn", "blank_entity", "threshold", "truth"),
            "is for labelled entities, and these labels are of pairs. Leave it out.",
        )
        self.tests = [_TEST]
        self._trials: dict[str, AnswerScores] = {}
        self._judged: dict[str, MatcherScores] = {}
        self.population = population_of(self.table, self.source.attributes, self.source.config.audit)
        if answers := self.source.answers:
            self.answered = Answered(self.table, answered_rows(answers, self.table, self.source.config.columns))
            if not self.answered.fewest_of_a_kind:
                raise InputError(
                    f"{answers}: a matcher learns from both a yes and a no, and the answers that teach lack one. "
                    "Checks never teach. Get more answers with `rayem label`."
                )
            checks = self.answered.answers.filter(purpose=CHECK)["label"].count()
            self.source.notices.read(answers, teaching=self.answered.taught.height, checks=checks or "none")

    def variants(self, matcher: Matcher) -> list[Variant]:
        """A matcher learns from all the answers, unless a training ratio is given."""
        variants = super().variants(matcher)
        return (
            variants
            if self.source.config.build.train_ratios
            else [each._replace(train_ratio=None) for each in variants]
        )

    def _steps(self, matcher: Matcher) -> dict[str, int]:
        config = self.source.config
        learns = type(matcher).fit is not Matcher.fit
        has_folds = config.folds == "always" or (config.folds == "auto" and not matcher.needs.costly_to_fit)
        has_stage = config.resolution.second_stage and self.answered.fewest_of_a_kind >= FEWEST_FOR_A_STAGE
        if not has_stage or (learns and not has_folds):
            return {}
        return {"second_stage": True, "folds": FOLDS if learns else 0}

    def sizes(self) -> pl.DataFrame:
        own = self.table.own_pairs
        pairs = self.table.height * (self.blocker.neighbours or 0) if own is None else own.height
        return pl.DataFrame({"set": ["train", "all"], "pairs": [self.answered.taught.height, pairs]})

    def write(self) -> None:
        self.runner = self.table.runner
        self.folder = self.table.folder
        find_candidates(self.table, self.blocker)

    def trial(self, matcher: ConfiguredMatcher, variant: Variant, seed: int) -> "AnswerScores":
        assert variant.recipe is not None
        about = self.source.for_models(matcher.matcher)
        scores = AnswerScores(Resolver(variant.recipe, matcher, variant.train_ratio, seed, about), self)
        self._trials[scores.trial.name] = scores
        return scores

    def evaluator(self, trials: Sequence[Trial], options: AuditOptions) -> Evaluator:
        """The trials are judged together, so that each two are compared on the pairs where they differ."""
        if trials and self.source.answers:
            clusters = {trial.name: self._trials[trial.name].clusters(options) for trial in trials}
            if files := self.source.predicted:
                clusters |= {name: files.numbers(name, self.table.column(RECORD_ID)) for name in files.listed}
            say_what_checks_show(self.source.answers, self.source.notices)
            self._judged = reviewed_scores(self.answered.answers, self.source.answers.drawn_from, self.table, clusters)
        return Evaluator(self.population, options, findings=Findings(self.source.notices))

    def judged(self, name: str) -> MatcherScores:
        return self._judged.get(name) or MatcherScores(name, name, {_TEST: ScoredSet([])}, {})

    def other_tools(self, options: AuditOptions) -> list[MatcherScores]:
        names = self.source.predicted.listed if self.source.predicted else ()
        return [self.judged(name).with_about(clustering=GIVEN_CLUSTERS) for name in names]


class AnswerScores(TrialScores):
    def __init__(self, resolver: Resolver, design: AnswersDesign) -> None:
        self.resolver = resolver
        self._design = design
        self.trial = resolver.trial(design.table, design.answered)

    def jobs(self, *, with_tests: bool = True) -> list[ScoringJob]:
        return self.resolver.jobs(self.trial, self._design.table, self._design.answered)

    @property
    def headline_job(self) -> ScoringJob:
        return self.jobs()[-1]

    def fitted(self, options: AuditOptions) -> Resolver:
        if self.resolver.model is None:
            self.resolver = self.resolver.fit(self._design.table, self._design.answered, options)
        return self.resolver

    def clusters(self, options: AuditOptions) -> np.ndarray:
        return self.fitted(options).resolve(self._design.table).numbers

    def for_evaluation(self, options: AuditOptions, *, with_tests: bool = True) -> MatcherScores:
        return self.described(self._design.judged(self.trial.name), options)

    def described(self, judged: MatcherScores, options: AuditOptions) -> MatcherScores:
        """Return the scores with what is known of this trial."""
        trial, resolver = self.trial, self.fitted(options)
        recipe = resolver.recipe
        assert resolver.model is not None
        threshold = resolver.model.threshold
        about: dict[str, Any] = {"neighbours": recipe.blocker.neighbours, "clustering": recipe.clustering}
        about = judged.about | about | {"threshold": threshold, "short_threshold": threshold}
        transductive = trial.matcher_class.transductive or recipe.second_stage
        return MatcherScores(
            trial.name, trial.matcher, judged.tests, {}, trial.train_ratio, trial.seed, transductive, about=about
        )

    def save_thresholds(self, evaluator: Evaluator, scores: MatcherScores) -> None:
        """The resolver stored them when it was fitted."""
