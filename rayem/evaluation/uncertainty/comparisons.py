"""Whether two matchers really differ in F1 on the same pairs.

The interval of a difference comes from the two F1 intervals by MOVER, as a disparity's does; see `intervals`. Their
correlation is that of the two matchers' residuals, summed by unit as for the variance of one. Where both
matchers' decisions are known beyond the labelled pairs, the interval is that of `differences`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr

from rayem.evaluation.counts import Tally, add_up, cell_of
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.measures import OVERLAP, f1, quotient
from rayem.evaluation.uncertainty.intervals import (
    OVERALL,
    Z_95,
    ClassCounts,
    Interval,
    Moments,
    accuracy_bounds,
    f1_bounds,
    mover_limits,
)
from rayem.work import in_process


@dataclass(frozen=True)
class Decisions:
    """One matcher's decisions on a test: its scores cut at a threshold, and their counts over all pairs."""

    matcher: str
    policy: str
    pairs: ScoredSet
    threshold: float
    moments: Moments
    by_group: list[ClassCounts]
    """The counts of each of the population's groupings."""


class DecidedPairs(NamedTuple):
    """One batch, with its rows that are a match or that some rival accepts. The others have no residual."""

    batch: ScoredPairs
    rows: np.ndarray
    cells: np.ndarray
    """For each rival and each of those rows, the pair's place in `CELLS`."""


def tally_jointly(rivals: list[Decisions], count: Callable[[DecidedPairs], Tally], title: str) -> Tally:
    """Count each batch with all the rivals' decisions side by side, and add up the tallies."""
    pairs = rivals[0].pairs
    cuts = [(each.pairs.loaders, each.threshold) for each in rivals]
    return add_up((pairs.mapper or in_process)(partial(_counted, count, cuts), range(len(pairs.loaders)), title))


def _counted(count: Callable[[DecidedPairs], Tally], cuts: list[tuple[list, float]], number: int) -> Tally:
    # One matcher's policies share its scores, which are loaded once.
    distinct = {id(loaders): loaders[number] for loaders, _ in cuts}
    loaded = {key: load() for key, load in distinct.items()}
    accepted = np.stack([loaded[id(loaders)].score > threshold for loaders, threshold in cuts])
    batch = next(iter(loaded.values()))
    rows = np.flatnonzero(batch.match | accepted.any(axis=0))
    return count(DecidedPairs(batch, rows, cell_of(batch.match[rows], accepted[:, rows])))


def _residual_products(by_cell: np.ndarray, units: np.ndarray | None, decided: DecidedPairs) -> Tally:
    """What a batch adds to the products of the rivals' residuals, beyond those of the units' sums.

    Without units, each pair adds its own. With them, the pairs between two units were counted at both ends, and so
    their products are taken away once.
    """
    pairs, rows, cells = decided
    residuals = np.take_along_axis(by_cell, cells, axis=1).T
    if pairs.weight is not None:
        residuals *= pairs.weight[rows, None]
    if units is None:
        products = residuals.T @ residuals
    else:
        low, high = (each[rows] for each in pairs.units(units))
        dyads = pl.DataFrame(residuals, orient="row").with_columns(low=low, high=high).filter(low != high)
        twice = dyads.group_by("low", "high").sum().drop("low", "high").to_numpy()
        products = -twice.T @ twice
    return {"products": pl.DataFrame(products).with_row_index("bin")}


def _correlations(rivals: list[Decisions], units: np.ndarray | None) -> np.ndarray:
    by_cell = OVERLAP.residuals(OVERLAP.of(np.array([each.moments.overall for each in rivals])))
    by_unit = [each.moments.by_unit @ own for each, own in zip(rivals, by_cell, strict=True)]
    covariance = np.inner(by_unit, by_unit)
    if not rivals[0].pairs.by_entity:
        tally = tally_jointly(rivals, partial(_residual_products, by_cell, units), "Comparing")
        covariance += tally["products"].sort("bin").drop("bin").to_numpy()
    spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
    # Rounded, so that two matchers that decide alike have a correlation of exactly 1, and no interval around 0.
    return np.clip(np.nan_to_num(quotient(covariance, np.outer(spread, spread))).round(12), -1, 1)


def difference(first: Interval, second: Interval, correlation: np.ndarray) -> Interval:
    """The first rate minus the second, with its limits. Each is the reference in turn, so order has no say."""
    forth, back = (mover_limits(x, y, correlation, "difference") for x, y in ((first, second), (second, first)))
    low, high = np.minimum(forth[0], back[1]), -np.minimum(forth[1], back[0])
    return first[0] - second[0], np.maximum(low, -1), np.minimum(high, 1)


def compare(rivals: list[Decisions], units: np.ndarray | None) -> dict[str, pl.DataFrame]:
    """For each policy, the difference in F1 of each two matchers.

    `differ` holds the chance of any false claim among a policy's rows to 5%, by Holm's (1979) method.
    """
    correlation = _correlations(rivals, units)
    tables = {}
    values = np.array([(f1(each.moments.overall), *f1_bounds(each.moments)) for each in rivals]).T
    for policy in dict.fromkeys(each.policy for each in rivals):
        twos = list(combinations([n for n, each in enumerate(rivals) if each.policy == policy], 2))
        if not twos:
            continue
        a, b = np.array(twos).T
        gap, low, high = difference(tuple(values[:, a]), tuple(values[:, b]), correlation[a, b])
        seen = np.ones(len(twos))
        for place, (new, old) in enumerate((rivals[first], rivals[second]) for first, second in twos):
            if differing := new.pairs.differences(new.threshold, old.pairs, old.threshold):
                lowest, highest = differing.limits(np.nan_to_num(accuracy_bounds(old.moments)["recall_low"][OVERALL]))
                low[place], high[place] = np.fmin(lowest, gap[place]), np.fmax(highest, gap[place])
                seen[place] = differing.share_seen
        chance = 2 * ndtr(-Z_95 * np.abs(gap) / np.maximum(np.where(gap > 0, gap - low, high - gap), 1e-12))
        order = np.argsort(chance)
        adjusted = np.empty(len(twos))
        adjusted[order] = np.maximum.accumulate(chance[order] * np.arange(len(twos), 0, -1))
        columns = {
            "matcher": [rivals[n].matcher for n in a],
            "other_matcher": [rivals[n].matcher for n in b],
            "f1_difference": gap,
            "difference_low": low,
            "difference_high": high,
            "differ": adjusted < 0.05,
            "measure": "f1",
            "difference": gap,
            "share_seen": seen,
        }
        tables[policy] = pl.DataFrame(columns, nan_to_null=True)
    return tables
