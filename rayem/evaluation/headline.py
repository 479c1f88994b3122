"""The test that a run's answer is about, and the order of its matchers there."""

from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.measures import suited_measures
from rayem.evaluation.options import AuditOptions
from rayem.schema import CELLS, ENSEMBLE, RESULTS, conform


def headline(
    results: pl.DataFrame, scenario: str | None = None, test_ratio: float | None = None, policy: str | None = None
) -> pl.DataFrame:
    """The selected trials' rows: by default on the last scenario, at its largest ratio, and tuned if they were."""
    rows = conform(results, RESULTS).filter("selected")
    rows = rows.filter(pl.col("scenario").eq_missing(scenario or rows["scenario"].unique(maintain_order=True).last()))
    if test_ratio is None:
        rows = rows.filter(pl.col("test_ratio").eq_missing(pl.col("test_ratio").max()))
    else:
        # As in a sweep, asking for 100 finds a published 99.
        gap = (pl.col("test_ratio") - test_ratio).abs()
        rows = rows.filter(gap == gap.min(), gap <= 0.011 * test_ratio)
    return rows.filter(policy=policy or ("tuned" if "tuned" in rows["policy"] else "fixed"))


def ranked(results: pl.DataFrame) -> pl.DataFrame:
    """The headline rows, the best on validation first, or without validation the best on test. Ties keep their order.

    F1 on seen entities rewards memory, and cannot be set against F1 on unseen ones. So a matcher that was validated on
    `valid` comes after all that were validated on unseen entities. The ensemble comes last.
    """
    order = [pl.col("matcher") != ENSEMBLE, pl.col("validated_on").ne_missing("valid"), pl.coalesce("valid_f1", "f1")]
    return headline(results).sort(order, descending=True, nulls_last=True, maintain_order=True)


def advised_measures(result: dict[str, Any], options: AuditOptions) -> tuple[tuple[str, ...], str]:
    """The measures to read first for this row of `results`, and the reason."""
    return suited_measures(np.array([result[cell] for cell in CELLS]), options, result["sampled"] is not False)
