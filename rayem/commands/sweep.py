"""`rayem sweep`: records to benchmark, models, scores, tables and MLflow. Bad input is refused before any training."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack, overload

import polars as pl

from rayem import keys
from rayem.benchmarks.stored import Benchmark
from rayem.commands.arguments import invoke, named_out, scratch_folder
from rayem.commands.keywords import GateKeywords, SweepKeywords, Tables, shows
from rayem.compute.compute import Work
from rayem.compute.pictures import thumbnails
from rayem.errors import InputError
from rayem.evaluation.diagnostics.ablation import ablation_table
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.headline import headline
from rayem.experiments.benchmark_design import BenchmarkDesign
from rayem.experiments.costs import cost_table, planned_requests
from rayem.experiments.design import TrialScores
from rayem.experiments.experiment import WITHOUT_RAY, Experiment
from rayem.experiments.matchers import wants_ensemble
from rayem.experiments.plan import Plan
from rayem.experiments.reach import check_cluster
from rayem.experiments.unanswered import unanswered_table
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation
from rayem.matchers.stored import StoredModel
from rayem.resolution.needs import TableNeeds
from rayem.run import Run, replacing, store_run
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
        invocation = invoke(config, keywords, SweepKeywords, GateKeywords, data=data)
        out = invocation.out if invocation.config.out else _default_out(invocation)
        with replacing(None if dry_run else out):
            check_output(out, "run", _IDENTITY)
            if dry_run:
                with scratch_folder() as scratch, invocation.compute:
                    return _preview(Plan.of(invocation, scratch), out)
            plan = Plan.of(invocation, out)
            invocation.keep_log_in(out)
            with invocation.owning(out, "run", _IDENTITY):
                return _finished_already(plan, out) or _run(plan, out)


def _default_out(invocation: Invocation) -> Location:
    """`runs/<data>`, or a folder beside it where that holds the results of other files or tables."""
    data = [given] if isinstance(given := invocation.config.data, str) else given
    name = re.sub(r"[^\w-]", "-", "-".join(Path(each).stem for each in data)) or "sweep"
    out = invocation.durable(f"runs/{name}")
    held = (read_manifest(out, "run") or {}).get("data")
    if invocation.tables:
        own = [table.checksum() for table in invocation.tables]
        same = held and set(own) <= set(held["files"].values())
    else:
        own = [str(where) if (where := Location.of(each)).exists() else each for each in data]
        same = held and all(re.search(f"{re.escape(each)}($|/| and )", held["name"]) for each in own)
    return out if not held or same else invocation.durable(f"runs/{name}-{fingerprint(own)[:8]}")


def _preview(plan: Plan, out: Location) -> Preview:
    """It joins or starts Ray to learn the resources, and leaves nothing behind."""
    compute = plan.invocation.compute
    plan.invocation.notices.announce()
    remarks = [] if compute.on_ray(Work.MATCHING, plan.tasks) else [WITHOUT_RAY]
    if design := plan.table_design:
        remarks.append(f"With `boosted`, the whole table takes {TableNeeds.of(design.table, design.blocker)}.")
    trials = [
        {"matcher": each.name, "train_ratio": ratio, "seed": seed}
        | ({"neighbours": recipe.blocker.neighbours, "clustering": recipe.clustering} if recipe else {})
        | {"settings": each.matcher.settings.model_dump_json(exclude_defaults=True)}
        for each, (ratio, recipe), seed in plan.variants
    ]
    placed = [f"{pool} matchers: {placement}." for pool, placement in check_cluster(plan, out).items()]
    cluster = f"The cluster has up to {compute.cluster.total} on {len(compute.cluster.nodes)} node(s)."
    resources = [cluster, *placed, *remarks]
    return Preview(
        pl.DataFrame(trials, infer_schema_length=None), plan.design.sizes(), resources, planned_requests(plan)
    )


def _whole_run(out: Location, **entries: str | None) -> Run | None:
    """The run in the folder, if its manifest has these entries and nothing of it failed or is missing."""
    held = finished(out, "run")
    if not held or any(value is None or held.get(name) != value for name, value in entries.items()):
        return None
    run = Run.open(out)
    return run if run.report.exists() and not run.failures else None


def _finished_already(plan: Plan, out: Location) -> Run | None:
    """The run in the folder, if this very sweep made it and MLflow has all of it. Telling that needs no Ray."""
    invocation = plan.invocation
    if (run := _whole_run(out, request=plan.request_key)) is None:
        return None
    tracker = Tracker(invocation.tracking_uri(out), invocation.config.experiment)
    if not tracker.has_finished(run.manifest["key"], out):
        return None
    invocation.notices.add(*run.notices)
    invocation.notices.announce()
    invocation.terminal.say(f"This sweep is finished already. {tracker.how_to_open(out)}")
    return run


def _run(plan: Plan, out: Location) -> Run:
    invocation, experiment = plan.invocation, Experiment.start(plan, out)
    key = keys.sweep_key(plan.data_key, list(experiment.trials), invocation.config)
    with experiment.tracker.parent(key, out, experiment.params) as parent:
        run = _whole_run(out, key=key) or _sweep(experiment, out, key)
        invocation.notices.add(*run.notices)
        selected = run.results.filter("selected")["trial"]
        trials = [each.trial for name, each in experiment.trials.items() if name in selected]
        models = {trial.name: StoredModel(trial.model, trial.matcher_class) for trial in trials}
        logs = [TrialLog(**log) for log in run.manifest["trials"]]
        experiment.tracker.log_trials(parent, logs, run.tables, models, run.report)
    invocation.terminal.say(experiment.tracker.how_to_open(out))
    return run


def _sweep(experiment: Experiment, out: Location, key: str) -> Run:
    plan = experiment.plan
    scores, logs = experiment.run()
    plan.invocation.terminal.say("Evaluating ...")
    tables, settings = _evaluate(plan, scores), experiment.params
    about = {
        "key": key,
        "request": plan.request_key,
        "data": settings.pop("data"),
        "settings": settings,
        "table" if plan.table_design else "benchmark": str(plan.design.folder),
        "trials": list(map(asdict, logs)),
    }
    return store_run(out, tables, _IDENTITY | about | plan.invocation.notices.stored)


def _evaluate(plan: Plan, scores: list[TrialScores]) -> dict[str, pl.DataFrame]:
    config, source, design = plan.invocation.config, plan.source, plan.design
    options = config.audit
    evaluator = design.evaluator([each.trial for each in scores], options)
    matchers = [each.for_evaluation(options) for each in scores]
    others = plan.table_design.other_tools(options) if plan.table_design and scores else []
    tables = evaluator.run(matchers + others, with_ensemble=wants_ensemble(config)).tables()
    for each, matcher in zip(scores, matchers, strict=True):
        each.save_thresholds(evaluator, matcher)
    if (costs := cost_table(scores, config.worker_hour_price, source.notices)).height:
        tables["costs"] = costs
    if (unanswered := unanswered_table(scores, evaluator.population, source.notices)).height:
        tables["unanswered"] = unanswered
    if options.show_records:
        tables |= thumbnails(tables, source.records, source.images)
    if options.blank_attributes and scores and isinstance(design, BenchmarkDesign):
        tables["ablation"] = _ablation(design, scores, headline(tables["results"]), evaluator)
    return tables


def _ablation(
    design: BenchmarkDesign, scores: list[TrialScores], top: pl.DataFrame, evaluator: Evaluator
) -> pl.DataFrame:
    """The F1 that each selected trial loses on the headline test without each attribute."""
    sets, test, tables = design.sets, design.tests[-1], []
    ratio, chosen = int(test.ratio or 0), [each for each in scores if each.trial.name in top["trial"]]
    jobs = [sets.job(each.trial, test.name, (ratio,), name) for each in chosen for name in each.trial.attributes]
    errors = design.runner.score(jobs)
    for name, failure in errors.items():
        evaluator.findings.notices.add(f"{name} failed on a blanked attribute: {failure.message}")
    for each in (each for each in chosen if each.trial.name not in errors):
        row, own = top.filter(trial=each.trial.name), [job for job in jobs if job.owner == each.trial.name]
        blanked = {job.about["blank"]: sets.pairs(test.name, ratio, job) for job in own}
        whole = each.for_evaluation(evaluator.options).tests[test]
        table = ablation_table(whole, blanked, row["threshold"][0], evaluator.population)
        tables.append(row.select(KEYS.names()).join(table, how="cross"))
    return pl.concat(tables) if tables else pl.DataFrame(schema=KEYS)
