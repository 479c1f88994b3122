"""The design of a whole-table test: entities get roles, and each trial is a resolver that is fitted and applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np
import polars as pl

from rayem import keys
from rayem.auditing.cluster_files import ClusterFiles
from rayem.benchmarks import giveaways
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.records import RecordSet
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores, ScoredPairs, ScoredSet, Test
from rayem.evaluation.options import AuditOptions
from rayem.experiments.design import Design, TrialScores, Variant
from rayem.experiments.matchers import wants_ensemble
from rayem.experiments.sources import FOR_BUILDING_ONLY, RecordsSource, Source
from rayem.invocation.invocation import Invocation
from rayem.invocation.tables import open_table
from rayem.matchers.base import Matcher
from rayem.resolution.blocking import blocker_for, find_candidates
from rayem.resolution.bridges import PAIRS_PER_NEIGHBOUR, ROUNDS
from rayem.resolution.evaluating import table_sets
from rayem.resolution.examples import FOLDS, TableExamples
from rayem.resolution.labels import FEWEST_MATCHED, TEST, TRAIN, VALID, Labels, assign_roles
from rayem.resolution.link_scores import scoring_job
from rayem.resolution.links import Links
from rayem.resolution.needs import check_driver
from rayem.resolution.recipe import Recipe
from rayem.resolution.resolution import GivenClusters, Resolution
from rayem.resolution.resolver import Resolver
from rayem.schema import (
    CROSS_FITTED,
    ENTITY_ID,
    GIVEN_CLUSTERS,
    RECORD_ID,
    TABLE_CLUSTERS,
    TABLE_SCENARIOS,
    TEST_ENTITIES,
)
from rayem.scoring.engine import ScoringJob
from rayem.storage import Location
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Trial

SHARES = {TRAIN: 2, VALID: 1, TEST: 1}
NEURAL_RATIO = 3
"""The non-matches per match that a costly matcher trains on, unless --train-ratios says otherwise."""
_FEWEST_FOR_FOLDS = 15
"""With fewer matched training entities than this, a fold might leave no match to learn from."""
_FEWEST_FOR_ONE_FOLD = 90
"""The same where a second stage learns from a single fold, as it does after a costly matcher."""
_AMPLE_ENTITIES, _AMPLE_RECORDS = 2000, 20_000
"""With so many matched test entities, and records in them, the interval is narrow without cross-fitting."""
_FOR_BENCHMARKS = "is for benchmarks, and cannot apply with --whole-table. Leave it out."


@dataclass
class TableSource(RecordsSource):
    """Every record, whether or not its entity is known."""

    predicted: ClusterFiles | None = None

    @classmethod
    def of(cls, source: Source, invocation: Invocation) -> "TableSource":
        config = invocation.config
        if not isinstance(source, RecordsSource):
            raise InputError(f"{source.origin}: this is a benchmark of sampled pairs. --whole-table needs its records.")
        invocation.refuse(sorted({*FOR_BUILDING_ONLY, "test_ratios", "blank_attributes"} - {"seed"}), _FOR_BENCHMARKS)
        for name in sorted({*(config.build.scenarios or ())} - {*TABLE_SCENARIOS}):
            raise InputError(f"The scenario {name} {_FOR_BENCHMARKS}")
        if wants_ensemble(config):
            raise InputError(f"The matcher `ensemble` {_FOR_BENCHMARKS}")
        own = {"candidates": invocation.candidates.checksum()} if invocation.candidates else {}
        given, files = source.given, None
        if invocation.predicted:
            files = _other_tools(given, invocation)
            given, own = files.records, own | files.checksums
        return cls(source.origin, given.table, source.inputs | own, source.config, source.notices, given, files)

    @cached_property
    def roles(self) -> pl.Series:
        return assign_roles(self.records[ENTITY_ID], SHARES, self.config.build.seed)

    def sample(self) -> giveaways.Sample:
        hidden = self.records.select(RECORD_ID).filter(self.roles.fill_null(TEST) == TEST)
        return giveaways.sample_without(self.records, hidden)


def _other_tools(given: RecordSet, invocation: Invocation) -> ClusterFiles:
    config, files = invocation.config, ClusterFiles(invocation)
    if TABLE_CLUSTERS not in (config.build.scenarios or [TABLE_CLUSTERS]):
        raise InputError("--predicted gives clusters, which --scenarios leaves out. Drop one.")
    named = [config.data] if isinstance(config.data, str) else config.data
    tables = invocation.tables or [file for file in map(Location.of, named) if file.exists()]
    for each in files.find(invocation.predicted, [tables] if tables else []):
        if each.name in (spec.name for spec in config.matchers):
            raise InputError(f"--predicted: the name {each.name!r} is a matcher's. Give another, as NAME=FILE.")
    files.read(given, tables)
    if added := files.records.table.height - given.table.height:
        raise InputError(f"--predicted lists {added:,} records that {given.origin} lacks. Give both the same table.")
    return files


class TableDesign(Design):
    def __init__(self, source: TableSource, work: Location, invocation: Invocation) -> None:
        config = source.config
        self.source = source
        self._cross_fits: list[bool] = []
        self.tests = [Test(name) for name in TABLE_SCENARIOS if name in (config.build.scenarios or [name])]
        self._is_clustered = Test(TABLE_CLUSTERS) in self.tests
        if not self._is_clustered:
            invocation.refuse(("clustering", "one_to_one"), "is for clusters, which --scenarios leaves out. Drop one.")
        self.table = table = open_table(source.given, work, invocation, source.columns.source, source.images)
        self.blocker = blocker_for(table, source.attributes, config.resolution)
        check_driver(table, self.blocker)
        self._open_labels(invocation)

    def _open_labels(self, invocation: Invocation) -> None:
        source, table, config = self.source, self.table, self.source.config
        self.labels = labels = Labels.of(table, source.roles.gather(table.given_rows), source.attributes, config.audit)
        self._matched = {role: labels.matched(role) for role in SHARES}
        if sum(self._matched.values()) < FEWEST_MATCHED * sum(SHARES.values()) or min(self._matched.values()) < 2:
            raise InputError(
                f"{source.origin}: {sum(self._matched.values()):,} labelled entities have a match"
                f"{'' if table.sources is None else ' across sources'}, too few to split into training, validation "
                f"and test. At least {FEWEST_MATCHED * sum(SHARES.values())} are needed, with 2 in each "
                "part. Label more entities, or try another --seed."
            )
        if config.columns.one_to_one:
            self._check_one_to_one()
        source.notices.read(
            "the whole table",
            records=table.height,
            unreviewed=labels.entities.null_count(),
            **{f"{role}_entities": labels.entities_of(role).drop_nulls().n_unique() for role in SHARES},
            candidates=str(self.blocker),
            drawn_for_review=config.audit.drawn if labels.entities.has_nulls() else None,
        )

    def _check_one_to_one(self) -> None:
        known = pl.DataFrame({ENTITY_ID: self.labels.for_training.entities, "source": self.table.need_sources()})
        if twice := known.filter(known.is_duplicated())[ENTITY_ID].drop_nulls().n_unique():
            self.source.notices.add(
                f"{twice:,} training and validation entities have two records of one source. With --one-to-one, such "
                "an entity cannot be recovered whole."
            )

    @cached_property
    def _recipe(self) -> Recipe:
        """What all trials' recipes start from."""
        one_to_one, height = self.source.config.columns.one_to_one, self.table.height
        return Recipe(blocker=self.blocker, clustering=None, one_to_one=one_to_one, collapses=True, records=height)

    @property
    def key(self) -> str:
        return keys.forecast_key(self.source.key, self._recipe)

    def variants(self, matcher: Matcher) -> list[Variant]:
        config = self.source.config
        options = config.resolution
        methods = dict.fromkeys(options.clustering or ["average"]) if self._is_clustered else [None]
        blockers = [self.blocker.model_copy(update={"neighbours": k}) for k in sorted(set(options.neighbours or []))]
        recipes = [
            self._recipe.model_copy(
                update={"blocker": blocker, "clustering": method, "rounds": self._rounds(method)} | self._steps(matcher)
            )
            for blocker, method in product(blockers or [self.blocker], methods)
        ]
        ratios = config.build.train_ratios or [NEURAL_RATIO if matcher.needs.costly_to_fit else None]
        return [Variant(ratio, recipe) for ratio, recipe in product(ratios, recipes)]

    def _rounds(self, method: str | None) -> int:
        """Clusters are blocked again only where rayem finds the candidates by attributes, and may merge freely."""
        is_free = method == "average" and not self.source.config.columns.one_to_one
        return ROUNDS if is_free and self.blocker.neighbours and self.blocker.attributes else 0

    def _steps(self, matcher: Matcher) -> dict[str, int]:
        """The recipe's entries for the folds and the second stage, as far as this matcher and the labels allow them."""
        config = self.source.config
        learns = type(matcher).fit is not Matcher.fit
        if not self._is_clustered or (learns and config.folds == "never"):
            return {}
        if self._has_ample_test and config.folds != "always":
            return dict.fromkeys(("second_stage", "halves_validation"), config.resolution.second_stage)
        is_cheap = not (learns and matcher.needs.costly_to_fit) or config.folds == "always"
        needed = _FEWEST_FOR_FOLDS if is_cheap else _FEWEST_FOR_ONE_FOLD
        has_stage = config.resolution.second_stage and self._matched[TRAIN] >= needed
        if config.resolution.second_stage and not has_stage:
            self.source.notices.add(
                f"Only {self._matched[TRAIN]:,} training entities have a match, so there is no second stage"
                f"{'' if is_cheap else ' after a costly matcher'}. It needs {needed}."
            )
        cross_fitted = is_cheap and self._matched[TRAIN] >= _FEWEST_FOR_FOLDS
        folds = FOLDS if cross_fitted else int(has_stage)
        return {"second_stage": has_stage, "folds": folds if learns else 0, "cross_fitted": cross_fitted}

    @property
    def _has_ample_test(self) -> bool:
        in_matches = self.labels.entities_of(TEST).drop_nulls().is_duplicated().sum()
        return self._matched[TEST] >= _AMPLE_ENTITIES and in_matches >= _AMPLE_RECORDS

    def sizes(self) -> pl.DataFrame:
        """The pairs are the most that there can be, since the neighbours have not been sought yet."""
        own, rows = self.table.own_pairs, []
        for role in (*SHARES, None):
            chosen = self.labels.has_role(role) if role else np.ones(self.table.height, bool)
            listed = own is not None and (chosen[own["left"]] | chosen[own["right"]]).sum()
            pairs = chosen.sum() * (self.blocker.neighbours or 0) * (2 if role else 1)
            entities = self._matched[role] if role else sum(self._matched.values())
            rows.append((role or "all", int(chosen.sum()), entities, int(listed or pairs)))
        return pl.DataFrame(rows, schema=["set", "records", "entities_with_a_match", "pairs"], orient="row")

    def scored_pairs(self, variant: Variant) -> int:
        assert variant.recipe is not None
        pairs = dict(self.sizes()["set", "pairs"].rows())
        scored = pairs["all"] if self._is_clustered else min(pairs[VALID] + pairs[TEST], pairs["all"])
        if variant.recipe.rounds:
            # Cross-fitting blocks the clusters of two resolutions again.
            scored *= 1 + PAIRS_PER_NEIGHBOUR * (1 + variant.recipe.cross_fitted)
        return int(scored * (variant.recipe.blocker.neighbours or 1) / (self.blocker.neighbours or 1))

    def write(self) -> None:
        self.runner, self.folder = self.table.runner, self.table.folder
        roles = pl.DataFrame([self.table.column(RECORD_ID), self.labels.roles])
        (self.folder / "roles.parquet").write_table(with_own_ids(roles))
        candidates = find_candidates(self.table, self.blocker)
        if self.labels.entities.has_nulls():
            likely = [_like_matches(candidates, self.labels)]
            self.labels = self.labels.with_later_records([self.table.given_rows], likely, self.source.notices)

    def trial(self, matcher: ConfiguredMatcher, variant: Variant, seed: int) -> TrialScores:
        assert variant.recipe is not None
        about = self.source.for_models(matcher.matcher)
        resolver = Resolver(variant.recipe, matcher, variant.train_ratio, seed, about)
        self._cross_fits.append(variant.recipe.cross_fitted)
        return TableScores(resolver, self)

    @property
    def tested_roles(self) -> tuple[str, ...]:
        """All matchers are tested on the same entities, so one that cannot be cross-fitted decides for all."""
        return (TRAIN, VALID, TEST) if all(self._cross_fits) else (TEST,)

    @property
    def tested(self) -> str:
        return CROSS_FITTED if self.tested_roles[1:] else TEST_ENTITIES

    def other_tools(self, options: AuditOptions) -> list[MatcherScores]:
        """The clusters of `--predicted`, on the entities that the trials are tested on."""
        if (files := self.source.predicted) is None:
            return []
        truth, others = self.labels.truth(*self.tested_roles), []
        for name in files.listed:
            clusters = GivenClusters(files.numbers(name, self.table.column(RECORD_ID)))
            tests = table_sets(Resolution(self.table, None, clusters), truth, options)
            others.append(MatcherScores(name, name, tests, {}, about={"clustering": GIVEN_CLUSTERS}))
        return others

    def evaluator(self, trials: Sequence[Trial], options: AuditOptions) -> Evaluator:
        training = {trial.train_ratio: ScoredSet([partial(_training_pairs, trial)]) for trial in trials}
        return Evaluator(self.labels.population, options, training, Findings(self.source.notices))


def _like_matches(candidates: Links, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates that are as similar as the median match. No test record is in any."""
    around, is_tested = candidates.around(labels.has_role(TRAIN, VALID)), labels.has_role(TEST)
    untested = around.map(lambda pairs: pairs.filter(~is_tested[pairs["left"]] & ~is_tested[pairs["right"]]))
    entity = labels.entities.rank("dense")
    matches = untested.map(lambda pairs: pairs.filter(entity.gather(pairs["left"]) == entity.gather(pairs["right"])))
    median = pl.concat(each["similarity"] for each in matches).median()
    pairs = untested.map(lambda pairs: pairs.filter(pl.col("similarity") >= pl.lit(median, pl.Float32))).gathered()
    return pairs["left"].to_numpy(), pairs["right"].to_numpy()


def _training_pairs(trial: Trial) -> ScoredPairs:
    assert isinstance(trial.lesson.examples, TableExamples)
    left, right, label = trial.lesson.examples.rows(TRAIN, trial.train_ratio)
    return ScoredPairs(left, right, label == 1, np.zeros(len(left)))


class TableScores(TrialScores):
    def __init__(self, resolver: Resolver, design: TableDesign) -> None:
        self._resolver = resolver
        self._design = design
        self._table = design.table
        self._labels = design.labels
        self.trial = resolver.trial(self._table, self._labels)

    def jobs(self, *, with_tests: bool = True) -> list[ScoringJob]:
        jobs = self._resolver.jobs(self.trial, self._table, self._labels)
        return [*jobs, self.headline_job] if with_tests and not self._resolver.recipe.clustering else jobs

    @property
    def headline_job(self) -> ScoringJob:
        return scoring_job(self.trial, self._resolver.candidates(self._table, self._labels.has_role(TEST)))

    def for_evaluation(self, options: AuditOptions, *, with_tests: bool = True) -> MatcherScores:
        trial, recipe, labels = self.trial, self._resolver.recipe, self._labels
        fitted = self._resolver.fit(self._table, labels, options)
        if not with_tests:
            tested = {test: own.pairs for test, own in fitted.validation.items()}
        elif fitted.cross_fit and TRAIN in self._design.tested_roles:
            tested = fitted.cross_fit.forecast(fitted.resolve(self._table), labels, options)
        else:
            tested = table_sets(fitted.resolve(self._table, labels.has_role(TEST)), labels.truth(TEST), options)
        return MatcherScores(
            trial.name,
            trial.matcher,
            {test: tested[test] for test in self._design.tests},
            {test: fitted.validation[test] for test in self._design.tests},
            trial.train_ratio,
            trial.seed,
            trial.matcher_class.transductive or recipe.second_stage,
            about={
                "neighbours": recipe.blocker.neighbours,
                "clustering": recipe.clustering,
                "tested": self._design.tested,
                "among_searched": self._design.source.config.labels is not None,
            },
        )

    def save_thresholds(self, evaluator: Evaluator, scores: MatcherScores) -> None:
        """The resolver stored them when it was fitted."""
