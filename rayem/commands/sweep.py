"""`rayem sweep`: records to benchmark, models, scores, tables and MLflow. Bad input is refused before any training."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack, overload

import polars as pl

from rayem import keys
from rayem.benchmarks.stored import Benchmark
from rayem.commands.arguments import invoke, named_out
from rayem.commands.keywords import SweepKeywords, Tables, shows
from rayem.compute.pictures import thumbnails
from rayem.errors import InputError
from rayem.evaluation.diagnostics.ablation import ablation_table
from rayem.evaluation.headline import headline
from rayem.evaluation.inputs import Population
from rayem.experiments.benchmark_design import BenchmarkDesign
from rayem.experiments.costs import cost_table, planned_requests
from rayem.experiments.design import TrialScores
from rayem.experiments.experiment import WITHOUT_RAY, Experiment, check_cluster, placements, running
from rayem.experiments.matchers import wants_ensemble
from rayem.experiments.plan import Plan
from rayem.experiments.table_design import TableDesign
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation
from rayem.matchers.stored import StoredModel
from rayem.resolution.memory import driver_gigabytes
from rayem.run import Run, mark_unfinished, replacing, store_run
from rayem.schema import KEYS
from rayem.storage import Location, check_output, fingerprint, finished, read_manifest
from rayem.tracking.runs import Tracker, TrialLog

_IDENTITY = {"command": "sweep"}
Data = Tables | Benchmark | None


@dataclass(frozen=True)
class Preview:
    """What a sweep would do."""

    trials: pl.DataFrame
    pairs: pl.DataFrame
    resources: list[str]
    requests: pl.DataFrame
    """What each paid matcher may ask: its `service`, `requests`, `tokens` and `money`."""


@overload
def sweep(
    config: ConfigSource = None,
    *,
    data: Data = None,
    dry_run: Literal[False] = False,
    **keywords: Unpack[SweepKeywords],
) -> Run: ...
@overload
def sweep(
    config: ConfigSource = None, *, data: Data = None, dry_run: Literal[True], **keywords: Unpack[SweepKeywords]
) -> Preview: ...
@shows(SweepKeywords)
def sweep(
    config: ConfigSource = None, *, data: Data = None, dry_run: bool = False, **keywords: Unpack[SweepKeywords]
) -> Run | Preview:
    """Train matchers, test them on every scenario and ratio, audit them, and track it all in MLflow.

    `config` is a YAML file or a mapping of the same shape, and keywords override it. `data` is a name, a path, a
    benchmark, a table, or a list of tables that are each a source. A trial that fails raises nothing: see
    `Run.failures`. With `whole_table`, the test forecasts production: the whole table is blocked, scored and clustered.
    """
    if not isinstance(config, str | PathLike | Mapping | None):
        raise InputError(f"sweep's first argument is its configuration. Give a {type(config).__name__} as data=...")
    with replacing(None if dry_run else named_out(config, keywords)):
        invocation = invoke(config, keywords, SweepKeywords, "", "columns", "build", "resolution", "audit", data=data)
        out = invocation.out if invocation.config.out else _default_out(invocation)
        with replacing(None if dry_run else out):
            check_output(out, "run", _IDENTITY)
            return (_preview if dry_run else _run)(Plan.of(invocation), out, invocation)


def _default_out(invocation: Invocation) -> Location:
    """`runs/<data>`, or a folder beside it where that holds the results of other files or tables."""
    data = [given] if isinstance(given := invocation.config.data, str) else given
    name = re.sub(r"[^\w-]", "-", "-".join(Path(each).stem for each in data)) or "sweep"
    out = invocation.lasting(f"runs/{name}")
    held = (read_manifest(out, "run") or {}).get("data")
    if invocation.tables:
        own = [table.checksum() for table in invocation.tables]
        same = held and set(own) <= set(held["files"].values())
    else:
        own = [str(where) if (where := Location.of(each)).exists() else each for each in data]
        same = held and all(re.search(f"{re.escape(each)}($|/| and )", held["name"]) for each in own)
    return out if not held or same else invocation.lasting(f"runs/{name}-{fingerprint(own)[:8]}")


def _preview(plan: Plan, out: Location, invocation: Invocation) -> Preview:
    """It joins or starts Ray to learn the resources, and leaves nothing behind."""
    invocation.notices.announce()
    with tempfile.TemporaryDirectory() as scratch:
        design = plan.design(Location.of(scratch))
        remarks = [WITHOUT_RAY] * plan.is_small(design)
        with invocation.cluster(Location.of(scratch)) as capacity:
            check_cluster(plan, design, capacity, out, invocation.tracking_uri(out))
            placed = placements(plan, design, capacity)
    trials = [
        {"matcher": each.name, "train_ratio": ratio, "seed": seed}
        | ({"neighbours": recipe.blocker.neighbours, "clustering": recipe.clustering} if recipe else {})
        | {"settings": each.matcher.settings.model_dump_json(exclude_defaults=True)}
        for each, (ratio, recipe), seed in plan.variants(design)
    ]
    if isinstance(design, TableDesign):
        needed = driver_gigabytes(design.table.text, design.table.neighbours_each)
        remarks.append(f"The driver needs about {needed:,.1f} GB for the whole table.")
    return Preview(
        pl.DataFrame(trials, infer_schema_length=None),
        design.sizes(),
        [f"The cluster has up to {capacity.total} on {len(capacity.nodes)} node(s)."]
        + [f"{pool} matchers: {placement}." for pool, placement in placed.items()]
        + remarks,
        planned_requests(plan, design),
    )


def _run(plan: Plan, out: Location, invocation: Invocation) -> Run:
    with invocation.owning(out, "run", _IDENTITY):
        return _finished_already(plan, out, invocation) or _run_anew(plan, out, invocation)


def _finished_already(plan: Plan, out: Location, invocation: Invocation) -> Run | None:
    """The run in the folder, if this very sweep made it and MLflow has all of it. Telling that needs no Ray."""
    held, request = finished(out, "run"), plan.request_key
    if not held or not request or held.get("request") != request:
        return None
    run = Run.open(out)
    if run.failures or not run.report.exists():
        return None
    tracker = Tracker(invocation.tracking_uri(out), plan.config.experiment)
    if not tracker.has_finished(held["key"], out):
        return None
    invocation.notices.add(*run.notices)
    invocation.notices.announce()
    invocation.terminal.say(f"This sweep is finished already. {tracker.how_to_open(out)}")
    return run


def _run_anew(plan: Plan, out: Location, invocation: Invocation) -> Run:
    with running(plan, out, out, invocation) as experiment:
        trials = experiment.runner.trials
        key = keys.sweep_key(plan.source.key, [trial.name for trial in trials], plan.config)
        with experiment.tracker.parent(key, out, experiment.params) as parent:
            run = Run.open(out) if finished(out, "run") else None
            if run is None or run.manifest["key"] != key or run.failures or not run.report.exists():
                run = _sweep(experiment, out, key, invocation)
            invocation.notices.add(*run.notices)
            selected = run.results.filter("selected")["trial"]
            models = {
                each.name: StoredModel(each.model, each.matcher_class) for each in trials if each.name in selected
            }
            logs = [TrialLog(**log) for log in run.manifest["trials"]]
            experiment.tracker.log_trials(parent, logs, run.tables, models, run.report)
    return run


def _sweep(experiment: Experiment, out: Location, key: str, invocation: Invocation) -> Run:
    # From here on the tables in the folder are of other settings, and the gate must not take them for these.
    mark_unfinished(out)
    scores, logs = experiment.run()
    invocation.terminal.say("Evaluating ...")
    tables, settings = _evaluate(experiment, scores, invocation), experiment.params
    about = {
        "key": key,
        "request": experiment.plan.request_key,
        "data": settings.pop("data"),
        "settings": settings,
        "table" if invocation.config.whole_table else "benchmark": str(experiment.design.stored.folder),
    }
    return store_run(out, tables, _IDENTITY | about | {"trials": list(map(asdict, logs))} | invocation.notices.stored)


def _evaluate(experiment: Experiment, scores: list[TrialScores], invocation: Invocation) -> dict[str, pl.DataFrame]:
    options, source, design = invocation.config.audit, experiment.plan.source, experiment.design
    evaluator = design.evaluator([each.trial for each in scores], options)
    matchers = [each.for_evaluation(options) for each in scores]
    tables = evaluator.run(matchers, with_ensemble=wants_ensemble(invocation.config)).tables()
    for each, matcher in zip(scores, matchers, strict=True):
        each.save_thresholds(evaluator, matcher)
    if (costs := cost_table(scores, invocation.config.worker_hour_price, invocation.notices)).height:
        tables["costs"] = costs
    if options.show_records:
        tables |= thumbnails(tables, source.records, source.images)
    if options.blank_attributes and scores and isinstance(design, BenchmarkDesign):
        tables["ablation"] = _ablation(experiment, design, scores, headline(tables["results"]), evaluator.population)
    return tables


def _ablation(
    experiment: Experiment,
    design: BenchmarkDesign,
    scores: list[TrialScores],
    top: pl.DataFrame,
    population: Population,
) -> pl.DataFrame:
    """The F1 that each selected trial loses on the headline test without each attribute."""
    sets, test, tables = design.sets, design.tests[-1], []
    ratio, chosen = int(test.ratio or 0), [each for each in scores if each.trial.name in top["trial"]]
    jobs = [sets.job(each.trial, test.name, (ratio,), name) for each in chosen for name in each.trial.attributes]
    errors = experiment.runner.score(jobs)
    experiment.plan.source.notices.add(
        *(f"{name} failed on a blanked attribute: {why}" for name, why in errors.items())
    )
    for each in (each for each in chosen if each.trial.name not in errors):
        row, own = top.filter(trial=each.trial.name), [job for job in jobs if job.owner == each.trial.name]
        blanked = {job.about["blank"]: sets.pairs(test.name, ratio, job) for job in own}
        whole = each.for_evaluation(experiment.plan.config.audit).tests[test]
        table = ablation_table(whole, blanked, row["threshold"][0], population)
        tables.append(row.select(KEYS.names()).join(table, how="cross"))
    return pl.concat(tables) if tables else pl.DataFrame(schema=KEYS)
