"""How two matchers differ in each group's precision and recall, on the same pairs. The method is in `comparisons`."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from math import comb

import numpy as np
import polars as pl
from scipy import sparse

from rayem.evaluation.counts import Tally
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Population
from rayem.evaluation.measures import ACCURACY, Rate, quotient
from rayem.evaluation.uncertainty.comparisons import DecidedPairs, Decisions, difference, tally_jointly
from rayem.evaluation.uncertainty.intervals import GROUPS, Z_95, Interval, bilinear, estimate, z_for
from rayem.schema import GROUP_KEYS

MEASURES = ("precision", "recall")


def widened(difference: pl.Expr, limit: pl.Expr, chance: float) -> pl.Expr:
    """Move one limit of a 95% interval out to where the truth lies beyond it only with this chance."""
    return difference + (limit - difference) * z_for(chance) / Z_95


def _joint_cells(groupings: list[Grouping], decided: DecidedPairs) -> Tally:
    """Of one batch: for each two matchers, the squared weights by class and by the cell that each puts a pair in."""
    pairs, rows, cells = decided
    weight = np.ones(len(rows)) if pairs.weight is None else pairs.weight[rows] ** 2
    classes = [grouping.classes(pairs.left[rows], pairs.right[rows]) for grouping in groupings]
    return {
        (a, b, at): pl.DataFrame({"class": own, "bin": 4 * cells[a] + cells[b], "weight": weight})
        .group_by("class", "bin")
        .sum()
        for a, b in combinations(range(len(cells)), 2)
        for at, own in enumerate(classes)
    }


class _Rival:
    """One matcher's rate in each group of a grouping."""

    def __init__(self, decisions: Decisions, at: int, grouping: Grouping, rate: Rate, by_unit: bool) -> None:
        self.counts = counts = decisions.by_group[at]
        self.view = view = grouping.view("single", counts.classes)
        moments = counts.moments(view.members, view.in_reference)
        rates = estimate(rate, moments)
        low, high = rates.sampling_bounds()
        self.interval = rates.rate[GROUPS], low[GROUPS], high[GROUPS]
        self.support = (rates.size if moments.weighted else moments.counts @ rate.bottom)[GROUPS]
        self.residual = rate.residuals(np.nan_to_num(self.interval[0]))
        self.by_unit = counts.residuals(view.members, rate) if by_unit else None
        own = bilinear(self.residual, moments.own[GROUPS], self.residual)
        self.spread = own if self.by_unit is None else self.by_unit.power(2).sum(axis=0)

    def correlation(self, other: "_Rival", joint: pl.DataFrame | None) -> np.ndarray:
        if joint is None:
            assert self.by_unit is not None
            shared = self.by_unit.multiply(other.by_unit).sum(axis=0)
        else:
            places = np.searchsorted(self.counts.classes, joint["class"].to_numpy()), joint["bin"].to_numpy()
            by_class = sparse.csr_array((joint["weight"].to_numpy(), places), (len(self.counts.classes), 16))
            cells = (self.view.members.T @ by_class).toarray().reshape(-1, 4, 4)
            shared = bilinear(self.residual, cells, other.residual)
        # Two matchers that are right on every pair of a group agree on every pair.
        same = (self.spread + other.spread < 1e-12) & (self.interval[0] == other.interval[0])
        return np.clip(np.nan_to_num(quotient(shared, np.sqrt(self.spread * other.spread))) + same, -1, 1)


def _sharpened(gap: np.ndarray, low: np.ndarray, high: np.ndarray, first: _Rival, second: _Rival) -> Interval:
    """A difference in recall, with a closer limit on the side of 0 where a paired test shows that it is not 0.

    MOVER starts from each matcher's own interval, which is wide where a few large entities hold most matches. But if
    two matchers are equally good, each unit's difference d in matches found is as likely to have either sign. Then
    Σ d / √Σ d² has tails no heavier than a normal's, however uneven the units are (Efron, 1969).
    """
    by_unit = first.counts.true_positives(first.view.members) - second.counts.true_positives(second.view.members)
    margin = Z_95 * quotient(np.sqrt(by_unit.power(2).sum(axis=0)), first.support)
    low = np.where(gap > margin, np.maximum(low, gap - margin), low)
    high = np.where(gap < -margin, np.minimum(high, gap + margin), high)
    return gap, low, high


def _rows(rivals: list[Decisions], population: Population) -> Iterator[pl.DataFrame]:
    groupings = population.groupings
    joint = {}
    if population.units is None:
        joint = tally_jointly(rivals, partial(_joint_cells, groupings), "Comparing groups")
    for at, grouping in {each.attribute: (at, each) for at, each in reversed(list(enumerate(groupings)))}.values():
        for measure in MEASURES:
            rates = [_Rival(each, at, grouping, ACCURACY[measure], not joint) for each in rivals]
            for (a, first), (b, second) in combinations(enumerate(rates), 2):
                correlation = first.correlation(second, joint.get((a, b, at)))
                gap, low, high = difference(first.interval, second.interval, correlation)
                if measure == "recall" and not joint:
                    gap, low, high = _sharpened(gap, low, high, first, second)
                columns = {
                    "matcher": rivals[a].matcher,
                    "other_matcher": rivals[b].matcher,
                    "measure": measure,
                    "difference": gap,
                    "difference_low": low,
                    "difference_high": high,
                    "support": np.nan_to_num(np.minimum(first.support, second.support)).round().astype(np.int64),
                }
                yield first.view.keys.select(GROUP_KEYS).hstack(pl.DataFrame(columns, nan_to_null=True))


def compare_groups(rivals: list[Decisions], population: Population) -> pl.DataFrame:
    """A row for each two matchers, group and measure. The rivals share a policy.

    `differ` holds the chance of any false claim about two matchers to 5%, by Bonferroni's method.
    """
    if len(rivals) < 2 or not population.groupings:
        return pl.DataFrame()
    table = pl.concat(_rows(rivals, population))
    chance = 0.025 / max(table.height / comb(len(rivals), 2), 1)
    low, high = (widened(pl.col("difference"), pl.col(f"difference_{end}"), chance) for end in ("low", "high"))
    return table.with_columns(differ=((low > 1e-9) | (high < -1e-9)).fill_null(False))
