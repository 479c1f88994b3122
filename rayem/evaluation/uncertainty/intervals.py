"""Confidence intervals that allow for pairs that share an entity. Every interval in rayem is made this way.

Two pairs are taken as dependent when they share a *unit*: an entity, or else a record.

1. A rate is p = Σ top / Σ bottom over the pairs. A pair's residual is e = top − p × bottom.
2. Its variance is the dyadic cluster-robust one (Fafchamps and Gubert, 2007; Aronow, Samii and Assenova, 2015):

       V = [ Σ over units (Σ e of the unit's pairs)² − Σ over two units (Σ e of their common pairs)² ] / (Σ bottom)²

   The second sum takes away what the first counted at both ends. Both add up across batches of pairs.
3. The design effect is D = V / (p (1 − p) / n), and the effective sample size is n / D (Kish, 1965).
4. The rate's interval is Wilson's (1927), at that effective size.
5. The interval of a difference or ratio of two rates combines their two intervals and their correlation, by the
   method of variance estimates recovery, MOVER (Zou and Donner, 2008).

6. Pairs that no label speaks for move each limit as far as they could (Manski, 1990).

docs/methods.md gives the limits.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri, stdtrit

from rayem.evaluation.counts import CELL_PAIRS, INVERSES, SQUARED, UNSEEN, Tally
from rayem.evaluation.measures import ACCURACY, OVERLAP, RATES, Rate, from_overlap, quotient
from rayem.schema import CELLS

Z_95 = float(ndtri(0.975))
GROUPS, REFERENCE, OVERALL = slice(-2), -2, -1
"""The places, in an array of `Moments` or `Estimate`, of the groups, of their reference, and of all pairs."""
_ROW_MARGIN = 1.5
"""A disparity keeps this many times the variance of independent rows. It was chosen by simulation."""
_ROUNDING = 1e-6
"""What is left where weighted counts cancel."""


@dataclass(frozen=True)
class Moments:
    """What the variances of rates need. The first axis runs over `GROUPS`, `REFERENCE` and `OVERALL`."""

    counts: np.ndarray
    """TP, FP, TN and FN."""
    own: np.ndarray
    """A 4 by 4 matrix each. Entry (a, b) counts the ways to take pairs from the cells a and b that share a unit."""
    with_reference: np.ndarray
    """The same, where the pair from cell b is one of the reference's."""
    in_reference: np.ndarray
    """The counts of the pairs that are in the reference too."""
    by_unit: np.ndarray
    """The counts of each unit's pairs, over all groups."""
    unseen: np.ndarray
    """How many more pairs each cell could hold, of those that no label speaks for."""
    usual_weight: np.ndarray | None = None
    """Where the pairs are a sample with weights: for each cell, the harmonic mean weight of pairs decided like its."""
    estimates: dict[tuple[Rate, bool], "Estimate"] = field(default_factory=dict, init=False, repr=False)
    """Those that were made so far. Many measures and intervals need the same few rates."""

    @property
    def weighted(self) -> bool:
        return self.usual_weight is not None

    @property
    def reference(self) -> np.ndarray:
        return self.counts[REFERENCE]

    @property
    def overall(self) -> np.ndarray:
        return self.counts[OVERALL]


class ClassCounts:
    """One grouping's tables at one threshold, as matrices over its classes."""

    def __init__(self, tables: Mapping[str, pl.DataFrame]) -> None:
        """`tables` are a `CutCounter`'s."""
        cells = tables["cells"]
        if "unseen" in tables:
            cells = cells.join(tables["unseen"], on="class", how="full", coalesce=True).fill_null(0)
        cells = cells.sort("class")
        self.classes = cells["class"].to_numpy()
        self.counts = cells.select(CELLS).to_numpy()
        self._unseen = np.zeros((cells.height, 4))
        if "unseen" in tables:
            self._unseen = cells.select(UNSEEN).to_numpy().repeat(2, axis=1)
        self._by_unit: list[sparse.csr_array] = []
        self._inverses: np.ndarray | None = None
        self._within = np.zeros((len(self.classes), 4, 4))
        if "units" not in tables:
            self._within[:, range(4), range(4)] = squares = cells.select(cell + SQUARED for cell in CELLS).to_numpy()
            if not np.allclose(squares, self.counts):
                self._inverses = cells.select(INVERSES).to_numpy()
            return
        dyads = tables["dyads"]
        place = np.searchsorted(self.classes, dyads["class"])
        for a, b in CELL_PAIRS:
            self._within[place, a, b] = self._within[place, b, a] = -dyads[f"{a}{b}"].to_numpy()
        self._by_unit = self._matrices(tables["units"])

    def _matrices(self, units: pl.DataFrame) -> list[sparse.csr_array]:
        """A matrix of units by classes for each of the four cells."""
        unit = units["unit"].to_numpy()
        place = np.searchsorted(self.classes, units["class"])
        shape = (unit.max(initial=0) + 1, len(self.classes))
        cells = units.select(CELLS).to_numpy().T
        return [sparse.csr_array((each[each > 0], (unit[each > 0], place[each > 0])), shape=shape) for each in cells]

    @classmethod
    def of(cls, tally: Tally, grouping: int, threshold: float) -> "ClassCounts":
        names = [name for name in ("cells", "units", "dyads", "unseen") if (name, grouping, threshold) in tally]
        return cls({name: tally[name, grouping, threshold] for name in names})

    def moments(self, members: sparse.csr_array, in_reference: np.ndarray) -> Moments:
        """A class may count for a group, or for the reference, by a share."""
        members = sparse.hstack([members, np.stack([in_reference, np.ones(len(in_reference))], axis=1)], format="csr")
        within = self._within.reshape(-1, 16)
        own = (members.power(2).T @ within).reshape(-1, 4, 4)
        with_reference = (members.T @ (within * in_reference[:, None])).reshape(-1, 4, 4)
        if self._by_unit:
            of_groups = [cell @ members for cell in self._by_unit]
            of_reference = np.stack([cell @ in_reference.astype(float) for cell in self._by_unit], axis=1)
            with_reference += np.stack([cell.T @ of_reference for cell in of_groups], axis=1)
            own += _products(of_groups)
        common = members.T @ (self.counts * in_reference[:, None])
        usual_weight = None
        if self._inverses is not None:
            rows, inverses = np.split(members.T @ self._inverses, 2, axis=1)
            usual_weight = quotient(rows, inverses).repeat(2, axis=1)
        unseen = members.T @ self._unseen
        return Moments(members.T @ self.counts, own, with_reference, common, self._unit_totals, unseen, usual_weight)

    def outside(self, inside: Moments, members: sparse.csr_array, in_reference: np.ndarray) -> Moments:
        """Turn these members' moments into those of the reference's other pairs, for each group."""

        def rest(whole: np.ndarray, of_groups: np.ndarray) -> np.ndarray:
            left = whole[REFERENCE] - of_groups[GROUPS]
            return np.concatenate([np.where(np.abs(left) < _ROUNDING, 0, left), whole[REFERENCE:]])

        shared = inside.with_reference + inside.with_reference.swapaxes(1, 2)
        usual_weight = inside.usual_weight
        if self._inverses is not None and usual_weight is not None:
            rows, inverses = np.split(in_reference @ self._inverses - members.T @ self._inverses, 2, axis=1)
            usual_weight = np.concatenate([quotient(rows, inverses).repeat(2, axis=1), usual_weight[REFERENCE:]])
        counts = rest(inside.counts, inside.counts)
        return replace(
            inside,
            counts=counts,
            own=rest(inside.own, shared - inside.own),
            with_reference=rest(inside.own, inside.with_reference),
            in_reference=counts,
            unseen=rest(inside.unseen, inside.unseen),
            usual_weight=usual_weight,
        )

    def residuals(self, members: sparse.csr_array, rate: Rate) -> sparse.csr_array:
        """A matrix of units by groups, with the sum of the residuals of each unit's pairs in each group."""
        residual = rate.residuals(np.nan_to_num(rate.of(members.T @ self.counts)))
        return sum((cell @ members) @ sparse.diags_array(residual[:, at]) for at, cell in enumerate(self._by_unit))

    def true_positives(self, members: sparse.csr_array) -> sparse.csr_array:
        """A matrix of units by groups, with each unit's true positives in each group."""
        return self._by_unit[0] @ members

    @cached_property
    def _unit_totals(self) -> np.ndarray:
        totals = np.stack([cell.sum(axis=1) for cell in self._by_unit], axis=1) if self._by_unit else np.zeros((0, 4))
        return totals[totals.any(axis=1)]

    def overall(self) -> Moments:
        return self.moments(sparse.csr_array((len(self.classes), 0)), np.ones(len(self.classes), bool))


def _products(cells: list[sparse.csr_array]) -> np.ndarray:
    """From each cell's matrix of units by groups, each group's 4 by 4 matrix of products, summed over the units."""
    products = np.zeros((cells[0].shape[1], 4, 4))
    for a, b in CELL_PAIRS:
        if cells[a].nnz and cells[b].nnz:
            both = cells[a].multiply(cells[b])
            products[:, a, b] = products[:, b, a] = np.bincount(both.indices, both.data, len(products))
    return products


@dataclass(frozen=True)
class Estimate:
    """One rate, for `GROUPS`, `REFERENCE` and `OVERALL`."""

    rate: np.ndarray
    size: np.ndarray
    """The effective sample size: the number of independent pairs that would be as informative."""
    correlation: np.ndarray
    """The correlation of each rate with the reference's."""

    room: np.ndarray
    """The shares of the way down to 0, and up to 1, by which the unseen pairs could move each rate."""

    def sampling_bounds(self, z: float = Z_95) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's interval: (p + z²/2n ± z √(p (1 − p) / n + z²/4n²)) / (1 + z²/n), for the effective size n."""
        pull = quotient(np.array(z**2), self.size)
        centre = self.rate + pull / 2
        half = np.sqrt(pull * self.rate * (1 - self.rate) + pull**2 / 4)
        return np.clip((centre - half) / (1 + pull), 0, self.rate), np.clip((centre + half) / (1 + pull), self.rate, 1)

    def bounds(self, z: float = Z_95) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.sampling_bounds(z)
        return low * (1 - self.room[0]), high + (1 - high) * self.room[1]


def z_for(chance: float) -> float:
    """Return the z of a limit that the truth lies beyond only with this chance. It is at least that of 95%."""
    return ndtri(1 - min(chance, 0.025))


def bilinear(first: np.ndarray, matrices: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return firstᵀ M second for each group's 4 by 4 matrix M. A single vector serves for all the groups."""
    return np.einsum("...a,...ab,...b->...", first, matrices, second)


def _freedom(by_unit: np.ndarray, rate: Rate, residual: np.ndarray) -> float:
    """Satterthwaite's (1946) degrees of freedom, 2 k mean(s)² / var(s) and at most k, for k units' squared residuals s.

    They are few where a handful of units hold most of the errors.
    """
    squares = (by_unit[by_unit @ rate.bottom > 0] @ residual) ** 2
    unevenness = squares.var() / squares.mean() ** 2 if squares.any() else 0
    return len(squares) * 2 / max(unevenness, 2)


def estimate(rate: Rate, moments: Moments, *, cautious: bool = True) -> Estimate:
    """The rate with its effective sample size, by steps 1 to 3.

    `cautious` multiplies the design effect's excess over 1 by (t / z)², for Student's t at the degrees of freedom.
    A group's design effect is at least 1 + (m − 1) ρ, for its cluster size m and all pairs' intraclass correlation ρ.
    """
    if (rate, cautious) not in moments.estimates:
        moments.estimates[rate, cautious] = _estimate(rate, moments, cautious)
    return moments.estimates[rate, cautious]


def _estimate(rate: Rate, moments: Moments, cautious: bool) -> Estimate:
    value = rate.of(moments.counts)
    size = moments.counts @ rate.bottom
    residual = rate.residuals(value)
    spread = np.maximum(bilinear(residual, moments.own, residual), 0)
    room = _room(rate, size, moments.unseen)
    if moments.weighted:
        correlation = _correlation(residual, spread, moments, np.ones(len(size)))
        return Estimate(value, size / _weighting_effect(rate, value, moments), correlation, room)
    # How many pairs share a unit with the average pair, itself included. The design effect cannot be larger.
    cluster_size = np.minimum(quotient(bilinear(rate.bottom, moments.own, rate.bottom), size), size)
    measured = quotient(spread, (size - cluster_size) * value * (1 - value))
    # A small group's own errors say little about how they cluster, so all pairs' clustering is its floor. With no
    # error at all to judge by, pairs that share a unit are taken to stand or fall together.
    intraclass = np.clip(np.nan_to_num(quotient(measured[OVERALL] - 1, cluster_size[OVERALL] - 1), nan=1.0), 0, 1)
    freedom = np.fmax(_freedom(moments.by_unit, rate, residual[OVERALL]) * quotient(size, size[OVERALL]), 2)
    own = np.minimum(1 + (measured - 1) * ((stdtrit(freedom, 0.975) / Z_95) ** 2 if cautious else 1), cluster_size)
    effect = np.fmax(own, 1 + (cluster_size - 1) * intraclass)
    if rate.bottom[[0, 3]].any() and rate.bottom[[1, 2]].any():
        implied = quotient(_implied_spread(residual, moments), size * value * (1 - value))
        effect = np.where(np.isnan(measured), effect, np.minimum(np.fmax(np.maximum(own, 1), implied), size))
    return Estimate(value, size / effect, _correlation(residual, spread, moments, effect), room)


def _room(rate: Rate, size: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Return the shares that the unseen pairs would have of the rate's denominator, as failures and as successes."""
    extremes = np.stack([unseen @ (rate.bottom - rate.top), unseen @ rate.top])
    return np.nan_to_num(quotient(extremes, extremes + size))


def _weighting_effect(rate: Rate, value: np.ndarray, moments: Moments) -> np.ndarray:
    """The design effect of a weighted sample, (1 − p) φ(successes) + p φ(failures), where φ = Σ w² / Σ w.

    One rare error with a large weight can move a rate far, and a sample that happens to lack it would look exact. So φ
    is at least its anticipated value (Isaki and Fuller, 1982). The chances are Neyman's for errors with a probability
    in proportion to 1 / w², and under that model φ is the harmonic mean of the weights.
    """
    assert moments.usual_weight is not None
    squares = np.diagonal(moments.own, axis1=1, axis2=2)

    def typical_weight(cells: np.ndarray) -> np.ndarray:
        anticipated = np.fmax.reduce(moments.usual_weight[:, cells > 0], axis=1)  # type: ignore[index]
        return np.asarray(np.fmax(quotient(squares @ cells, moments.counts @ cells), anticipated))

    of_successes, of_failures = typical_weight(rate.top), typical_weight(rate.bottom - rate.top)
    effect = (1 - value) * of_successes + value * of_failures
    return np.where(np.isnan(effect), np.fmax(of_successes, of_failures), effect)


def _correlation(residual: np.ndarray, spread: np.ndarray, moments: Moments, effect: np.ndarray) -> np.ndarray:
    """Each rate's correlation with the reference's. A few large units can make it look perfect by chance.

    So it is held low enough to leave a disparity at least the variance that independent rows would give it.
    """
    shared = bilinear(residual, moments.with_reference, residual[REFERENCE])
    by_unit = quotient(shared, np.sqrt(spread * spread[REFERENCE]))
    alone = np.sum(moments.counts * residual**2, axis=1)
    by_row = quotient((moments.in_reference * residual) @ residual[REFERENCE], np.sqrt(alone * alone[REFERENCE]))
    most = 1 - (1 - by_row) * np.minimum(_ROW_MARGIN / np.sqrt(effect * effect[REFERENCE]), 1)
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


Interval = tuple[np.ndarray, np.ndarray, np.ndarray]
"""An estimate, its lower limit and its upper limit."""


def mover_limits(own: Interval, reference: Interval, r: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The lower limits of own − reference and of reference − own; or, by `ratio`, of the two quotients.

    MOVER gives x − y the lower limit x − y − √(a² + b² − 2 r a b), where a is the distance from x down to its lower
    limit, b that from y up to its upper one, and r their correlation. With few errors, an interval's two sides differ
    greatly in length. So the share r of the reference's error is measured on the side to which `own` moves, and
    only the rest on the opposite side.
    """
    down, up = ((own[0] - own[end], reference[0] - reference[end]) for end in (1, 2))

    def lower_limit(along: tuple, against: tuple, *, own_first: bool) -> np.ndarray:
        sides = (own[0], along[0] ** 2), (reference[0], (r * along[1]) ** 2 + (1 - r**2) * against[1] ** 2)
        (x, x_spread), (y, y_spread) = sides if own_first else sides[::-1]
        shared = r * along[0] * along[1]
        if kind == "difference":
            return x - y - np.sqrt(np.maximum(x_spread + y_spread - 2 * shared, 0))
        # The ratio t at which the lower limit of x − t y reaches 0.
        square = y**2 - y_spread
        middle = x * y - shared
        constant = np.maximum(x**2 - x_spread, 0)
        return constant / np.maximum(middle + np.sqrt(np.maximum(middle**2 - square * constant, 0)), 1e-300)

    return lower_limit(down, up, own_first=True), lower_limit(up, down, own_first=False)


def disparity_bounds(
    rates: Estimate, higher_is_better: bool, kind: str, z: float = Z_95
) -> tuple[np.ndarray, np.ndarray]:
    """The interval of each group's disparity against the reference, cut off at 0 like the disparity itself."""
    low, high = rates.bounds(z)
    reference = rates.rate[REFERENCE], low[REFERENCE], high[REFERENCE]
    above, below = mover_limits((rates.rate, low, high), reference, rates.correlation, kind)
    worse, better = (below, above) if higher_is_better else (above, below)
    if kind == "difference":
        return np.clip(worse, 0, 1), np.clip(-better, 0, 1)
    return 1 - 1 / np.maximum(worse, 1), np.clip(1 - better, 0, 1)


def accuracy_bounds(moments: Moments) -> dict[str, np.ndarray]:
    """The limits of precision, recall and F1, under names such as `f1_low`.

    F1 is 2 J / (1 + J) of the plain rate J = TP / (TP + FP + FN), so J's interval gives F1's.
    """
    bounds = {}
    for name, rate in ACCURACY.items():
        ends = estimate(rate, moments).bounds()
        bounds[f"{name}_low"], bounds[f"{name}_high"] = map(from_overlap, ends) if name == "f1" else ends
    return bounds


def f1_bounds(overall: Moments) -> tuple[float, float]:
    low, high = from_overlap(np.array(estimate(OVERLAP, overall).bounds())[:, OVERALL])
    return low, high
