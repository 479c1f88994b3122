"""Accuracy and fairness over many thresholds.

The overall curve is counted in bins whose edges are the matches' scores. Groups are counted on a grid of thresholds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.evaluation.counts import add_up, along_grid, grid_counts, score_bins
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.measures import RATES, disparity, exceeds, f1
from rayem.evaluation.options import AuditOptions
from rayem.schema import CELLS, GROUP_KEYS

MAX_EDGES = 20_000
"""With up to this many distinct scores among the matches, the best F1 and the average precision are exact."""


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` of the values, at evenly spaced positions, the first and the last included."""
    return values if len(values) <= count else values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def _sketch(batch: ScoredPairs) -> tuple[np.ndarray, float, float]:
    """Return the batch's distinct match scores, at most `MAX_EDGES` of them, and its lowest and highest score."""
    finite = np.isfinite(batch.score)
    edges = evenly(np.unique(batch.score[batch.match & finite]), MAX_EDGES)
    return edges, batch.score.min(where=finite, initial=np.inf), batch.score.max(where=finite, initial=-np.inf)


def _binned(pairs: ScoredSet, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the confusion counts where the scores from each edge up are accepted, and the highest score below it."""
    _, matches, others, top = add_up(pairs.map(partial(score_bins, edges)))["bins"].sort("bin").to_numpy().T
    return along_grid(matches, others), top[:-1]


def counts_at(pairs: ScoredSet, threshold: float) -> np.ndarray:
    return np.asarray(_binned(pairs, np.nextafter([threshold], np.inf))[0][0])


@dataclass(frozen=True)
class Curve:
    """A precision-recall curve, with one point for each score that a match has, in rising order.

    A point's threshold lies midway between that score and the next lower score seen. `counts` holds TP, FP, TN and FN
    at each threshold.
    """

    thresholds: np.ndarray
    counts: np.ndarray
    span: tuple[float, float]
    """The lowest and the highest finite score of any pair."""

    @classmethod
    def of(cls, pairs: ScoredSet) -> "Curve":
        if (fixed := pairs.thresholds) is not None:
            return cls(fixed, _binned(pairs, np.nextafter(fixed, np.inf))[0], (fixed[0], fixed[-1]))
        edges = np.zeros(0)
        lowest, highest = np.inf, -np.inf
        for more, low, high in pairs.map(_sketch):
            edges = np.union1d(edges, more)
            lowest, highest = min(lowest, low), max(highest, high)
        edges = evenly(edges, MAX_EDGES)
        counts, below = _binned(pairs, edges)
        midway = np.where(np.isfinite(below), below / 2 + edges / 2, edges)
        return cls(np.minimum(midway, np.nextafter(edges, -np.inf)), counts, (lowest, highest))

    @property
    def average_precision(self) -> float:
        """The sum over the points of precision times the recall gained there, Σ (Rₙ − Rₙ₋₁) Pₙ, not interpolated."""
        recall = RATES["TPRP"].of(self.counts)
        return float(np.nansum(-np.diff(recall, append=0) * RATES["PPVP"].of(self.counts)))

    @property
    def best_f1(self) -> float:
        return float(f1(self.counts).max(initial=0))

    def grid(self, options: AuditOptions) -> np.ndarray:
        """Return the user's thresholds, or else a hundred even steps.

        The steps run from 0 to 1, or from the lowest score to the highest where a score lies outside that range.
        """
        if options.thresholds:
            return np.unique(options.thresholds)
        low, high = (0, 1) if self.span[0] >= 0 and self.span[1] <= 1 else self.span
        return np.unique(low + (high - low) * np.arange(100) / 100)


def accuracy_table(counts: np.ndarray) -> pl.DataFrame:
    """Return a row for each row of confusion counts: those counts, precision, recall and F1."""
    figures = {"precision": RATES["PPVP"].of(counts), "recall": RATES["TPRP"].of(counts), "f1": f1(counts)}
    return pl.DataFrame(counts.round().astype(np.int64), CELLS, orient="row").with_columns(**figures).fill_nan(None)


def curve_table(thresholds: np.ndarray, counts: np.ndarray) -> pl.DataFrame:
    return accuracy_table(counts).insert_column(0, pl.Series("threshold", thresholds))


class GridCounts:
    """The confusion counts of one grouping's classes of pairs, at each threshold of a grid."""

    def __init__(self, grouping: Grouping, table: pl.DataFrame, grid: np.ndarray) -> None:
        self.grouping = grouping
        self.grid = grid
        self.classes, place = np.unique(table["class"].to_numpy(), return_inverse=True)
        places = (place, table["bin"].to_numpy())
        shape = (len(self.classes), len(grid) + 1)
        self._bins = [sparse.csr_array((table[name].to_numpy(), places), shape=shape) for name in ("matches", "others")]

    def of(self, members: sparse.sparray) -> np.ndarray:
        """Return each group's counts, shaped (groups, thresholds, 4). `members` is a matrix of classes by groups."""
        return along_grid(*((members.T @ bins).toarray() for bins in self._bins))

    def among(self, chosen: np.ndarray) -> np.ndarray:
        """Return the counts summed over the classes that `chosen` marks, shaped (thresholds, 4)."""
        return self.of(sparse.csr_array(chosen[:, None].astype(float)))[0]

    @property
    def sizes(self) -> np.ndarray:
        """The number of pairs in each class."""
        return np.add(*(bins.sum(axis=1) for bins in self._bins))

    @property
    def total(self) -> np.ndarray:
        return self.among(np.ones(len(self.classes)))

    def in_parts(self, members: sparse.csr_array) -> Iterator[np.ndarray]:
        """Yield the result of `of` in batches of groups, because a pairwise lens can have a great many."""
        columns = members.tocsc()
        return (self.of(columns[:, start : start + 2000]) for start in range(0, members.shape[1], 2000))


def count_on_grid(pairs: ScoredSet, grid: np.ndarray, groupings: list[Grouping]) -> list[GridCounts]:
    """Count the pairs for all the groupings, in one pass."""
    tally = add_up(pairs.map(partial(grid_counts, grid, groupings)))
    return [GridCounts(grouping, tally["grid", number], grid) for number, grouping in enumerate(groupings)]


def figures_by_group(counted: list[GridCounts], figures: Callable[[np.ndarray], pl.DataFrame]) -> pl.DataFrame:
    """Return a row for each group of each grouping's first lens. The row of all pairs has no `attribute`.

    `figures` turns counts shaped (groups, thresholds, 4) into a table with a row for each group.
    """
    tables = []
    for counts in counted:
        view = counts.grouping.view(counts.grouping.lenses[0], counts.classes)
        tables.append(view.keys.select(GROUP_KEYS).hstack(pl.concat(map(figures, counts.in_parts(view.members)))))
    return pl.concat(tables).with_columns(pl.col("attribute").replace("", None))


def unfair_counts(counts: GridCounts, options: AuditOptions) -> Iterator[pl.DataFrame]:
    """Count, for each lens, measure and threshold, the groups whose disparity is above the limit.

    This is the fairness paper's rule, which goes by the point estimate alone.
    """
    total = counts.total
    for lens in counts.grouping.lenses:
        view = counts.grouping.view(lens, counts.classes).without_rare(counts.sizes, options.min_support)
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
    """Return the fairness paper's threshold sensitivity, √Σ (uᵢ₊₁ − uᵢ)², where threshold i has uᵢ unfair groups.

    >>> pl.DataFrame({"unfair": [0, 3, 3, 7]}).select(sensitivity(pl.col("unfair"))).item()
    5.0
    """
    return unfair_groups.diff().pow(2).sum().sqrt()
