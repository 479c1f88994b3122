"""What a cascade passed on to its neural part, and which matches its cheap part dropped."""

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import count_on_grid, figures_by_group
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredSet


def passed_on(pairs: ScoredSet, band: tuple[float, float], groupings: list[Grouping]) -> pl.DataFrame:
    """Return a row for each group, with the pairs passed on to the neural matcher and the matches lost.

    A pair is passed on if its score lies within the band. A match is lost if the cheap matcher put it below the band.
    """
    table = figures_by_group(count_on_grid(pairs, np.array(band), groupings), _at_the_edges)
    return table.with_columns(share_passed_on=pl.col("passed_on") / pl.col("pairs"))


def _at_the_edges(counts: np.ndarray) -> pl.DataFrame:
    (tp, fp, tn, fn), at_upper_edge = counts.astype(np.int64).transpose(1, 2, 0)
    passed = tp + fp - at_upper_edge[:2].sum(axis=0)
    return pl.DataFrame({"pairs": tp + fp + tn + fn, "passed_on": passed, "matches": tp + fn, "matches_lost": fn})
