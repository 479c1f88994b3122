"""The sentences that say what to do about a run's findings."""

import math
import shlex
from collections.abc import Iterator

from rayem.reporting.answer.fairness import quoted
from rayem.reporting.answer.forecast import overall_losses
from rayem.reporting.answer.likely_causes import likely_causes
from rayem.reporting.digest import Digest
from rayem.schema import TABLE_CLUSTERS

_REMEDIES = {
    "blocking": "give each record more candidates, with `--neighbours` or a wider blocker of your own",
    "scoring": "label more entities for training, or try a stronger matcher",
    "clustering": "compare both methods, with `--clustering`",
}
_WORTH_MENDING = 0.02
"""A step that loses less than this share of the matches gets no advice."""


def next_steps(digest: Digest) -> Iterator[str]:
    best = digest.best
    yield from likely_causes(digest)
    yield from _for_groups(digest)
    if row := overall_losses(digest):
        step = max(_REMEDIES, key=lambda step: row[f"lost_to_{step}"] or 0)
        if row[f"lost_to_{step}"] > _WORTH_MENDING * row["matches"]:
            yield f"{step.capitalize()} loses the most matches, so to raise recall, {_REMEDIES[step]}."
    if digest.has_threshold and best["policy"] == "fixed" and not (best["threshold_given"] or best["among_searched"]):
        how = "label more entities" if digest.of_whole_table else "give other labelled pairs as `--valid`"
        yield f"To tune the threshold, {how}."
    if digest.is_audit:
        if floor := math.floor(100 * (best["f1_low"] or 0)):
            which = [f"--matcher={best['matcher']}"] if digest.top.height > 1 else []
            command = shlex.join(["rayem", "gate", digest.folder, *which, "--min-f1", f"{floor / 100:g}"])
            yield f"To hold later versions to this level, run `{command}` after each audit."
    elif best["scenario"] == TABLE_CLUSTERS:
        yield f"To merge a table's records this way, give `rayem resolve` this run's folder `models/{best['trial']}`."
    elif digest.of_whole_table:
        yield "Before you merge records, test the clusters too: run the sweep without `--scenarios`."
    else:
        yield "For a forecast of production, and a threshold to ship, sweep the records with `--whole-table`."


def _for_groups(digest: Digest) -> Iterator[str]:
    if not digest.fairness.height:
        yield "To learn for whom the matcher fails, name a column of groups with `--group`."
    elif unfair := digest.groups_that_are("unfair"):
        yield (
            f"Before you rely on this matcher for {quoted(unfair, 3)}, read its mistakes there in the report. Then "
            "have such pairs reviewed, or train on more of them."
        )
    elif uncertain := digest.groups_that_are("uncertain"):
        yield f"To settle whether it is fair, label more matches of {quoted(uncertain, 3)}."
