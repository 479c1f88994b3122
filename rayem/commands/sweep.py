"""`rayem sweep`: records to benchmark, models, scores, tables and MLflow. Bad input is refused before any training."""

import re
import tempfile
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import polars as pl

from rayem.evaluation.diagnostics.ablation import ablation_table
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.gate import headline
from rayem.evaluation.inputs import Population
from rayem.pipeline.cluster_paths import check_sweep
from rayem.pipeline.config import Config
from rayem.pipeline.experiment.plan import candidates, chosen_ratios, chosen_tests, placements, wants_ensemble
from rayem.pipeline.experiment.runner import Fitter, checked_source, fitting
from rayem.pipeline.experiment.scored_sets import Reader, population_of
from rayem.pipeline.outputs import lasting, owning, tracking_uri
from rayem.pipeline.pictures import thumbnails
from rayem.pipeline.run import Run, mark_unfinished, store_run
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.scoring import Scores
from rayem.runtime.trial import Trial
from rayem.schema import KEYS
from rayem.storage import Location, check_output, fingerprint, finished, package_versions
from rayem.tracking.runs import TrialLog

_IDENTITY = {"command": "sweep"}


@dataclass(frozen=True)
class Preview:
    """What a sweep would do."""

    trials: pl.DataFrame
    pairs: pl.DataFrame
    resources: list[str]


def _out(config: Config, terminal: Terminal) -> Location:
    name = re.sub(r"[^\w-]", "-", Path(config.data).stem) or "sweep"
    out = lasting(config.out or f"runs/{name}", terminal)
    check_output(out, "run", _IDENTITY)
    return out


def preview(config: Config, terminal: Terminal) -> Preview:
    """It joins or starts Ray to learn the resources, and leaves nothing behind."""
    found, out = candidates(config), _out(config, terminal)
    source, found = checked_source(found, config, terminal)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = source.outline(Location.of(scratch))
        ratios = chosen_ratios(benchmark, "train", config.build.train_ratios, terminal)
        tests = chosen_tests(benchmark, config, terminal)
        with connected(config.resources, Path(scratch) / "ray.log", terminal.say) as capacity:
            check_sweep(capacity, config, source, found, out, tracking_uri(config, out, terminal))
            placed = placements(found, len(ratios) * len(config.seeds), capacity, config)
    sets = [*(("train", ratio) for ratio in ratios), *Reader(benchmark, pl.Series(), tests).sets()]
    pairs = [(*each, benchmark.counts(*each)[0], sum(benchmark.counts(*each))) for each in sets]
    trials = [
        (each.matcher, ratio, seed, each.settings.model_dump_json(exclude_defaults=True))
        for each, ratio, seed in product(found, ratios, config.seeds)
    ]
    return Preview(
        pl.DataFrame(trials, schema=["matcher", "train_ratio", "seed", "settings"], orient="row"),
        pl.DataFrame(pairs, schema=["set", "ratio", "matches", "pairs"], orient="row"),
        [f"The cluster has up to {capacity.total} on {len(capacity.nodes)} node(s)."]
        + [f"{'Neural' if kind else 'Other'} matchers: {placement}." for kind, placement in placed.items()],
    )


def run_sweep(config: Config, terminal: Terminal) -> Run:
    found, out = candidates(config), _out(config, terminal)
    source, found = checked_source(found, config, terminal)
    with owning(out, "run", _IDENTITY, terminal), fitting(source, found, out, out, config, terminal) as fitter:
        manifest, trials = fitter.reader.benchmark.manifest, [trial.name for trial in fitter.trials]
        asked = [fitter.reader.tests, fitter.settings["audit"], wants_ensemble(config), config.folds]
        key = fingerprint(trials, manifest["records_checksum"], manifest["shards"], asked, package_versions()["rayem"])
        params = fitter.settings | {"data": fitter.data}
        with fitter.tracker.parent(key, out, params) as parent:
            run = Run.open(out) if finished(out, "run") else None
            if run is None or run.manifest["key"] != key or run.failures or not run.report.exists():
                run = _sweep(fitter, out, key)
            terminal.note(*run.notices)
            selected = run.results.filter("selected")["trial"]
            models = {trial.name: trial.model for trial in fitter.trials if trial.name in selected}
            logs = [TrialLog(**log) for log in run.manifest["trials"]]
            fitter.tracker.log_trials(parent, logs, run.tables, models, run.report)
    return run


def _sweep(fitter: Fitter, out: Location, key: str) -> Run:
    # From here on the tables in the folder are of other settings, and the gate must not take them for these.
    mark_unfinished(out)
    trained = fitter.train()
    errors = fitter.score([scores for trial in trained for scores in fitter.reader.scores(trial)])
    tables = _evaluate(fitter, [trial for trial in trained if trial.name not in errors])
    about = {
        "key": key,
        "settings": fitter.settings,
        "data": fitter.data,
        "benchmark": str(fitter.reader.benchmark.folder),
        "trials": [asdict(fitter.log_of(trial, errors.get(trial.name))) for trial in fitter.trials],
        "notices": fitter.terminal.notices,
    }
    return store_run(out, tables, _IDENTITY | about)


def _evaluate(fitter: Fitter, trials: list[Trial]) -> dict[str, pl.DataFrame]:
    fitter.terminal.say("Evaluating ...")
    reader, options, source = fitter.reader, fitter.config.audit, fitter.source
    population = population_of(reader.benchmark.records(), source.attributes, options, source.origin)
    training = {trial.train_ratio: reader.pairs("train", trial.train_ratio) for trial in trials}
    evaluator, entries = Evaluator(population, options, training), [reader.entry(trial) for trial in trials]
    findings = evaluator.run(entries, with_ensemble=wants_ensemble(fitter.config))
    for trial, entry in zip(trials, entries, strict=True):
        fitter.keep_thresholds(trial, evaluator.tuned(entry))
    fitter.terminal.note(*findings.notices)
    tables = findings.tables() | {"leaks": fitter.leaks}
    if options.show_records:
        tables |= thumbnails(tables, source.records, source.images)
    if options.blank_attributes and trials:
        tables["ablation"] = _ablation(fitter, trials, headline(tables["results"]), population)
    return tables


def _ablation(fitter: Fitter, trials: list[Trial], top: pl.DataFrame, population: Population) -> pl.DataFrame:
    """For each selected trial on the headline test."""
    reader, tables = fitter.reader, []
    test, chosen = reader.tests[-1], [trial for trial in trials if trial.name in top["trial"]]
    ratio = int(test.test_ratio)
    wanted = [Scores(trial, test.scenario, (ratio,), name) for trial in chosen for name in trial.attributes]
    errors = fitter.score(wanted)
    fitter.terminal.note(*(f"{name} failed on a blanked attribute: {error}" for name, error in errors.items()))
    for trial in (each for each in chosen if each.name not in errors):
        row = top.filter(trial=trial.name)
        blanked = {str(each.blank): reader.pairs(test.scenario, ratio, each) for each in wanted if each.trial is trial}
        table = ablation_table(reader.entry(trial).tests[test], blanked, row["threshold"][0], population)
        tables.append(row.select(KEYS.names()).join(table, how="cross"))
    return pl.concat(tables) if tables else pl.DataFrame(schema=KEYS)
