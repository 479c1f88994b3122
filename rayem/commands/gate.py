"""`rayem gate`: hold a run to limits, as a step of a release."""

from typing import Unpack

from rayem.commands.arguments import folder_of, invoke
from rayem.commands.keywords import GateKeywords, Path, shows
from rayem.errors import InputError, suggestion
from rayem.evaluation.gate import Decision, decide
from rayem.pipeline.config import ConfigSource
from rayem.pipeline.run import SUPERSEDED, Run
from rayem.schema import SCENARIOS


@shows(GateKeywords)
def gate(run: Path | Run, *, config: ConfigSource = None, **keywords: Unpack[GateKeywords]) -> Decision:
    """Hold a run to limits. The decision is true only if every limit is shown to be met.

    Without a named matcher every one must pass, those that failed to train included.
    """
    limits, run = invoke(config, keywords, GateKeywords, "gate").config.gate, Run.open(folder_of(run))
    if limits.min_f1 is None and limits.min_f1_low is None and limits.max_disparity is None:
        raise InputError("The gate has no limit to hold. Give --min-f1, --min-f1-low or --max-disparity.")
    if limits.scenario is not None and limits.scenario not in SCENARIOS:
        raise InputError(f"There is no scenario {limits.scenario!r}. {suggestion(limits.scenario, SCENARIOS)}")
    if (run.folder / SUPERSEDED).exists():
        stale = f"{run.folder}: the last command into this folder was refused or did not finish, so these are earlier"
        return Decision([], [f"{stale} results. Mend that command and run it again, or remove {SUPERSEDED}."])
    if doubts := run.manifest.get("doubts"):
        return Decision([], list(doubts))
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
