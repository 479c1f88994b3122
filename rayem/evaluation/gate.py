"""Hold a run's figures to limits, for a release gate. Evidence that is missing never passes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl
from pydantic import Field, PositiveInt

from rayem.evaluation.fairness.error_ratios import ERROR_OF, ERRORS
from rayem.evaluation.fairness.like_with_like import balanced
from rayem.evaluation.headline import advised_measures, headline
from rayem.evaluation.measures import exceeds
from rayem.evaluation.options import AuditOptions, Lens, Measures
from rayem.evaluation.regression import MISSING, Judged, judge_regression
from rayem.schema import KEYS, at_ratio
from rayem.settings import Settings


class Limits(Settings):
    matcher: str | None = None
    scenario: str | None = None
    test_ratio: float | None = None
    policy: Literal["fixed", "tuned", "fair"] | None = None
    min_f1: float | None = Field(None, ge=0, le=1)
    min_f1_low: float | None = Field(None, ge=0, le=1)
    min_precision: float | None = Field(None, ge=0, le=1)
    min_recall: float | None = Field(None, ge=0, le=1)
    min_bcubed_f1: float | None = Field(None, ge=0, le=1)
    min_exact_entities: float | None = Field(None, ge=0, le=1)
    min_blocking_recall: float | None = Field(None, ge=0, le=1)
    max_cluster_size: PositiveInt | None = None
    max_disparity: float | None = Field(None, ge=0, le=1)
    max_error_ratio: float | None = Field(None, ge=1, allow_inf_nan=False)
    max_changed: float | None = Field(None, ge=0, le=1)
    baseline: str | None = None
    max_drop: float | None = Field(None, ge=0, le=1)
    measures: Measures | None = None
    lens: Lens = "single"
    allow_uncertain: bool = False

    @property
    def judged_measures(self) -> tuple[str, ...]:
        return self.measures or ("TPRP", "PPVP")

    @property
    def judged_errors(self) -> list[str]:
        """The measures whose error ratios are judged. Recall stands for the misses, and so on."""
        return list(dict.fromkeys(ERROR_OF.get(measure, measure) for measure in self.measures or ERRORS))

    @property
    def holds_any(self) -> bool:
        return any(value is not None for name, value in self if name.startswith(("min_", "max_")))


_LEAST = {
    "f1": "F1",
    "f1_low": "F1's lower bound",
    "precision": "precision",
    "recall": "recall",
    "bcubed_f1": "B-cubed F1",
    "exact_entities": "the share of entities recovered exactly",
    "blocking_recall": "the share of matches among the candidates",
}
"""The columns of `results` that have a limit `min_<column>`, and their names in a sentence."""


@dataclass(frozen=True)
class Decision:
    met: list[str]
    missed: list[str]
    unjudged: list[str] = field(default_factory=list)
    """What does not fail the gate: unfair groups that no limit covers, and groups too small to show a fall."""

    @property
    def passed(self) -> bool:
        return bool(self.met) and not self.missed

    def __bool__(self) -> bool:
        return self.passed


def decide(
    table: Callable[[str], pl.DataFrame], matchers: list[str], limits: Limits, options: AuditOptions
) -> Decision:
    """`table` gives the run's tables by name."""
    decision = Decision([], [])
    rows = headline(table("results"), limits.scenario, limits.test_ratio, limits.policy)
    for matcher in matchers:
        row = rows.filter(matcher=matcher)
        if not row.height:
            asked = limits.model_dump(include={"scenario", "test_ratio", "policy"}, exclude_none=True)
            decision.missed.append(f"{matcher}: the run has no result" + (f" for {asked}." if asked else "."))
            continue
        result = row.row(0, named=True)
        where = (
            f"{matcher}, {result['scenario']}{at_ratio(result['scenario'], result['test_ratio'])}, {result['policy']}"
        )
        fairness = balanced(table("fairness").join(row, on=KEYS.names(), how="semi", nulls_equal=True))
        judged = [*_judge_accuracy(result, limits), *_judge_disparity(fairness, limits, options.min_support)]
        judged += _judge_error_ratios(fairness, limits, options)
        if limits.baseline is not None and limits.max_drop is not None:
            grouped = bool(table("fairness").height)
            judged += judge_regression(
                table("comparisons"), result, limits.baseline, limits.max_drop, limits.allow_uncertain, grouped
            )
        judged += _unfair_but_unjudged(fairness, limits, advised_measures(result, options)[0])
        for outcome, line in judged:
            getattr(decision, outcome).append(f"{where}: {line}")
    return decision


def decide_changes(changes: pl.DataFrame, limit: float) -> Decision:
    """Hold the share of all records that changed to the limit. A group above it is only named."""
    decision = Decision([], [])
    for row in changes.sort("share_changed", descending=True, maintain_order=True).to_dicts():
        is_above = exceeds(row["share_changed"], limit)
        found = (
            f"{row['records_changed']:,} of {row['records']:,} records changed, a share of {row['share_changed']:.4f}"
        )
        if row["attribute"] is None:
            lines = decision.missed if is_above else decision.met
            lines.append(f"{found}, {'above' if is_above else 'at most'} {limit:g}.")
        elif is_above:
            decision.unjudged.append(f"In {row['attribute']} {row['group']!r}, {found}. Groups are not judged.")
    return decision


def _at_worst(result: dict, column: str) -> float:
    """The figure if every unseen decision is false, and every unseen match is missed."""
    false, missed = result["unseen_decisions"] or 0, result["unseen_misses"] or 0
    tp, fp, fn = result["tp"], result["fp"], result["fn"]
    # The stored counts are rounded, so they only give the factor by which the figure falls.
    seen, unseen = {
        "precision": (tp + fp, false),
        "recall": (tp + fn, missed),
        "f1": (2 * tp + fp + fn, false + missed),
    }.get(column, (1, 0))
    return float(result[column] * seen / max(seen + unseen, 1e-12))


def _judge_accuracy(result: dict, limits: Limits) -> Judged:
    for column, name in _LEAST.items():
        least = getattr(limits, f"min_{column}")
        value = result[column]
        if least is None:
            continue
        if result["tp"] + result["fn"] == 0:
            yield "missed", f"the test has no matches, so {name} shows nothing."
        elif value is None:
            yield "missed", f"{name} was not measured on this test."
        elif value < least:
            yield "missed", f"{name} is {value:.4f}, below {least:g}."
        elif (worst := _at_worst(result, column)) < least and not limits.allow_uncertain:
            yield (
                "missed",
                (
                    f"{MISSING}: {name} is {value:.4f} where the labels can see, but they speak for only "
                    f"{result['share_seen']:.1%} of the decisions. It may be as low as {worst:.4f}, below {least:g}."
                ),
            )
        else:
            yield "met", f"{name} is {value:.4f}, at least {least:g}."
    if most := limits.max_cluster_size:
        largest = result["largest_cluster"]
        if largest is None:
            yield "missed", "this test has no clusters, so their size was not measured."
        elif largest > most:
            yield "missed", f"the largest cluster has {largest:,} records, above {most:,}."
        else:
            yield "met", f"the largest cluster has {largest:,} records, at most {most:,}."


def _named(row: dict) -> str:
    group = " and ".join(repr(name) for name in (row["group"], row["other_group"]) if name is not None)
    return f"{row['measure']} of {row['attribute']} {group}" + (f" on the {row['side']}" if row["side"] else "")


def _unfair_but_unjudged(fairness: pl.DataFrame, limits: Limits, advised: tuple[str, ...]) -> Judged:
    """Name each `unfair` verdict, on the advised measures or the gate's own, that no limit was held against."""
    unfair = fairness.filter(pl.col("measure").is_in([*advised, *limits.judged_measures]), verdict="unfair")
    for row in unfair.sort("disparity", descending=True, maintain_order=True).iter_rows(named=True):
        is_judged = row["lens"] == limits.lens and row["measure"] in limits.judged_measures
        if limits.max_disparity is None or not is_judged:
            yield (
                "unjudged",
                (
                    f"{_named(row)} is unfair, with a disparity of {row['disparity']:.3f}, and was not judged. "
                    f"To judge it, give --max-disparity with --lens {row['lens']} --measures {row['measure']}."
                ),
            )


def _judge_disparity(fairness: pl.DataFrame, limits: Limits, min_support: int) -> Judged:
    limit = limits.max_disparity
    if limit is None:
        return
    for measure in limits.judged_measures:
        rows = fairness.filter(lens=limits.lens, measure=measure).sort("disparity", descending=True, nulls_last=True)
        if not rows["disparity"].count():
            yield "missed", f"{measure} was not measured for any group on the {limits.lens} lens."
            continue
        faults = []
        for row in rows.to_dicts():
            if row["disparity"] is not None and exceeds(row["disparity"], limit):
                faults.append(f"{_named(row)} has a disparity of {row['disparity']:.3f}, above {limit:g}.")
            elif limits.allow_uncertain:
                continue
            elif row["disparity"] is None or row["support"] < min_support:
                faults.append(f"{_named(row)} rests on {row['support']} pairs, too few to show that it is fair.")
            elif exceeds(row["disparity_high"], limit):
                faults.append(
                    f"{_named(row)} may have a disparity of up to {row['disparity_high']:.3f}, above {limit:g}."
                )
        yield from (("missed", fault) for fault in faults)
        if not faults:
            yield "met", f"the worst {measure} disparity is {rows['disparity'][0]:.3f}, within {limit:g}."


def _judge_error_ratios(fairness: pl.DataFrame, limits: Limits, options: AuditOptions) -> Judged:
    limit = limits.max_error_ratio
    for row in fairness.filter(lens=options.first_lens, error_verdict="unfair").to_dicts():
        if limit is None or row["lens"] != limits.lens or row["measure"] not in limits.judged_errors:
            found = f"{_named(row)} has an error ratio of {row['error_ratio']:.2f}, and was not judged."
            how = f"--max-error-ratio with --lens {row['lens']} --measures {row['measure']}"
            yield "unjudged", f"{found} To judge it, give {how}."
    if limit is None:
        return
    for measure in limits.judged_errors:
        rows = fairness.filter(lens=limits.lens, measure=measure).sort("error_ratio", descending=True, nulls_last=True)
        if not rows["error_ratio_low"].count():
            yield "missed", f"{measure} has no error ratio for any group on the {limits.lens} lens."
            continue
        faults = [
            _error_ratio_fault(row, limit, limits.allow_uncertain, options.min_support) for row in rows.to_dicts()
        ]
        yield from (("missed", fault) for fault in faults if fault)
        if any(faults):
            continue
        if (worst := rows["error_ratio"][0]) is None:
            yield "met", f"no group has any {ERRORS[measure]}."
        else:
            yield "met", f"the worst {measure} error ratio is {worst:.2f}, within {limit:g}."


def _error_ratio_fault(row: dict, limit: float, allow_uncertain: bool, min_support: int) -> str | None:
    ratio = row["error_ratio"]
    if ratio is not None and exceeds(ratio, limit):
        span = f"95% interval {row['error_ratio_low']:.2f} to {row['error_ratio_high']:.2f}"
        return f"{_named(row)} has an error ratio of {ratio:.2f} ({span}), above {limit:g}."
    is_flawless = ratio is None and row["error_verdict"] == "fair"
    if allow_uncertain or is_flawless:
        return None
    needed = f" About {row['pairs_needed']:,} such pairs would settle it." if row["pairs_needed"] else ""
    if ratio is None or row["support"] < min_support:
        return f"{_named(row)} rests on {row['support']:,} pairs, too few to show its error ratio.{needed}"
    if exceeds(row["error_ratio_high"], limit):
        return f"{_named(row)} may have an error ratio of up to {row['error_ratio_high']:.2f}, above {limit:g}.{needed}"
    return None
