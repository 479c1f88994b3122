"""Intervals that allow for both entities of a pair.

Two pairs are taken as dependent when they share a unit (an entity, or a record). The variance that resampling units
would give has a closed form: the squared sums of each unit's pairs, less those of each two units' common pairs, which
were counted at both ends. It becomes an effective number of pairs, that a Wilson interval, and two such intervals
that of a disparity, by the MOVER method. docs/fairness.md gives the limits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri, stdtrit

from rayem.evaluation.counts import CELL_PAIRS, Tally
from rayem.evaluation.measures import OVERLAP, RATES, Rate, quotient
from rayem.schema import CELLS

Z_95 = float(ndtri(0.975))
_ROW_MARGIN = 1.5
"""Chosen on generated audits: at 1, intervals over a few dozen entities held the truth only 90% of the time."""


@dataclass(frozen=True)
class Moments:
    """For some groups, then the reference, then all pairs. Entry (a, b) of a 4 by 4 block counts the ways to take a
    pair from cell a and a pair from cell b that share a unit."""

    counts: np.ndarray
    own: np.ndarray
    with_reference: np.ndarray
    in_reference: np.ndarray
    """The counts of the pairs that are in the reference too."""
    by_unit: np.ndarray
    """The counts of each unit's pairs, over all groups."""


class ClassCounts:
    """One grouping's tables at one threshold, as matrices over its classes."""

    def __init__(self, cells: pl.DataFrame, units: pl.DataFrame | None, dyads: pl.DataFrame | None) -> None:
        cells = cells.sort("class")
        self.classes = cells["class"].to_numpy()
        self.counts = cells.select(CELLS).to_numpy().astype(np.float64)
        self._by_unit: list[sparse.csr_array] = []
        self._within = np.zeros((len(self.classes), 4, 4))
        if units is None or dyads is None:
            self._within[:, range(4), range(4)] = self.counts
            return
        place = np.searchsorted(self.classes, dyads["class"].to_numpy())
        for a, b in CELL_PAIRS:
            self._within[place, a, b] = self._within[place, b, a] = -dyads[f"{a}{b}"].to_numpy()
        unit, place = units["unit"].to_numpy(), np.searchsorted(self.classes, units["class"].to_numpy())
        for column in units.select(CELLS):
            some = (values := column.to_numpy()) > 0
            shape = (int(unit.max()) + 1, len(self.classes))
            self._by_unit.append(sparse.csr_array((values[some].astype(float), (unit[some], place[some])), shape=shape))

    @classmethod
    def of(cls, tally: Tally, grouping: int, threshold: float) -> "ClassCounts":
        units, dyads = (tally.get((name, grouping, threshold)) for name in ("units", "dyads"))
        return cls(tally["cells", grouping, threshold], units, dyads)

    def moments(self, members: sparse.csr_array, in_reference: np.ndarray) -> Moments:
        members = sparse.hstack([members, np.stack([in_reference, np.ones(len(in_reference))], axis=1)], format="csr")
        within = self._within.reshape(-1, 16)
        own = (members.T @ within).reshape(-1, 4, 4)
        with_reference = (members.T @ (within * in_reference[:, None])).reshape(-1, 4, 4)
        if self._by_unit:
            of_groups = [cell @ members for cell in self._by_unit]
            of_reference = np.stack([cell @ in_reference.astype(float) for cell in self._by_unit], axis=1)
            with_reference += np.stack([cell.T @ of_reference for cell in of_groups], axis=1)
            for a, b in CELL_PAIRS:
                own[:, a, b] += of_groups[a].multiply(of_groups[b]).sum(axis=0)
                own[:, b, a] = own[:, a, b]
        common = members.T @ (self.counts * in_reference[:, None])
        return Moments(members.T @ self.counts, own, with_reference, common, self._unit_totals)

    @cached_property
    def _unit_totals(self) -> np.ndarray:
        totals = np.stack([cell.sum(axis=1) for cell in self._by_unit], axis=1) if self._by_unit else np.zeros((0, 4))
        return totals[totals.any(axis=1)]

    def overall(self) -> Moments:
        return self.moments(sparse.csr_array((len(self.classes), 0)), np.ones(len(self.classes), bool))


@dataclass(frozen=True)
class Estimate:
    rate: np.ndarray
    size: np.ndarray
    """The number of independent pairs that would be as informative."""
    correlation: np.ndarray
    """With the reference's rate."""

    def bounds(self, z: float = Z_95) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's."""
        pull = quotient(np.array(z**2), self.size)
        centre, half = self.rate + pull / 2, np.sqrt(pull * self.rate * (1 - self.rate) + pull**2 / 4)
        return np.clip((centre - half) / (1 + pull), 0, self.rate), np.clip((centre + half) / (1 + pull), self.rate, 1)


def _freedom(by_unit: np.ndarray, rate: Rate, residual: np.ndarray) -> float:
    """Satterthwaite's degrees of freedom: few where a handful of units hold most of the errors."""
    squares = (by_unit[by_unit @ rate.bottom > 0] @ residual) ** 2
    unevenness = squares.var() / squares.mean() ** 2 if squares.any() else 0
    return float(len(squares) * 2 / max(unevenness, 2))


def estimate(rate: Rate, moments: Moments, *, cautious: bool = True) -> Estimate:
    """`cautious` widens a variance that rests on few units, as Student's t does."""
    value, size = rate.of(moments.counts), moments.counts @ rate.bottom
    residual = rate.top - value[:, None] * rate.bottom
    spread = np.maximum(np.einsum("ga,gab,gb->g", residual, moments.own, residual), 0)
    # How many pairs share a unit with the average pair, itself included. The design effect cannot be larger.
    company = np.minimum(quotient(np.einsum("a,gab,b->g", rate.bottom, moments.own, rate.bottom), size), size)
    measured = quotient(spread, (size - company) * value * (1 - value))
    # A small group's own errors say little about how they cluster, so all pairs' clustering is its floor. With no
    # error at all to judge by, pairs that share a unit are taken to stand or fall together.
    alike = np.clip(np.nan_to_num(quotient(measured[-1] - 1, company[-1] - 1), nan=1.0), 0, 1)
    freedom = np.fmax(_freedom(moments.by_unit, rate, residual[-1]) * quotient(size, size[-1]), 2)
    own = np.minimum(1 + (measured - 1) * ((stdtrit(freedom, 0.975) / Z_95) ** 2 if cautious else 1), company)
    effect = np.fmax(own, 1 + (company - 1) * alike)
    if rate.bottom[[0, 3]].any() and rate.bottom[[1, 2]].any():
        implied = quotient(_implied_spread(residual, moments), size * value * (1 - value))
        effect = np.where(np.isnan(measured), effect, np.minimum(np.fmax(np.maximum(own, 1), implied), size))
    return Estimate(value, size / effect, _correlation(residual, spread, moments, effect))


def _correlation(residual: np.ndarray, spread: np.ndarray, moments: Moments, effect: np.ndarray) -> np.ndarray:
    """With the reference. A few large units can make it look perfect, as if their luck were all the luck there is.

    So it is held low enough to leave a disparity at least the variance that independent rows would give it.
    """
    shared = np.einsum("ga,gab,b->g", residual, moments.with_reference, residual[-2])
    by_unit = quotient(shared, np.sqrt(spread * spread[-2]))
    alone = np.sum(moments.counts * residual**2, axis=1)
    by_row = quotient((moments.in_reference * residual) @ residual[-2], np.sqrt(alone * alone[-2]))
    most = 1 - (1 - by_row) * np.minimum(_ROW_MARGIN / np.sqrt(effect * effect[-2]), 1)
    return np.clip(np.nan_to_num(np.minimum(by_unit, most)), 0, 1)


def _implied_spread(residual: np.ndarray, moments: Moments) -> np.ndarray:
    """The floor of a rate over both labels, such as precision: what its true and false positive rates imply.

    Their denominators do not depend on the matcher, so they still show the risk in a group that luck has spared.
    """
    spread = np.zeros(len(residual))
    for part, above, below in ((RATES["TPRP"], 0, 3), (RATES["FPRP"], 1, 2)):
        own = estimate(part, moments, cautious=False)
        swing = (residual[:, above] - residual[:, below]) * (moments.counts @ part.bottom)
        spread += np.nan_to_num(swing**2 * quotient(own.rate * (1 - own.rate), own.size))
    return spread


def disparity_bounds(
    found: Estimate, higher_is_better: bool, kind: str, z: float = Z_95
) -> tuple[np.ndarray, np.ndarray]:
    """Of each group against the reference, cut off at 0 like the disparity itself."""
    (low, high), r = found.bounds(z), found.correlation
    rate, down, up = found.rate, found.rate - low, high - found.rate

    def least(along: np.ndarray, against: np.ndarray, *, group_first: bool) -> np.ndarray:
        """The lower limit of x − y or of x / y, where the group's rate moves `along` its interval.

        The reference's correlated part follows the group, and only the rest goes against it. With few errors, the two
        sides of an interval differ greatly in length, so it matters which each part takes.
        """
        sides = (rate, along**2), (rate[-2], (r * along[-2]) ** 2 + (1 - r**2) * against[-2] ** 2)
        (x, x_spread), (y, y_spread) = sides if group_first else sides[::-1]
        shared = r * along * along[-2]
        if kind == "difference":
            return np.asarray(x - y - np.sqrt(np.maximum(x_spread + y_spread - 2 * shared, 0)))
        # The ratio t at which the lower limit of x − t y reaches 0.
        square, middle, constant = y**2 - y_spread, x * y - shared, np.maximum(x**2 - x_spread, 0)
        return np.asarray(constant / np.maximum(middle + np.sqrt(np.maximum(middle**2 - square * constant, 0)), 1e-300))

    above, below = least(down, up, group_first=True), least(up, down, group_first=False)
    worse, better = (below, above) if higher_is_better else (above, below)
    if kind == "difference":
        return np.clip(worse, 0, 1), np.clip(-better, 0, 1)
    return 1 - 1 / np.maximum(worse, 1), np.clip(1 - better, 0, 1)


def f1_bounds(overall: Moments) -> tuple[float, float]:
    low, high = (float(2 * bound[-1] / (1 + bound[-1])) for bound in estimate(OVERLAP, overall).bounds())
    return low, high
