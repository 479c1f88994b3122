"""`rayem train`: one matcher, with thresholds from validation. No test pair is scored."""

from typing import Any, Unpack

from rayem.benchmarks.stored import Benchmark
from rayem.commands.arguments import invoke
from rayem.commands.keywords import Tables, TrainKeywords, shows
from rayem.errors import InputError, RunError
from rayem.evaluation.options import AuditOptions
from rayem.experiments.experiment import Experiment
from rayem.experiments.plan import Plan
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import WORK
from rayem.matchers.base import Matcher
from rayem.matchers.paid.notices import unreadable
from rayem.matchers.stored import StoredModel
from rayem.scoring.engine import summed_cost
from rayem.storage import MANIFEST, Location, check_output, finished, write_manifest


@shows(TrainKeywords)
def train(
    data: Tables | Benchmark,
    matcher: str | type[Matcher] | None = None,
    *,
    config: ConfigSource = None,
    **keywords: Unpack[TrainKeywords],
) -> StoredModel:
    """Train one matcher, and store it in `out` with a threshold chosen on validation.

    Of several seeds, training ratios or settings, the best on validation is kept. Raises `RunError` if all fail.
    """
    invocation = invoke(config, keywords, TrainKeywords, data=data, matchers=matcher)
    if len({spec.name for spec in invocation.config.matchers}) != 1:
        raise InputError("`rayem train` stores one matcher. Name it with --matcher, or compare several in a sweep.")
    out = invocation.out
    plan = Plan.of(invocation, out / WORK)
    identity = {"key": plan.model_key}
    check_output(out, "model", identity)
    if not finished(out, "model"):
        with invocation.owning(out, "model", identity):
            experiment = Experiment.start(plan, out)
            with experiment.tracker.parent(identity["key"], out, experiment.params) as parent:
                _train(experiment, out, identity, parent)
            (out / WORK).remove()
        invocation.terminal.say(experiment.tracker.how_to_open(out))
    return StoredModel(out, type(plan.matchers[0].matcher))


def _train(experiment: Experiment, out: Location, identity: dict[str, str], parent: Any) -> None:
    scores, logs = experiment.run(with_tests=False)
    evaluator = experiment.plan.design.evaluator([], AuditOptions())
    if not scores:
        experiment.tracker.log_trials(parent, logs, evaluator.findings.tables(), {})
        raise RunError(f"{logs[0].name} failed: {logs[0].error}")
    (best,) = evaluator.select([each.for_evaluation(evaluator.options, with_tests=False) for each in scores])
    chosen = next(each for each in scores if each.trial.name == best.trial)
    chosen.save_thresholds(evaluator, best)
    trial = chosen.trial
    experiment.plan.source.notices.add(*unreadable(trial.name, summed_cost(chosen.jobs(with_tests=False))))
    models = {trial.name: StoredModel(trial.model, trial.matcher_class)}
    experiment.tracker.log_trials(parent, logs, evaluator.findings.tables(), models)
    trial.model.copy_folder_to(out, but=MANIFEST)
    write_manifest(out, "model", trial.state | identity)
