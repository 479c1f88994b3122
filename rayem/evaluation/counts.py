"""Reduce batches of scores to counts that add up across batches."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import polars.selectors as cs

from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredPairs
from rayem.schema import CELLS

Tally = dict[Hashable, pl.DataFrame]
"""Named tables of counts.

In each table `class`, `unit` and `bin` are keys, `top` is a maximum, and the other columns are sums.
"""

CELL_PAIRS = list(combinations_with_replacement(range(4), 2))
SQUARED = " squared"
"""It ends the names of the sums of squared weights, which differ from the counts where pairs have weights."""
INVERSES = [f"{side} {what}" for what in ("rows", "inverse weights") for side in ("accepted", "rejected")]
"""The sums that give the harmonic mean of the weights, among the accepted pairs and among the rejected ones."""
UNSEEN = ("unseen decisions", "unseen misses")
_KEYS = cs.by_name("class", "unit", "bin", require_all=False)
_TOP = cs.by_name("top", require_all=False)


def add_up(tallies: Iterable[Tally]) -> Tally:
    """Merge the tallies of many batches into one.

    Tables are merged whenever the new rows outnumber the merged ones, so time and memory both stay linear.
    """
    parts: dict[Hashable, list[pl.DataFrame]] = {}
    for tally in tallies:
        for name, table in tally.items():
            tables = parts.setdefault(name, [])
            tables.append(table)
            if sum(each.height for each in tables[1:]) > max(tables[0].height, 100_000):
                tables[:] = [_merged(tables)]
    return {name: _merged(tables) for name, tables in parts.items()}


def _merged(tables: list[pl.DataFrame]) -> pl.DataFrame:
    if len(tables) == 1:
        return tables[0]
    return pl.concat(tables).group_by(_KEYS).agg((~_KEYS & ~_TOP).sum(), _TOP.max()).select(tables[0].columns)


def score_bins(edges: np.ndarray, batch: ScoredPairs) -> Tally:
    """Count the matches and non-matches, and find the highest score, in each bin from one edge up to the next.

    Bin 0 holds the scores below the first edge. The column `others` counts the non-matches.
    """
    place = np.searchsorted(edges, batch.score, side="right")
    size = len(edges) + 1
    top = np.full(size, -np.inf)
    np.maximum.at(top, place, batch.score)
    non_matches, matches = np.bincount(2 * place + batch.match, batch.weight, 2 * size).reshape(size, 2).T.astype(float)
    return {"bins": pl.DataFrame({"bin": np.arange(size), "matches": matches, "others": non_matches, "top": top})}


def grid_counts(grid: np.ndarray, groupings: list[Grouping], batch: ScoredPairs) -> Tally:
    """Count the matches and non-matches of each grouping's classes by bin.

    A pair's bin is the number of the grid's sorted thresholds that its score is above.
    """
    bins = np.searchsorted(grid, batch.score, side="left")
    table = pl.DataFrame({"bin": bins, "matches": batch.match, "others": ~batch.match})
    if batch.weight is not None:
        table = table.with_columns(pl.col("matches", "others") * pl.Series(batch.weight))
    return {
        ("grid", number): table.with_columns(pl.Series("class", grouping.classes(batch.left, batch.right)))
        .group_by("class", "bin")
        .agg(pl.all().sum().cast(pl.Float64))
        for number, grouping in enumerate(groupings)
    }


def cell_of(match: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """Return each pair's place in `CELLS`: 0 for a true positive, and so on."""
    return np.where(match, 3 - 3 * accepted, 2 - accepted)


def along_grid(matches: np.ndarray, non_matches: np.ndarray) -> np.ndarray:
    """Turn counts by bin, on the last axis, into TP, FP, TN and FN at each threshold."""
    fn = np.cumsum(matches, axis=-1)
    tn = np.cumsum(non_matches, axis=-1)
    return np.stack([fn[..., -1:] - fn, tn[..., -1:] - tn, tn, fn], axis=-1)[..., :-1, :]


@dataclass(frozen=True)
class CutCounter:
    """Counts a batch's TP, FP, TN and FN exactly at chosen thresholds, with the sums that confidence intervals need.

    `units` gives each record's resampling unit: its entity, or the record itself. Without it, pairs count as
    independent. A *dyad* is two units with the pairs between them. See `intervals` for the method.
    """

    thresholds: tuple[float, ...]
    groupings: list[Grouping]
    units: np.ndarray | None

    def __call__(self, batch: ScoredPairs) -> Tally:
        tally: Tally = {}
        classes = [grouping.classes(batch.left, batch.right) for grouping in self.groupings]
        low, high = (-1, -1) if self.units is None else batch.units(self.units)
        weight = np.int32(1) if batch.weight is None else batch.weight
        for threshold in self.thresholds:
            cell = cell_of(batch.match, batch.score > threshold)
            cells = {name: (cell == place) * weight for place, name in enumerate(CELLS)}
            rows = pl.DataFrame(cells).lazy().with_columns(low=low, high=high)
            for number, of_pair in enumerate(classes):
                tables = self._tables(rows.with_columns(pl.Series("class", of_pair)), batch.unseen)
                tally |= {(name, number, threshold): table for name, table in tables.items()}
        return tally

    def _tables(self, rows: pl.LazyFrame, unseen: bool) -> dict[str, pl.DataFrame]:
        sums = pl.col(CELLS).sum().cast(pl.Float64)
        accepted, rejected = pl.col("tp") + pl.col("fp"), pl.col("tn") + pl.col("fn")
        if unseen:
            both = accepted.sum().alias(UNSEEN[0]), pl.sum("fn").alias(UNSEEN[1])
            return {"unseen": rows.filter(pl.col("tn") == 0).group_by("class").agg(both).collect()}
        if self.units is None:
            squares = pl.col(CELLS).cast(pl.Float64).pow(2).sum().name.suffix(SQUARED)
            sides = [side.filter(side > 0) for side in (accepted, rejected)]
            inverses = [side.len().cast(pl.Float64) for side in sides] + [(1 / side).sum() for side in sides]
            named = dict(zip(INVERSES, inverses, strict=True))
            return {"cells": rows.group_by("class").agg(sums, squares, **named).collect()}
        dyads = rows.group_by("low", "high", "class").agg(pl.col(CELLS).sum()).collect().lazy()
        across = dyads.filter(pl.col("low") != pl.col("high"))
        ends = [dyads.select("class", *CELLS, unit="low"), across.select("class", *CELLS, unit="high")]
        products = [
            (pl.col(CELLS[a]).cast(pl.Float64) * pl.col(CELLS[b])).sum().alias(f"{a}{b}") for a, b in CELL_PAIRS
        ]
        return {
            "cells": dyads.group_by("class").agg(sums).collect(),
            "units": pl.concat(ends).group_by("unit", "class").agg(sums).collect(),
            "dyads": across.group_by("class").agg(products).collect(),
        }
