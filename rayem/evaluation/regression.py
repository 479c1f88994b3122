"""Whether a matcher is worse than a baseline on the same pairs, by the paired intervals of `comparisons`."""

from collections.abc import Iterator
from typing import Any, Literal

import polars as pl

from rayem.evaluation.headline import changes
from rayem.evaluation.uncertainty.group_comparisons import widened

FALSE_ALARMS = 0.05
"""The chance, at most, that any group fails the gate where none has fallen by more than the limit."""
MISSING = "evidence is missing"
"""It starts each reason for which the gate fails although nothing is shown to be wrong."""
Judged = Iterator[tuple[Literal["met", "missed", "unjudged"], str]]
"""Sentences about a gate's limits, each with the list of the `Decision` that it belongs in."""


def _in_words(row: dict[str, Any]) -> str:
    change, low, high = (round(row[name], 4) + 0.0 for name in ("difference", "difference_low", "difference_high"))
    return f"changes by {change:+.4f} (95% interval {low:+.4f} to {high:+.4f})"


def judge_regression(
    comparisons: pl.DataFrame, result: dict[str, Any], baseline: str, limit: float, allow_uncertain: bool, grouped: bool
) -> Judged:
    """F1 must be shown to fall by at most the limit. A group fails only if it is shown to fall by more.

    Among many small groups, some always look worse by chance, and none could be shown to be safe.
    """
    floor = -limit - 1e-9
    rows = comparisons
    if rows.height:
        rows = rows.filter(**{key: result[key] for key in ("scenario", "test_ratio", "policy")})
        rows = changes(rows, result["matcher"], baseline)
    if not rows.height:
        yield "missed", f"the run has no comparison with {baseline} on this test."
        return
    overall = rows.filter(pl.col("attribute").is_null()).row(0, named=True)
    about = f"against {baseline}, F1 {_in_words(overall)}"
    unseen = 1 - overall["share_seen"]
    if overall["difference_high"] < floor:
        yield "missed", f"{about}, so it is shown to be worse by more than {limit:g}."
    elif overall["difference"] < floor:
        yield "missed", f"{about}, a fall of more than {limit:g}."
    elif overall["difference_low"] < floor and not allow_uncertain:
        silent = f" No label speaks for {unseen:.1%} of the pairs on which the two differ." if unseen else ""
        yield "missed", f"{MISSING}: {about}, so it may have fallen by more than {limit:g}.{silent}"
    else:
        yield "met", f"{about}, within a fall of {limit:g}."
    groups = rows.drop_nulls("attribute")
    if not groups.height:
        if grouped:
            yield "missed", "this run does not compare its groups. Run its command again with this release."
        return
    ceiling = widened(
        pl.col("difference"), pl.col("difference_high"), FALSE_ALARMS / max(groups["difference"].count(), 1)
    )
    groups = groups.with_columns(fell=(ceiling < floor).fill_null(False)).sort("difference", nulls_last=True)
    for row in groups.iter_rows(named=True):
        name = f"{row['measure']} of {row['attribute']} {row['group']!r}"
        if row["fell"]:
            yield "missed", f"{name} {_in_words(row)}, a fall of more than {limit:g}."
        elif row["difference"] is None:
            yield "unjudged", f"{name} is not defined for both matchers."
        elif row["difference_low"] < floor:
            yield "unjudged", f"{name} {_in_words(row)}. Its {row['support']:,} pairs are too few to judge."
    if not groups["fell"].any():
        yield "met", f"no group's precision or recall is shown to fall by more than {limit:g}."
