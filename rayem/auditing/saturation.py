"""Thresholds among Splink's surest pairs, where a probability can no longer say which are meant."""

import numpy as np
import polars as pl

from rayem.datasets.match_weights import SATURATED, as_probabilities, as_weights
from rayem.evaluation.accuracy.short_thresholds import shortest
from rayem.evaluation.options import AuditOptions
from rayem.notices import Notices

_STEPS = 100
_ON_THE_SCALE = ("threshold", "short_threshold", "score")


def with_saturated_steps(options: AuditOptions, scores: pl.Series) -> AuditOptions:
    """The options, with more thresholds for clusters to be tried at: even steps over the weights of these scores."""
    weights = as_weights(scores.filter(scores.is_between(SATURATED, 1, "none"))).to_numpy()
    if not len(weights):
        return options
    steps = as_probabilities(pl.Series(np.unique(np.linspace(weights.min(), weights.max(), _STEPS).round())))
    return options.model_copy(update={"thresholds": (*(options.thresholds or ()), *steps)})


def in_weights(tables: dict[str, pl.DataFrame], weighted: list[str], notices: Notices) -> dict[str, pl.DataFrame]:
    """Give the thresholds and scores of a `weighted` matcher as weights, if no probability can name its threshold."""
    saturated = tables["results"].filter(pl.col("matcher").is_in(weighted), pl.col("threshold") > SATURATED)
    names = saturated["matcher"].unique(maintain_order=True).to_list()
    if not names:
        return tables
    for name in names:
        notices.add(
            f"{name}: its best threshold lies where Splink's probabilities are all but 1. So its thresholds and scores "
            "are given as match weights, in which the probability 0.5 is 0."
        )
    return {name: _converted(table, names) for name, table in tables.items()}


def _converted(table: pl.DataFrame, matchers: list[str]) -> pl.DataFrame:
    if "matcher" not in table.columns:
        return table
    is_own = table.get_column("member", default=table["matcher"]).is_in(matchers)
    columns = [table[name] for name in _ON_THE_SCALE if name in table.columns]
    table = table.with_columns(as_weights(column).round(4).zip_with(is_own, column) for column in columns)
    if "short_threshold" not in table.columns:
        return table
    short = [_shortest_between(*row) for row in table["threshold", "short_threshold"].rows()]
    return table.with_columns(
        short_threshold=pl.Series(short, dtype=pl.Float64).zip_with(is_own, table["short_threshold"])
    )


def _shortest_between(first: float, second: float) -> float:
    """Two thresholds that give the same decisions share them with every number between."""
    return shortest(first, lambda other: min(first, second) <= other <= max(first, second))
