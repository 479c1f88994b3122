"""`rayem gate`."""

from rayem.errors import InputError, suggestion
from rayem.evaluation.gate import Decision, Limits, decide
from rayem.pipeline.run import Run
from rayem.schema import SCENARIOS


def gate_run(run: Run, limits: Limits) -> Decision:
    """Without a named matcher every one must pass, those that failed to train included."""
    if limits.min_f1 is None and limits.min_f1_low is None and limits.max_disparity is None:
        raise InputError("The gate has no limit to hold. Give --min-f1, --min-f1-low or --max-disparity.")
    if limits.scenario is not None and limits.scenario not in SCENARIOS:
        raise InputError(f"There is no scenario {limits.scenario!r}. {suggestion(limits.scenario, SCENARIOS)}")
    results = run.results
    known = list(
        dict.fromkeys([*(trial["params"]["matcher"] for trial in run.manifest["trials"]), *results["matcher"]])
    )
    if limits.matcher is not None and limits.matcher not in known:
        raise InputError(
            f"{run.folder}: the run has no matcher {limits.matcher!r}. {suggestion(limits.matcher, known)}"
        )
    return decide(
        results, run.fairness, [limits.matcher] if limits.matcher else known, limits, run.digest.options.min_support
    )
