"""The design of a sweep on a benchmark: its ratios and scenarios, and the folds that stand in for `valid-open`."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks.folds import Folds, make_folds
from rayem.benchmarks.stored import Benchmark, rows_of
from rayem.compute.compute import Work
from rayem.compute.runner import Runner
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import Test
from rayem.evaluation.options import AuditOptions
from rayem.experiments.design import Design, Variant
from rayem.experiments.scored_sets import BenchmarkScores, BenchmarkSets, needed_sets, population_of
from rayem.experiments.sources import Source
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Matcher
from rayem.schema import RECORD_ID, ratio_name
from rayem.scoring.engine import IDS
from rayem.scoring.records import RecordTable
from rayem.storage import Location
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Lesson, Trial


class BenchmarkDesign(Design):
    stored: Benchmark

    def __init__(self, source: Source, work: Location, invocation: Invocation) -> None:
        self._source = source
        self._work = work
        self._folder = work / "benchmarks" / source.key
        self._invocation = invocation
        self.stored = source.outline(self._folder)
        options = source.config.build
        self._train_ratios = self._ratios("train", options.train_ratios)
        scenarios = [name for name in self.stored.scenarios if name in (options.scenarios or [name])]
        if not scenarios:
            raise InputError(
                f"build.scenarios: the benchmark has only {', '.join(self.stored.scenarios)}. Name one of those."
            )
        self.tests = [Test(name, ratio) for name in scenarios for ratio in self._ratios(name, options.test_ratios)]
        source.notices.add(*self.stored.notices)

    def _ratios(self, set_name: str, asked: tuple[int, ...] | None) -> list[int]:
        benchmark = self.stored
        stored, kind = benchmark.ratios(set_name), "train" if set_name == "train" else "test"
        if asked is None and benchmark.nested:
            return list(benchmark.manifest[f"{kind}_ratios"])
        chosen = set()
        for ratio in asked or [100 if each == 99 else each for each in stored]:
            nearest = benchmark.nearest_ratio(set_name, ratio)
            is_near = not benchmark.nested and abs(nearest - ratio) <= 0.011 * ratio
            if not is_near and (source := benchmark.drawn_from(set_name, ratio)) != ratio:
                self._source.notices.add(
                    f"Training at {ratio_name(ratio)} takes all matches of the benchmark's {ratio_name(source)}, and a "
                    "random sample of its non-matches."
                )
                nearest = ratio
            if nearest != ratio and not is_near:
                has = (
                    f"ratios up to {ratio_name(stored[-1])}"
                    if benchmark.nested or kind == "train"
                    else " and ".join(map(ratio_name, stored))
                )
                raise InputError(
                    f"--{kind}-ratios {ratio}: the benchmark's `{set_name}` has only {has}. Ask for that, or make a "
                    "benchmark from the records with `rayem build`."
                )
            if nearest != ratio:
                self._source.notices.add(
                    f"The benchmark has no {ratio_name(ratio)}, so its {ratio_name(nearest)} stands in."
                )
            chosen.add(nearest)
        return sorted(chosen)

    def variants(self, matcher: Matcher) -> list[Variant]:
        return [Variant(ratio) for ratio in self._train_ratios]

    def sizes(self) -> pl.DataFrame:
        sets = [*(("train", ratio) for ratio in self._train_ratios), *needed_sets(self.stored, self.tests)]
        pairs = [(*each, self.stored.counts(*each)[0], sum(self.stored.counts(*each))) for each in sets]
        return pl.DataFrame(pairs, schema=["set", "ratio", "matches", "pairs"], orient="row")

    def scored_pairs(self, variant: Variant) -> int:
        """A set's ratios are scored together, and in a built benchmark the largest holds the others."""
        pairs = pl.col("pairs").max() if self.stored.nested else pl.col("pairs").sum()
        return int(self.sizes().filter(pl.col("set") != "train").group_by("set").agg(pairs)["pairs"].sum())

    def write(self) -> None:
        source, compute = self._source, self._invocation.compute
        self.stored = source.benchmark(self._folder, compute.mapper(Work.BUILDING_PAIRS, source.pairs_to_build))
        self.folder = self.stored.folder
        records = self.stored.keyed_records()
        self.runner = Runner(records, self.stored.keyed_records, source.images, source.origin, self._work, compute)
        self.sets = BenchmarkSets(self.stored, records[RECORD_ID], compute)

    def trial(self, matcher: ConfiguredMatcher, variant: Variant, seed: int) -> BenchmarkScores:
        untrained, ratio, source = matcher.matcher, variant.train_ratio or 0, self._source
        valid_set = self.stored.validation_for("open" if untrained.validates_on_unseen else "vanilla")
        valid_ratio = max(self.stored.ratios(valid_set)) if untrained.validates_at_test_ratio else ratio
        sets = ("train", ratio), (valid_set, self.stored.nearest_ratio(valid_set, valid_ratio))
        lesson = Lesson(
            f"r{ratio}",
            partial(_examples, self.stored, sets),
            keys.pairs_key(self.stored, "train", valid_set),
            ratio,
            seed,
            source.for_models(untrained),
        )
        is_cheap = source.config.folds == "always" or not untrained.needs.costly_to_fit
        folds = self._folds
        trial = self.runner.trial(matcher, source.attributes, lesson)
        return BenchmarkScores(
            trial, self.sets, self.tests, folds if is_cheap and not untrained.needs_candidates else None
        )

    @cached_property
    def _folds(self) -> Folds | None:
        hardest, source, setting = self.tests[-1], self._source, self._source.config.folds
        if hardest.name != "open" or "valid-open" in self.stored.sets:
            return None
        folds = None if setting == "never" else make_folds(self.stored, source.similar_by, int(hardest.ratio or 0))
        spared = "" if setting == "always" else " Neural matchers' come from `valid`, unless `folds: always`."
        source.notices.add(
            "The benchmark has no `valid-open`, so thresholds for `open` come from "
            + (f"folds of the training entities.{spared}" if folds else "`valid`, whose entities training has seen.")
        )
        return folds

    def evaluator(self, trials: Sequence[Trial], options: AuditOptions) -> Evaluator:
        source, tests = self._source, self.tests
        population = population_of(self.stored, source.attributes, options, source.origin)
        training = {trial.train_ratio: self.sets.pairs("train", trial.train_ratio or 0) for trial in trials}
        # A built benchmark cannot leak pairs, so its smallest ratio is enough to show what training has seen.
        examined = [test for test in tests if not self.stored.nested or test.ratio == tests[0].ratio]
        return Evaluator(population, options, training, Findings(source.notices), examined)


def _examples(benchmark: Benchmark, sets: Sequence[tuple[str, int]], table: RecordTable) -> Iterator[np.ndarray]:
    for name, ratio in sets:
        pairs = benchmark.keyed_pairs(name, ratio)
        yield np.stack([*(rows_of(ids, table.ids) for ids in pairs[IDS]), pairs["label"]])
