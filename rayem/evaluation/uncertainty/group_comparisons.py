"""How two matchers differ in each group's precision and recall, on the same pairs. The method is in `comparisons`."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from rayem.evaluation.counts import Tally, add_up
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Population
from rayem.evaluation.measures import ACCURACY, Rate, quotient
from rayem.evaluation.uncertainty.comparisons import Decisions, difference
from rayem.evaluation.uncertainty.intervals import GROUPS, Z_95, Interval, estimate
from rayem.schema import GROUP_KEYS
from rayem.work import in_process

MEASURES = ("precision", "recall")


def widened(difference: pl.Expr, limit: pl.Expr, chance: float) -> pl.Expr:
    """Move one limit of a 95% interval out to where the truth lies beyond it only with this chance."""
    return difference + (limit - difference) * float(ndtri(1 - min(chance, 0.025))) / Z_95


def _joint_cells(sets: list[tuple[list, float]], groupings: list[Grouping], number: int) -> Tally:
    """Of one batch: for each two matchers, the squared weights by class and by the cell that each puts a pair in."""
    batches = [loaders[number]() for loaders, _ in sets]
    said = np.stack([batch.score > threshold for batch, (_, threshold) in zip(batches, sets, strict=True)])
    pairs = batches[0]
    rows = np.flatnonzero(pairs.match | said.any(axis=0))
    cells = np.where(pairs.match[rows], 3 - 3 * said[:, rows], 2 - said[:, rows])
    weight = np.ones(len(rows)) if pairs.weight is None else pairs.weight[rows] ** 2
    classes = [grouping.classes(pairs.left[rows], pairs.right[rows]) for grouping in groupings]
    return {
        (a, b, at): pl.DataFrame({"class": own, "bin": 4 * cells[a] + cells[b], "weight": weight})
        .group_by("class", "bin")
        .sum()
        for a, b in combinations(range(len(sets)), 2)
        for at, own in enumerate(classes)
    }


class _Rival:
    """One matcher's rate in each group of a grouping."""

    def __init__(self, decisions: Decisions, at: int, grouping: Grouping, rate: Rate, by_unit: bool) -> None:
        self.counts = counts = decisions.by_group[at]
        self.view = view = grouping.view("single", counts.classes)
        moments = counts.moments(view.members, view.in_reference)
        rates = estimate(rate, moments)
        low, high = rates.bounds()
        self.interval = rates.rate[GROUPS], low[GROUPS], high[GROUPS]
        self.support = (rates.size if moments.weighted else moments.counts @ rate.bottom)[GROUPS]
        self.residual = rate.top - np.nan_to_num(self.interval[0])[:, None] * rate.bottom
        self.by_unit = counts.residuals(view.members, rate) if by_unit else None
        own = np.einsum("ga,gab,gb->g", self.residual, moments.own[GROUPS], self.residual)
        self.spread = own if self.by_unit is None else self.by_unit.power(2).sum(axis=0)

    def correlation(self, other: "_Rival", joint: pl.DataFrame | None) -> np.ndarray:
        if joint is None:
            assert self.by_unit is not None
            shared = self.by_unit.multiply(other.by_unit).sum(axis=0)
        else:
            places = np.searchsorted(self.counts.classes, joint["class"].to_numpy()), joint["bin"].to_numpy()
            by_class = sparse.csr_array((joint["weight"].to_numpy(), places), (len(self.counts.classes), 16))
            cells = (self.view.members.T @ by_class).toarray().reshape(-1, 4, 4)
            shared = np.einsum("ga,gab,gb->g", self.residual, cells, other.residual)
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
    low, high = (
        np.where(gap > margin, np.maximum(low, gap - margin), low),
        np.where(gap < -margin, np.minimum(high, gap + margin), high),
    )
    return gap, low, high


def _rows(rivals: list[Decisions], population: Population) -> Iterator[pl.DataFrame]:
    groupings, joint = population.groupings, {}
    if population.units is None:
        pairs, sets = rivals[0].pairs, [(each.pairs.loaders, each.threshold) for each in rivals]
        batches = range(len(pairs.loaders))
        joint = add_up(
            (pairs.mapper or in_process)(partial(_joint_cells, sets, groupings), batches, "Comparing groups")
        )
    for at, grouping in {each.attribute: (at, each) for at, each in reversed(list(enumerate(groupings)))}.values():
        for measure in MEASURES:
            own = [_Rival(each, at, grouping, ACCURACY[measure], not joint) for each in rivals]
            for a, b in combinations(range(len(rivals)), 2):
                gap, low, high = difference(
                    own[a].interval, own[b].interval, own[a].correlation(own[b], joint.get((a, b, at)))
                )
                if measure == "recall" and not joint:
                    gap, low, high = _sharpened(gap, low, high, own[a], own[b])
                figures = {"difference": gap, "difference_low": low, "difference_high": high}
                figures["support"] = np.nan_to_num(np.minimum(own[a].support, own[b].support)).round().astype(np.int64)
                names = {"matcher": rivals[a].matcher, "other_matcher": rivals[b].matcher, "measure": measure}
                yield own[a].view.keys.select(GROUP_KEYS).hstack(pl.DataFrame(names | figures, nan_to_null=True))


def compare_groups(rivals: list[Decisions], population: Population) -> pl.DataFrame:
    """A row for each two matchers, group and measure. The rivals share a policy.

    `differ` holds the chance of any false claim about two matchers to 5%, by Bonferroni's method.
    """
    if len(rivals) < 2 or not population.groupings:
        return pl.DataFrame()
    table = pl.concat(_rows(rivals, population))
    chance = 0.025 / max(table.height / len(list(combinations(rivals, 2))), 1)
    low, high = (widened(pl.col("difference"), pl.col(f"difference_{end}"), chance) for end in ("low", "high"))
    return table.with_columns(differ=((low > 1e-9) | (high < -1e-9)).fill_null(False))
