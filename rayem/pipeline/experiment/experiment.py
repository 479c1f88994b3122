"""A plan put to work: its benchmark is written, Ray runs, and its trials can be trained, scored and logged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rayem.benchmarks.folds import Folds, make_folds
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.pictures import pictures_of
from rayem.evaluation.inputs import Test
from rayem.pipeline.cluster_paths import check_settings, check_shared, check_tracking
from rayem.pipeline.experiment.plan import Plan
from rayem.pipeline.experiment.runner import Runner, placements
from rayem.pipeline.experiment.scored_sets import BenchmarkSets, TrialScores
from rayem.pipeline.invocation import Invocation
from rayem.pipeline.pictures import CheckedPictures
from rayem.pipeline.sources import StoredSource
from rayem.runtime.resources import Capacity, Placement
from rayem.schema import RECORD_ID
from rayem.storage import Location
from rayem.tracking.runs import Tracker, TrialLog
from rayem.work import in_process


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    benchmark: Benchmark
    tests: list[Test]
    sets: BenchmarkSets
    runner: Runner
    tracker: Tracker

    @property
    def params(self) -> dict[str, Any]:
        """The settings and the data, as MLflow's parent run has them."""
        settings = self.plan.config.model_dump(mode="json", exclude={"tracking_uri", "out", "gate", "data", "truth"})
        return settings | {"data": self.plan.source.description}

    def run(self, *, with_tests: bool = True) -> tuple[list[TrialScores], list[TrialLog]]:
        """Train and score. Returns the scores of the trials that came through, and an account of every trial."""
        folds, always, scores, logs = self._folds(), self.plan.config.folds == "always", [], []
        for trial in self.runner.train():
            suited = not trial.matcher_class.needs_candidates and (always or not trial.needs.costly_to_fit)
            scores.append(TrialScores(trial, self.sets, self.tests, folds if suited else None))
        errors = self.runner.score([job for each in scores for job in each.jobs(with_tests=with_tests)])
        for trial in self.runner.trials:
            params = {"matcher": trial.matcher, "train_ratio": trial.train_ratio, "seed": trial.seed}
            params |= {"transductive": trial.matcher_class.transductive, "data": self.plan.source.description}
            params["settings"] = trial.settings.model_dump(mode="json")
            state: dict[str, Any] = trial.state | (
                {"status": "failed", "error": errors[trial.name]} if trial.name in errors else {}
            )
            logs.append(TrialLog(trial.name, state["status"], params, state.get("history", []), state.get("error")))
        return [each for each in scores if each.trial.name not in errors], logs

    def _folds(self) -> Folds | None:
        hardest, source, setting = self.tests[-1], self.plan.source, self.plan.config.folds
        if hardest.name != "open" or "valid-open" in self.benchmark.sets:
            return None
        folds = None if setting == "never" else make_folds(self.benchmark, source.similar_by, int(hardest.ratio or 0))
        spared = "" if setting == "always" else " Neural matchers' come from `valid`, unless `folds: always`."
        source.notices.add(
            "The benchmark has no `valid-open`, so thresholds for `open` come from "
            + (f"folds of the training entities.{spared}" if folds else "`valid`, whose entities training has seen.")
        )
        return folds


def check_cluster(
    plan: Plan, outline: Benchmark, capacity: Capacity, out: Location, tracking_uri: str
) -> dict[tuple[bool, bool], Placement]:
    """Refuse what the cluster cannot reach or fit, and return where the trials would run.

    A records file or a published benchmark may be local: the driver alone reads it, and stores it under `out`.
    """
    source, config = plan.source, plan.config
    stored = source.stored.folder if isinstance(source, StoredSource) else None
    pictures = source.images if plan.reads_pictures else None
    check_shared(capacity, config, {"--out": out, "The benchmark": stored, "The pictures' folder": pictures})
    for each in plan.matchers:
        check_settings(capacity, config, each.name, each.matcher.settings)
    check_tracking(capacity, config, tracking_uri)
    needs = [each.matcher.needs for each in plan.matchers] * len(plan.train_ratios(outline)) * len(config.seeds)
    return placements(needs, capacity, config.resources)


@contextmanager
def running(plan: Plan, work: Location, out: Location, invocation: Invocation) -> Iterator[Experiment]:
    """The benchmark, models and scores go into `work`. Ray runs for as long as the context is open."""
    source, config, folder = plan.source, plan.config, work / "benchmarks" / plan.source.key
    invocation.notices.announce()
    outline = source.outline(folder)
    _, tests = plan.train_ratios(outline), plan.tests(outline)
    invocation.notices.add(*outline.notices)
    tracker = Tracker(invocation.tracking_uri(out), config.experiment)
    with invocation.cluster(work) as capacity:
        check_cluster(plan, outline, capacity, out, tracker.uri)
        mapper, limit = invocation.cpu_mapper(capacity), config.resources.distribute_above
        benchmark = source.benchmark(folder, mapper if source.pairs_to_build > limit else in_process)
        records, pictures = benchmark.keyed_records(), None
        if plan.reads_pictures:
            pictures = CheckedPictures.of(pictures_of(records, source.images, source.origin), mapper, invocation)
        runner = Runner(
            invocation, capacity, plan.trials(benchmark, pictures, work), pictures, invocation.log_file(work)
        )
        yield Experiment(
            plan, benchmark, tests, BenchmarkSets(benchmark, records[RECORD_ID], mapper, limit), runner, tracker
        )
    invocation.terminal.say(f"Compare runs in MLflow: {tracker.how_to_open}")
