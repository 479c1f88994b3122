"""`rayem train`: one matcher, with thresholds from validation. No test pair is scored."""

from typing import Any

from rayem.commands.build import need_out
from rayem.errors import InputError, RunError
from rayem.evaluation.evaluator import Evaluator
from rayem.matchers.applying import StoredModel
from rayem.pipeline.config import Config
from rayem.pipeline.experiment.plan import candidates
from rayem.pipeline.experiment.runner import Fitter, checked_source, fitting
from rayem.pipeline.experiment.scored_sets import population_of
from rayem.pipeline.outputs import owning
from rayem.reporting.terminal import Terminal
from rayem.storage import Location, check_output, fingerprint, finished, write_manifest


def train_model(config: Config, terminal: Terminal) -> StoredModel:
    """Of several seeds, training ratios or settings, the best on validation is kept."""
    if len({spec.name for spec in config.matchers}) != 1:
        raise InputError("`rayem train` stores one matcher. Name it with --matcher, or compare several in a sweep.")
    found, out = candidates(config), need_out(config, terminal)
    source, found = checked_source(found, config, terminal)
    settings = config.model_dump(mode="json", include={"matchers", "seeds", "folds", "columns", "build"})
    identity = {"key": fingerprint(source.about["key"], settings, [each.identity for each in found])}
    check_output(out, "model", identity)
    if finished(out, "model"):
        return StoredModel(out)
    with owning(out, "model", identity, terminal):
        with fitting(source, found, out / "work", out, config, terminal) as fitter:
            params = fitter.settings | {"data": fitter.data}
            with fitter.tracker.parent(identity["key"], out, params) as parent:
                _train(fitter, out, identity, parent)
        (out / "work").remove()
    return StoredModel(out)


def _train(fitter: Fitter, out: Location, identity: dict[str, str], parent: Any) -> None:
    reader, trained, source = fitter.reader, fitter.train(), fitter.source
    wanted = [each for trial in trained for each in reader.scores(trial, tests=False)]
    errors = fitter.score(wanted)
    logs = [fitter.log_of(trial, errors.get(trial.name)) for trial in fitter.trials]
    options = fitter.config.audit.model_copy(update={"groups": (), "reference": None})
    evaluator = Evaluator(population_of(reader.benchmark.records(), [], options, source.origin), options)
    entries = {trial.name: reader.entry(trial) for trial in trained if trial.name not in errors}
    if not entries:
        fitter.tracker.log_trials(parent, logs, evaluator.findings.tables(), {})
        raise RunError(f"{logs[0].name} failed: {logs[0].error}")
    (best,) = evaluator.select(list(entries.values()))
    trial, tuned = next(trial for trial in trained if trial.name == best.trial), evaluator.tuned(best)
    fitter.terminal.note(*evaluator.findings.notices)
    fitter.keep_thresholds(trial, tuned)
    fitter.tracker.log_trials(parent, logs, evaluator.findings.tables(), {trial.name: trial.model})
    (trial.model / "files").copy_folder_to(out / "files")
    write_manifest(out, "model", trial.state | identity)
