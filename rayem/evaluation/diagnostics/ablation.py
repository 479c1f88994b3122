"""The F1 that each group loses when a matcher is denied one attribute."""

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import accuracy_table, count_on_grid, figures_by_group
from rayem.evaluation.inputs import Population, ScoredSet


def _f1_by_group(pairs: ScoredSet, threshold: float, population: Population) -> pl.DataFrame:
    counted = count_on_grid(pairs, np.array([threshold]), [population.overall, *population.groupings])
    pairs.release()
    return figures_by_group(counted, lambda counts: accuracy_table(counts[:, 0]).select("f1"))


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
