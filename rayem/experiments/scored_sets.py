"""A benchmark's sets of pairs: as jobs for the scoring engine, and with their scores as an evaluation reads them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks.folds import FOLDS, Folds
from rayem.benchmarks.stored import Benchmark, rows_of
from rayem.compute.compute import Compute, Work
from rayem.datasets.record_keys import keyed
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import MatcherScores, Population, ScoredPairs, ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.experiments.design import TrialScores
from rayem.matchers.cascade import Cascade
from rayem.matchers.cascade_band import PASSED_ON
from rayem.schema import ENTITY_ID, RECORD_ID, only
from rayem.scoring.engine import IDS, Part, ScoringJob, joined_scores
from rayem.scoring.records import RecordTable
from rayem.storage import Location
from rayem.training.trial import Trial


def population_of(benchmark: Benchmark, shown: list[str], options: AuditOptions, origin: str) -> Population:
    """The benchmark's records. `shown` names the attributes that explanations may use."""
    records = benchmark.keyed_records()
    groupings = make_groupings(attributes(records), options, origin, records.height)
    units, text = records[ENTITY_ID].rank("dense").to_numpy().astype(np.int64), readable(only(records, shown))
    given = not benchmark.manifest["entities_derived"]
    return Population(records[RECORD_ID], text, units, "entity", groupings, np.arange(records.height), given)


@dataclass(frozen=True)
class _ShardPairs:
    """The pairs of some shard files at some values of `min_ratio`. A worker reads them once for all their slices."""

    files: tuple[Location, ...]
    stored_ratios: tuple[int, ...]

    def __call__(self, table: RecordTable) -> np.ndarray:
        pairs = pl.concat(keyed(file.read_table()) for file in self.files)
        return table.pair_keys(pairs.filter(pl.col("min_ratio").is_in(self.stored_ratios)))


def _fold_pairs(pairs: pl.DataFrame, table: RecordTable) -> np.ndarray:
    return table.pair_keys(pairs)


def _batch(read: Callable[[], pl.DataFrame], ids: pl.Series, files: list[Location] | None) -> ScoredPairs:
    pairs = read()
    score = np.zeros(pairs.height) if files is None else joined_scores(pairs, [file.read_table() for file in files])
    left, right = (rows_of(side, ids) for side in pairs[IDS])
    return ScoredPairs(left, right, pairs["label"].to_numpy() == 1, score)


@dataclass
class BenchmarkSets:
    benchmark: Benchmark
    ids: pl.Series
    """The ids of the population's records."""
    compute: Compute | None = None

    def job(self, trial: Trial, name: str, ratios: tuple[int, ...], blank: str | None = None) -> ScoringJob:
        """The job that scores one set at these ratios; with `blank`, on records that lack that attribute."""
        benchmark, kind, parts = self.benchmark, trial.matcher_class, []
        if kind.needs_candidates:
            files = tuple(map(benchmark.file, benchmark.shards(name)))
            parts = [Part(f"ratio-{r}", _ShardPairs(files, tuple(benchmark.stored_ratios(r)))) for r in ratios]
        stored = tuple(sorted({each for ratio in ratios for each in benchmark.stored_ratios(ratio)}))
        for shard in [] if kind.needs_candidates else benchmark.shards(name):
            size = sum(
                m + n for r, m, n in zip(shard.ratios, shard.matches, shard.non_matches, strict=True) if r in stored
            )
            pairs, count = _ShardPairs((benchmark.file(shard),), stored), -(-size // kind.pairs_per_task)
            parts += [Part(f"{shard.name}-{number:05}", pairs, number, count) for number in range(count)]
        key = keys.scores_key(benchmark, name, ratios, blank, kind.pairs_per_task)
        job = trial.job(name, key, parts, ratios=ratios, blank=blank)
        return replace(job, records=partial(trial.records, blank), prepared=None) if blank else job

    def pairs(self, name: str, ratio: float, job: ScoringJob | None = None) -> ScoredSet:
        """The set with the job's scores. Without a job every pair scores 0, which is enough to count them."""
        ratio = int(ratio)
        wanted, loaders = set(self.benchmark.stored_ratios(self.benchmark.drawn_from(name, ratio))), []
        for shard in (shard for shard in self.benchmark.shards(name) if wanted & set(shard.ratios)):
            read = partial(self.benchmark.shard_pairs, shard, ratio)
            loaders.append(
                partial(_batch, read, self.ids, job.files(f"{shard.name}-", f"ratio-{ratio}.") if job else None)
            )
        size = sum(self.benchmark.counts(name, ratio))
        if self.compute and self.compute.on_ray(Work.COUNTING_PAIRS, size):
            return ScoredSet(list(loaders), self.compute.mapper(Work.COUNTING_PAIRS, size))
        return ScoredSet(list(loaders))


def validation_of(benchmark: Benchmark, test: Test) -> tuple[str, int]:
    """The set and the ratio on which a test's threshold is chosen, where folds do not take their place."""
    name = benchmark.validation_for(test.name)
    return name, benchmark.nearest_ratio(name, test.ratio or 0)


def needed_sets(benchmark: Benchmark, tests: list[Test]) -> list[tuple[str, int]]:
    """The validation and test sets that the tests need, each with a ratio."""
    wanted = [*(validation_of(benchmark, test) for test in tests), *((name, int(ratio or 0)) for name, ratio in tests)]
    return list(dict.fromkeys(wanted))


class BenchmarkScores(TrialScores):
    """Each set is scored once, for all its ratios."""

    def __init__(self, trial: Trial, sets: BenchmarkSets, tests: list[Test], folds: Folds | None) -> None:
        self.trial = trial
        self._sets = sets
        self._tests = tests
        self._given_folds = folds

    @cached_property
    def _jobs(self) -> dict[str, ScoringJob]:
        needed = needed_sets(self._sets.benchmark, self._tests)
        ratios = {name: tuple(sorted({ratio for other, ratio in needed if other == name})) for name, _ in needed}
        return {name: self._sets.job(self.trial, name, own) for name, own in ratios.items()}

    @cached_property
    def _folds(self) -> list[tuple[pl.DataFrame, ScoringJob]]:
        folds, jobs = self._given_folds, []
        for number in range(FOLDS):
            if folds:
                pairs, held_out = folds.pairs.filter(fold=number), folds.fold_of.filter(fold=number)[RECORD_ID]
                part = Part(f"fold-{number}", partial(_fold_pairs, pairs))
                jobs.append((pairs, self.trial.fold_job("valid-folds", held_out, pairs, part)))
        return jobs

    def jobs(self, *, with_tests: bool = True) -> list[ScoringJob]:
        own = [job for name, job in self._jobs.items() if with_tests or name.startswith("valid")]
        return [*own, *(job for _, job in self._folds)]

    @property
    def headline_job(self) -> ScoringJob:
        return self._jobs[self._tests[-1].name]

    def for_evaluation(self, options: AuditOptions, *, with_tests: bool = True) -> MatcherScores:
        trial, sets = self.trial, self._sets

        @cache
        def held_out(name: str, ratio: int, test_ratio: float) -> Validation:
            matches, others = sets.benchmark.counts(name, ratio)
            weight = 1.0 if ratio == test_ratio else test_ratio * matches / others
            return Validation(sets.pairs(name, ratio, self._jobs[name]), weight, name)

        validation = {test: held_out(*validation_of(sets.benchmark, test), test.ratio) for test in self._tests}
        for test in (test for test in self._tests if self._folds and test.name == "open"):
            loaders = [
                partial(_batch, partial(pairs.filter, pl.col("min_ratio") <= test.ratio), sets.ids, job.files(""))
                for pairs, job in self._folds
            ]
            validation[test] = Validation(ScoredSet(list(loaders)), name="folds")
        tests = {test: sets.pairs(test.name, test.ratio or 0, self._jobs[test.name]) for test in self._tests}
        kind, band = trial.matcher_class, PASSED_ON if issubclass(trial.matcher_class, Cascade) else None
        return MatcherScores(
            trial.name, trial.matcher, tests, validation, trial.train_ratio, trial.seed, kind.transductive, band
        )
