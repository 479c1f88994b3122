"""The F1 that each group loses when a matcher is denied one attribute."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import GridCounts
from rayem.evaluation.counts import add_up, grid_counts
from rayem.evaluation.inputs import Population, ScoredSet
from rayem.evaluation.measures import f1
from rayem.schema import GROUP_KEYS


def _f1_by_group(pairs: ScoredSet, threshold: float, population: Population) -> pl.DataFrame:
    grid, groupings = np.array([threshold]), [population.overall, *population.groupings]
    tally, tables = add_up(pairs.map(partial(grid_counts, grid, groupings))), []
    pairs.release()
    for number, grouping in enumerate(groupings):
        counts = GridCounts(grouping, tally["grid", number], grid)
        view = grouping.view(grouping.lenses[0], counts.classes)
        tables.append(view.keys.select(GROUP_KEYS).with_columns(f1=f1(counts.of(view.members)[:, 0])))
    return pl.concat(tables).with_columns(pl.col("f1").fill_nan(None), pl.col("attribute").replace("", None))


def ablation_table(
    whole: ScoredSet, blanked: dict[str, ScoredSet], threshold: float, population: Population
) -> pl.DataFrame:
    """Return each group's F1 on the whole records, its F1 with each attribute blanked, and the difference.

    The model and its threshold stay as they are; only the records change.
    """
    before = _f1_by_group(whole, threshold, population)
    tables = [
        before.with_columns(blanked=pl.lit(name), f1_blanked=_f1_by_group(pairs, threshold, population)["f1"])
        for name, pairs in blanked.items()
    ]
    return pl.concat(tables).with_columns(f1_lost=pl.col("f1") - pl.col("f1_blanked"))
