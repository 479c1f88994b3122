"""A benchmark's pairs and stored scores, in the form that an evaluation reads."""

from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import polars as pl

from rayem.benchmarks.folds import Folds
from rayem.benchmarks.stored import Benchmark, Shard, rows_of
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Entry, Population, ScoredPairs, ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.runtime.folding import FoldScores
from rayem.runtime.scoring import Scores, scored_pairs
from rayem.runtime.trial import Trial
from rayem.schema import ENTITY_ID, RECORD_ID, only
from rayem.storage import Location
from rayem.work import Mapper


def population_of(records: pl.DataFrame, shown: list[str], options: AuditOptions, origin: str) -> Population:
    groupings = make_groupings(attributes(records), options, origin, records.height)
    units = records[ENTITY_ID].rank("dense").to_numpy().astype(np.int64)
    return Population(records[RECORD_ID], readable(only(records, shown)), units, "entity", groupings)


def _as_block(pairs: pl.DataFrame, ids: pl.Series) -> ScoredPairs:
    score = pairs["score"].to_numpy() if "score" in pairs.columns else np.zeros(pairs.height)
    return ScoredPairs(
        rows_of(pairs["left_id"], ids), rows_of(pairs["right_id"], ids), pairs["label"].to_numpy() == 1, score
    )


def _block(benchmark: Benchmark, shard: Shard, ratio: int, files: list[Location] | None, ids: pl.Series) -> ScoredPairs:
    pairs = benchmark.shard_pairs(shard, ratio) if files is None else scored_pairs(benchmark, shard, ratio, files)
    return _as_block(pairs, ids)


def _fold_block(file: Location, ratio: float, ids: pl.Series) -> ScoredPairs:
    return _as_block(file.read_table().filter(pl.col("min_ratio") <= ratio), ids)


@dataclass
class Reader:
    benchmark: Benchmark
    ids: pl.Series
    tests: list[Test] = field(default_factory=list)
    mapper: Mapper | None = None
    distribute_above: int = 0
    folds: Folds | None = None
    fold_neural: bool = False

    def pairs(self, set_name: str, ratio: int, scores: Scores | None = None) -> ScoredSet:
        """Without `scores`, every pair scores 0: enough to count them."""
        wanted = set(self.benchmark.stored_ratios(ratio))
        shards = [shard for shard in self.benchmark.shards(set_name) if wanted & set(shard.ratios)]
        loaders = [
            partial(_block, self.benchmark, shard, ratio, scores.files(shard, ratio) if scores else None, self.ids)
            for shard in shards
        ]
        large = sum(self.benchmark.counts(set_name, ratio)) > self.distribute_above
        return ScoredSet(list(loaders), self.mapper if large else None)

    def _validation(self, test: Test) -> tuple[str, int]:
        name = self.benchmark.validation_for(test.scenario)
        return name, self.benchmark.nearest_ratio(name, test.test_ratio)

    def sets(self) -> list[tuple[str, int]]:
        """The validation and test sets that the tests need, each with a ratio."""
        tests = [(test.scenario, int(test.test_ratio)) for test in self.tests]
        return list(dict.fromkeys([*map(self._validation, self.tests), *tests]))

    def _folded(self, trial: Trial) -> FoldScores | None:
        suited = not trial.found.needs_candidates and (self.fold_neural or not trial.found.distributed)
        return FoldScores(trial, self.folds) if self.folds and suited else None

    def scores(self, trial: Trial, *, tests: bool = True) -> list[Scores | FoldScores]:
        """What the trial must score: each set once, at all the ratios wanted of it."""
        own = [each for name, each in self._scores(trial).items() if tests or name.startswith("valid")]
        return [*own, *filter(None, [self._folded(trial)])]

    def _scores(self, trial: Trial) -> dict[str, Scores]:
        wanted = self.sets()
        return {name: Scores(trial, name, tuple(sorted({r for n, r in wanted if n == name}))) for name, _ in wanted}

    def entry(self, trial: Trial) -> Entry:
        scores, folded, validation = self._scores(trial), self._folded(trial), {}

        @cache
        def held_out(name: str, ratio: int, test_ratio: float) -> Validation:
            matches, others = self.benchmark.counts(name, ratio)
            weight = 1.0 if ratio == test_ratio else test_ratio * matches / others
            return Validation(self.pairs(name, ratio, scores[name]), weight)

        for test in self.tests:
            if folded and test.scenario == "open":
                loaders = [partial(_fold_block, part.target, test.test_ratio, self.ids) for part in folded.slices()]
                validation[test] = Validation(ScoredSet(list(loaders)))
            else:
                validation[test] = held_out(*self._validation(test), test.test_ratio)
        tests = {test: self.pairs(test.scenario, int(test.test_ratio), scores[test.scenario]) for test in self.tests}
        found = trial.found
        return Entry(
            trial.name, trial.matcher, tests, validation, trial.train_ratio, trial.seed, found.transductive, found.band
        )
