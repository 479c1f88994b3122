"""What a cascade passed on to its neural part, and which matches its cheap part dropped."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import GridCounts
from rayem.evaluation.counts import add_up, grid_counts
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredSet
from rayem.schema import GROUP_KEYS


def passed_on(pairs: ScoredSet, band: tuple[float, float], groupings: list[Grouping]) -> pl.DataFrame:
    """Return a row for each group, with the pairs passed on to the neural matcher and the matches lost.

    A pair is passed on if its score lies within the band. A match is lost if the cheap matcher put it below the band.
    """
    grid, tables = np.array(band), []
    tally = add_up(pairs.map(partial(grid_counts, grid, groupings)))
    for number, grouping in enumerate(groupings):
        counts = GridCounts(grouping, tally["grid", number], grid)
        view = grouping.view(grouping.lenses[0], counts.classes)
        low, high = np.concatenate(list(counts.in_parts(view.members))).astype(np.int64).transpose(1, 2, 0)
        figures = {"pairs": low.sum(axis=0), "passed_on": (low - high)[:2].sum(axis=0)}
        figures |= {"matches": low[0] + low[3], "matches_lost": low[3]}
        tables.append(view.keys.select(GROUP_KEYS).hstack(pl.DataFrame(figures)))
    share = pl.col("passed_on") / pl.col("pairs")
    return pl.concat(tables).with_columns(pl.col("attribute").replace("", None), share_passed_on=share)
