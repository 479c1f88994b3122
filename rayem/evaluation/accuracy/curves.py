"""Figures over many thresholds: overall from bins at the matches' scores, and per group on a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.evaluation.counts import add_up, along_grid, score_bins
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.measures import RATES, disparity, exceeds, f1
from rayem.evaluation.options import AuditOptions
from rayem.schema import CELLS

MAX_EDGES = 20_000
"""With up to this many distinct scores among the matches, the best F1 and the average precision are exact."""


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of them, the first and the last included."""
    return values if len(values) <= count else values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def _sketch(batch: ScoredPairs) -> tuple[np.ndarray, float, float]:
    finite = np.isfinite(batch.score)
    edges = evenly(np.unique(batch.score[batch.match & finite]), MAX_EDGES)
    return edges, batch.score.min(where=finite, initial=np.inf), batch.score.max(where=finite, initial=-np.inf)


@dataclass(frozen=True)
class Curve:
    """One point for each score that a match has, rising. Its threshold lies midway down to the next score seen."""

    thresholds: np.ndarray
    counts: np.ndarray
    span: tuple[float, float]
    """The lowest and the highest score."""

    @classmethod
    def of(cls, pairs: ScoredSet) -> "Curve":
        edges, lowest, highest = np.zeros(0), np.inf, -np.inf
        for more, low, high in pairs.map(_sketch):
            edges, lowest, highest = np.union1d(edges, more), min(lowest, low), max(highest, high)
        edges = evenly(edges, MAX_EDGES)
        bins = add_up(pairs.map(partial(score_bins, edges)))["bins"].sort("bin")
        below = bins["top"].to_numpy()[:-1]
        thresholds = np.minimum(
            np.where(np.isfinite(below), below / 2 + edges / 2, edges), np.nextafter(edges, -np.inf)
        )
        return cls(thresholds, along_grid(bins["matches"].to_numpy(), bins["others"].to_numpy()), (lowest, highest))

    @property
    def average_precision(self) -> float:
        recall = RATES["TPRP"].of(self.counts)
        return float(np.sum(-np.diff(recall, append=0) * RATES["PPVP"].of(self.counts)))

    @property
    def best_f1(self) -> float:
        return float(f1(self.counts).max(initial=0))

    def grid(self, options: AuditOptions) -> np.ndarray:
        """The user's thresholds, or a hundred even steps: from 0 to 1, or over the scores where they leave that."""
        if options.thresholds:
            return np.unique(options.thresholds)
        low, high = (0, 1) if self.span[0] >= 0 and self.span[1] <= 1 else self.span
        return np.unique(low + (high - low) * np.arange(100) / 100)


def curve_table(thresholds: np.ndarray, counts: np.ndarray) -> pl.DataFrame:
    figures = {"precision": RATES["PPVP"].of(counts), "recall": RATES["TPRP"].of(counts), "f1": f1(counts)}
    cells = dict(zip(CELLS, counts.T.astype(np.int64), strict=True))
    return pl.DataFrame({"threshold": thresholds, **cells, **figures}, nan_to_null=True)


class GridCounts:
    """One grouping's classes, at each threshold of a grid."""

    def __init__(self, grouping: Grouping, table: pl.DataFrame, grid: np.ndarray) -> None:
        self.grouping, self.grid = grouping, grid
        self.classes, place = np.unique(table["class"].to_numpy(), return_inverse=True)
        places, shape = (place, table["bin"].to_numpy()), (len(self.classes), len(grid) + 1)
        self._bins = [sparse.csr_array((table[name].to_numpy(), places), shape=shape) for name in ("matches", "others")]

    def of(self, members: sparse.sparray) -> np.ndarray:
        """Groups by thresholds by cells, for a matrix of classes by groups."""
        matches, others = ((members.T @ bins).toarray() for bins in self._bins)
        return along_grid(matches, others)

    def among(self, chosen: np.ndarray) -> np.ndarray:
        """Thresholds by cells, over the classes marked."""
        return self.of(sparse.csr_array(chosen[:, None].astype(float)))[0]

    @property
    def total(self) -> np.ndarray:
        return self.among(np.ones(len(self.classes)))

    def in_parts(self, members: sparse.csr_array) -> Iterator[np.ndarray]:
        """`of`, for a few groups at a time: a pairwise lens can have a great many."""
        columns = members.tocsc()
        return (self.of(columns[:, start : start + 2000]) for start in range(0, members.shape[1], 2000))


def unfair_counts(counts: GridCounts, options: AuditOptions) -> Iterator[pl.DataFrame]:
    """Per lens, measure and threshold, the number of groups above the limit by the paper's rule."""
    total = counts.total
    for lens in counts.grouping.lenses:
        view = counts.grouping.view(lens, counts.classes)
        reference = counts.among(view.in_reference)
        unfair = {measure: np.zeros(len(counts.grid), np.int64) for measure in options.measures}
        for part in counts.in_parts(view.members):
            for measure in unfair:
                unfair[measure] += exceeds(disparity(measure, part, reference, options), options.limit).sum(axis=0)
        for measure, groups in unfair.items():
            overall = RATES[measure].of(total) if measure in RATES else np.full(len(total), np.nan)
            names = {"attribute": counts.grouping.attribute, "lens": lens, "measure": measure}
            figures = {"threshold": counts.grid, "unfair_groups": groups, "overall_rate": overall}
            yield pl.DataFrame(names | figures, nan_to_null=True)


def sensitivity(unfair_groups: pl.Expr) -> pl.Expr:
    """The paper's threshold sensitivity: the root of the summed squares of each step's change in unfair groups.

    >>> pl.DataFrame({"unfair": [0, 3, 3, 7]}).select(sensitivity(pl.col("unfair"))).item()
    5.0
    """
    return unfair_groups.diff().pow(2).sum().sqrt()
