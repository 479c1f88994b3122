"""The tables that describe a matcher's scores on a test, whichever threshold is then chosen."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import (
    Curve,
    accuracy_table,
    count_on_grid,
    curve_table,
    evenly,
    figures_by_group,
    sensitivity,
    unfair_counts,
)
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredSet
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.versions import NOT_PROPOSED

_CURVE_POINTS = 200


def threshold_tables(
    pairs: ScoredSet, curve: Curve, groupings: list[Grouping], options: AuditOptions
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each table with its name. The first of the `groupings` is that of all pairs."""
    grid = curve.grid(options) if pairs.thresholds is None else pairs.thresholds
    # The first step, below every score, parts the pairs that blocking proposed from the rest.
    overall, *by_group = counted = count_on_grid(pairs, np.append(NOT_PROPOSED, grid), groupings)
    points = evenly(np.arange(len(curve.thresholds)), _CURVE_POINTS)
    at_quantiles = curve_table(curve.thresholds[points], curve.counts[points]).with_columns(on_grid=False)
    curves = curve_table(grid, overall.total[1:]).with_columns(on_grid=True).vstack(at_quantiles)
    if (more := pairs.along_thresholds) is not None:
        curves = curves.join(more, on="threshold")
    yield "curves", curves.sort("threshold")
    if by_group:
        steps = pl.concat(table.slice(1) for counts in by_group for table in unfair_counts(counts, options))
        yield "thresholds", steps
        by_measure = steps.group_by("attribute", "lens", "measure", maintain_order=True)
        yield "sensitivity", by_measure.agg(sensitivity=sensitivity(pl.col("unfair_groups")))
    if overall.total[0, 2:].any():
        yield "blocking", figures_by_group(counted, _blocking_recall)


def _blocking_recall(counts: np.ndarray) -> pl.DataFrame:
    """The share of each group's true matches that were put to the matcher at all."""
    matches = (counts[:, 0, 0] + counts[:, 0, 3]).round().astype(np.int64)
    return accuracy_table(counts[:, 0]).select(matches=matches, proposed="tp", blocking_recall="recall")
