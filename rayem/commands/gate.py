"""`rayem gate`: hold a run to limits, as a step of a release."""

from typing import Unpack

from rayem.auditing.settling import sample_command
from rayem.commands.arguments import folder_of, invoke
from rayem.commands.keywords import AuditKeywords, CompareKeywords, GateKeywords, Path, SweepKeywords, shows
from rayem.errors import InputError, suggestion
from rayem.evaluation.gate import Decision, Limits, decide, decide_changes
from rayem.evaluation.regression import MISSING
from rayem.invocation.config import ConfigSource
from rayem.run import SUPERSEDED, Comparison, Run
from rayem.schema import ALL_SCENARIOS


@shows(GateKeywords)
def gate(run: Path | Run, *, config: ConfigSource = None, **keywords: Unpack[GateKeywords]) -> Decision:
    """Hold a run to limits. The decision is true only if every limit is shown to be met.

    Without a named matcher every one must pass, those that failed to train included, but for the baseline.
    """
    limits, run = (
        invoke(config, keywords, GateKeywords, SweepKeywords, AuditKeywords, CompareKeywords).config.gate,
        Run.open(folder_of(run)),
    )
    if (limits.baseline is None) != (limits.max_drop is None):
        raise InputError("--baseline and --max-drop go together: the matcher to compare with, and the fall to allow.")
    if not limits.holds_any:
        raise InputError("The gate has no limit to hold. Give one, such as --min-f1, --min-f1-low or --max-disparity.")
    if limits.scenario is not None and limits.scenario not in ALL_SCENARIOS:
        raise InputError(f"There is no scenario {limits.scenario!r}. {suggestion(limits.scenario, ALL_SCENARIOS)}")
    if (run.folder / SUPERSEDED).exists():
        stale = f"{run.folder}: the last command into this folder was refused or did not finish, so these are earlier"
        return Decision([], [f"{stale} results. Mend that command and run it again, or remove {SUPERSEDED}."])
    if doubts := run.manifest.get("doubts"):
        return Decision([], list(doubts))
    if isinstance(run, Comparison):
        return _gate_changes(run, limits)
    if limits.max_changed is not None:
        raise InputError(f"{run.folder}: --max-changed is for a run from `rayem compare`, and this is none.")
    results = run.results
    known = list(
        dict.fromkeys([*(trial["params"]["matcher"] for trial in run.manifest["trials"]), *results["matcher"]])
    )
    for name in (name for name in (limits.matcher, limits.baseline) if name is not None and name not in known):
        raise InputError(f"{run.folder}: the run has no matcher {name!r}. {suggestion(name, known)}")
    if not (judged := [name for name in ([limits.matcher] if limits.matcher else known) if name != limits.baseline]):
        raise InputError(
            f"{run.folder}: there is no matcher to set against the baseline {limits.baseline!r}. Name another."
        )
    decision = decide(run.table, judged, limits, run.digest.options)
    if any(MISSING in line for line in decision.missed):
        decision.missed.append(_how_to_settle(run, [*filter(None, [limits.baseline]), *judged]))
    return decision


def _gate_changes(run: Comparison, limits: Limits) -> Decision:
    others = limits.model_dump(exclude_defaults=True, exclude={"max_changed"})
    if others or limits.max_changed is None:
        raise InputError(
            f"{run.folder}: a comparison has no labels, so --{min(others).replace('_', '-')} cannot apply. It takes "
            "only --max-changed."
        )
    decision = decide_changes(run.table("changes"), limits.max_changed)
    if removed := run.manifest["records_removed"]:
        decision.unjudged.append(f"{removed:,} records are only in the old clustering, and do not count as changed.")
    if decision.missed:
        decision.missed.append(f"To learn which is right, fill in the sheet of: {run.manifest['sample_command']}")
    return decision


def _how_to_settle(run: Run, names: list[str]) -> str:
    command = sample_command(run.manifest.get("settle", {}), names, run.folder.parent / f"{run.folder.name}-sheet.xlsx")
    if command is None:
        return "To settle it, label more of the table, and run the command that made this run again."
    return f"To settle it, fill in the sheet of this command, and audit with that: {command}"
