"""`rayem sweep`: records to benchmark, models, scores, tables and MLflow. Bad input is refused before any training."""

import re
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from rayem.benchmarks.inspection import examine_sets, leak_notices
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.evaluation.ablation import ablation_table
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.groups import make_groupings
from rayem.evaluation.limits import headline
from rayem.evaluation.scored import Population
from rayem.pipeline.config import Config
from rayem.pipeline.entries import Reader, population_of
from rayem.pipeline.mappers import cpu_mapper
from rayem.pipeline.outputs import Run, lasting, owning, ray_log, tracking_uri
from rayem.pipeline.sources import Source, open_source
from rayem.pipeline.trials import (
    Candidate,
    candidates,
    chosen_ratios,
    chosen_tests,
    make_trials,
    placements,
    wants_ensemble,
)
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.resources import Placement
from rayem.runtime.scoring import Scores, score_all
from rayem.runtime.trial import Trial, ship
from rayem.schema import KEYS, RECORD_ID
from rayem.storage import Location, check_output, fingerprint, finished, package_versions
from rayem.tracking import Tracker, TrialLog
from rayem.work import in_process

_IDENTITY = {"command": "sweep"}


@dataclass(frozen=True)
class Preview:
    """What a sweep would do."""

    trials: pl.DataFrame
    pairs: pl.DataFrame
    resources: list[str]


def _checked(config: Config, terminal: Terminal) -> tuple[Location, Source, list[Candidate]]:
    found = candidates(config)
    if config.build.per:
        raise InputError("build.per makes several benchmarks. Run `rayem build --per`, then sweep each of them.")
    out = lasting(config.out or f"runs/{re.sub(r'[^A-Za-z0-9_-]', '-', Path(config.data).stem) or 'sweep'}", terminal)
    check_output(out, "run", _IDENTITY)
    source = open_source(config)
    make_groupings(attributes(source.records), config.audit, source.origin, source.records.height)
    if not source.attributes:
        raise InputError(f"{source.origin}: the records have no attribute that a matcher can read. Add one.")
    found = [each.checked(readable(source.records[source.attributes]).schema) for each in found]
    terminal.note(*source.notices, *(source.blueprint.notices if source.needs_building else []))
    return out, source, found


def _outline(source: Source, folder: Location) -> Benchmark:
    return source.blueprint.outline(folder) if source.needs_building else source.benchmark(folder, in_process)


def preview(config: Config, terminal: Terminal) -> Preview:
    """It joins or starts Ray to learn the resources, and leaves nothing behind."""
    _, source, found = _checked(config, terminal)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = _outline(source, Location.of(scratch))
        ratios, tests = (
            chosen_ratios(benchmark, "train", config.build.train_ratios, terminal),
            chosen_tests(benchmark, config, terminal),
        )
        with connected(config.resources, Path(scratch) / "ray.log") as capacity:
            placed = placements(found, len(ratios) * len(config.seeds), capacity, config)
    sets = [*(("train", ratio) for ratio in ratios), *Reader(benchmark, pl.Series(), tests).sets()]
    pairs = [
        (name, ratio, benchmark.counts(name, ratio)[0], sum(benchmark.counts(name, ratio))) for name, ratio in sets
    ]
    trials = [
        (each.matcher, ratio, seed, each.settings.model_dump_json(exclude_defaults=True))
        for each in found
        for ratio in ratios
        for seed in config.seeds
    ]
    return Preview(
        pl.DataFrame(trials, schema=["matcher", "train_ratio", "seed", "settings"], orient="row"),
        pl.DataFrame(pairs, schema=["set", "ratio", "matches", "pairs"], orient="row"),
        [f"The cluster has up to {capacity.total} on {len(capacity.nodes)} node(s)."]
        + [f"{'Neural' if kind else 'Other'} matchers: {placement}." for kind, placement in placed.items()],
    )


def run_sweep(config: Config, terminal: Terminal) -> Run:
    out, source, found = _checked(config, terminal)
    with owning(out, "run", _IDENTITY):
        folder = out / "benchmarks" / source.about["key"]
        outline = _outline(source, folder)
        ratios, tests = (
            chosen_ratios(outline, "train", config.build.train_ratios, terminal),
            chosen_tests(outline, config, terminal),
        )
        terminal.note(*outline.notices)
        if not outline.nested:
            terminal.note(
                *leak_notices(examine_sets(outline, [(test.scenario, int(test.test_ratio)) for test in tests]))
            )
        tracker = Tracker(tracking_uri(config, out, terminal), config.experiment)
        with connected(config.resources, ray_log(out, terminal)) as capacity:
            placed = placements(found, len(ratios) * len(config.seeds), capacity, config)
            mapper, limit = cpu_mapper(capacity, terminal), config.resources.distribute_above
            large = source.needs_building and source.blueprint.plan.pair_count > limit
            benchmark = source.benchmark(folder, mapper if large else in_process)
            trials = make_trials(found, benchmark, source.attributes, ratios, config, out)
            reader = Reader(benchmark, benchmark.records()[RECORD_ID], tests, mapper, limit)
            run = _Sweep(config, source, reader, trials, placed, terminal).run(out, tracker)
    terminal.say(f"Compare runs in MLflow: {tracker.how_to_open}")
    return run


@dataclass
class _Sweep:
    config: Config
    source: Source
    reader: Reader
    trials: list[Trial]
    placed: dict[bool, Placement]
    terminal: Terminal

    def run(self, out: Location, tracker: Tracker) -> Run:
        benchmark, config = self.reader.benchmark, self.config
        settings = config.model_dump(mode="json", exclude={"tracking_uri", "out", "gate", "data"})
        data = {"name": self.source.origin, "checksum": fingerprint(self.source.inputs), "files": self.source.inputs}
        content = [benchmark.manifest["records_checksum"], benchmark.manifest["shards"]]
        key = fingerprint(
            [each.name for each in self.trials],
            content,
            self.reader.tests,
            settings["audit"],
            wants_ensemble(config),
            package_versions()["rayem"],
        )
        with tracker.parent(fingerprint(key, str(out)), out.name, settings | {"data": data}) as parent:
            earlier = finished(out, "run")
            if earlier and earlier["key"] == key and not Run.open(out).failures:
                run = Run.open(out)
                self.terminal.note(*run.notices)
            else:
                self._train()
                errors = self._score(
                    [
                        scores
                        for trial in self.trials
                        if trial.is_trained
                        for scores in self.reader.scores(trial).values()
                    ]
                )
                tables = self._evaluate(
                    [trial for trial in self.trials if trial.is_trained and trial.name not in errors]
                )
                logs = [asdict(_log_of(trial, errors.get(trial.name), data)) for trial in self.trials]
                about = {
                    "key": key,
                    "settings": settings,
                    "data": data,
                    "benchmark": str(benchmark.folder),
                    "trials": logs,
                }
                run = Run.store(out, tables, _IDENTITY | about | {"notices": self.terminal.notices})
            tracker.log_trials(parent, [TrialLog(**log) for log in run.manifest["trials"]], run.tables)
        return run

    def _train(self) -> None:
        from rayem.runtime.tuning import train_trials

        for trial in self.trials:
            ship(trial.found)
        for kind, placement in self.placed.items():
            own = [trial for trial in self.trials if trial.found.distributed == kind]
            # A trial that ASHA stopped stays stopped only while a rival that could have beaten it is in the sweep.
            ahead = {trial.bracket for trial in own if trial.is_trained and self.config.asha_grace_epochs}
            todo = [
                trial
                for trial in own
                if not trial.is_trained and not (trial.state.get("status") == "stopped" and trial.bracket in ahead)
            ]
            if todo:
                train_trials(todo, placement, self.config.asha_grace_epochs, self.terminal.progress)

    def _score(self, wanted: list[Scores]) -> dict[str, str]:
        from rayem.runtime.blocks import RayMapper

        errors = {}
        for kind, placement in self.placed.items():
            mapper = RayMapper(placement.scorer, placement.scorers, self.terminal.progress)
            own = [scores for scores in wanted if scores.trial.found.distributed == kind]
            errors |= score_all(own, mapper, "cuda" if placement.scorer.gpus else "cpu")
        return errors

    def _evaluate(self, trials: list[Trial]) -> dict[str, pl.DataFrame]:
        self.terminal.say("Evaluating ...")
        options = self.config.audit
        population = population_of(self.reader.benchmark.records(), self.source.attributes, options, self.source.origin)
        evaluator = Evaluator(
            population, options, {trial.train_ratio: self.reader.pairs("train", trial.train_ratio) for trial in trials}
        )
        findings = evaluator.run(
            [self.reader.entry(trial) for trial in trials], with_ensemble=wants_ensemble(self.config)
        )
        self.terminal.note(*findings.notices)
        tables = findings.tables()
        if options.blank_attributes and trials:
            tables["ablation"] = self._ablation(trials, headline(tables["results"]), population)
        return tables

    def _ablation(self, trials: list[Trial], top: pl.DataFrame, population: Population) -> pl.DataFrame:
        """For each selected trial on the headline test."""
        test, tables = self.reader.tests[-1], []
        ratio, chosen = int(test.test_ratio), [trial for trial in trials if trial.name in top["trial"]]
        wanted = [Scores(trial, test.scenario, (ratio,), name) for trial in chosen for name in trial.attributes]
        errors = self._score(wanted)
        self.terminal.note(*(f"{name} failed on a blanked attribute: {error}" for name, error in errors.items()))
        for trial in (each for each in chosen if each.name not in errors):
            row = top.filter(trial=trial.name)
            blanked = {
                str(each.blank): self.reader.pairs(test.scenario, ratio, each) for each in wanted if each.trial is trial
            }
            table = ablation_table(self.reader.entry(trial).tests[test], blanked, row["threshold"][0], population)
            tables.append(row.select(KEYS.names()).join(table, how="cross"))
        return pl.concat(tables) if tables else pl.DataFrame(schema=KEYS)


def _log_of(trial: Trial, scoring_error: str | None, data: dict) -> TrialLog:
    state, settings = trial.state, trial.settings.model_dump(mode="json")
    params = {
        "matcher": trial.matcher,
        "train_ratio": trial.train_ratio,
        "seed": trial.seed,
        "transductive": trial.found.transductive,
    }
    status, error = ("failed", scoring_error) if scoring_error else (state["status"], state.get("error"))
    return TrialLog(trial.name, status, params | {"settings": settings, "data": data}, state.get("history", []), error)
