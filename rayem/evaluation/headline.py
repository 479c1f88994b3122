"""The test that a run's answer is about, and the order of its matchers there."""

from typing import Any

import polars as pl

from rayem.evaluation.options import AuditOptions
from rayem.schema import ENSEMBLE


def headline(
    results: pl.DataFrame, scenario: str | None = None, test_ratio: float | None = None, policy: str | None = None
) -> pl.DataFrame:
    """The selected trials' rows: by default on the last scenario and at its largest ratio.

    The threshold is the one that the user gave, or else the tuned one if there is any.
    """
    rows = results.filter("selected")
    rows = rows.filter(pl.col("scenario").eq_missing(scenario or rows["scenario"].unique(maintain_order=True).last()))
    if test_ratio is None:
        rows = rows.filter(pl.col("test_ratio").eq_missing(pl.col("test_ratio").max()))
    else:
        # As in a sweep, asking for 100 finds a published 99.
        gap = (pl.col("test_ratio") - test_ratio).abs()
        rows = rows.filter(gap == gap.min(), gap <= 0.011 * test_ratio)
    is_tuned = "tuned" in rows["policy"] and not rows["threshold_given"].any()
    return rows.filter(policy=policy or ("tuned" if is_tuned else "fixed"))


def ranked(results: pl.DataFrame) -> pl.DataFrame:
    """The headline rows, the best on validation first, or without validation the best on test. Ties keep their order.

    F1 on seen entities rewards memory, and cannot be set against F1 on unseen ones. So a matcher that was validated on
    `valid` comes after all that were validated on unseen entities. Another tool's clusters and the ensemble come last.
    """
    validated_on = pl.col("validated_on")
    kinds = [pl.col("matcher") != ENSEMBLE, validated_on.is_not_null(), validated_on.ne_missing("valid")]
    order = [*kinds, pl.coalesce("valid_f1", "f1")]
    return headline(results).sort(order, descending=True, nulls_last=True, maintain_order=True)


def advised_measures(result: dict[str, Any], options: AuditOptions) -> tuple[tuple[str, ...], str]:
    """Return the measures that the fairness paper advises reading first for this row of `results`, and the reason.

    Candidates are not `sampled`: most non-matches are not among them, so matches are few whatever their counts say.
    """
    if result["sampled"] and result["tp"] + result["fn"] > result["fp"] + result["tn"]:
        advice = ("NPVP", "FPRP")
        reason = "matches outnumber non-matches"
    elif options.harm == "match":
        advice = ("PPVP", "FPRP")
        reason = "matches are few, and a match harms"
    else:
        advice = ("TPRP", "PPVP")
        reason = "matches are few"
    audited = tuple(measure for measure in advice if measure in options.measures)
    return (audited, reason) if audited else (options.measures, "these were asked for")


def changes(comparisons: pl.DataFrame, matcher: str, baseline: str) -> pl.DataFrame:
    """The rows of `comparisons` about these two, with each `difference` as the matcher minus the baseline."""
    forth = comparisons.filter(matcher=matcher, other_matcher=baseline)
    back = comparisons.filter(matcher=baseline, other_matcher=matcher).with_columns(
        difference=-pl.col("difference"),
        difference_low=-pl.col("difference_high"),
        difference_high=-pl.col("difference_low"),
    )
    return forth.vstack(back)
