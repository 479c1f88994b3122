"""Comparisons in which identical groups come out alike.

The paper counts a pair across two groups in full for both, but only once overall. False matches cross groups more often
than true ones do, so every group then looks worse than the whole. Under the `single` lens such a pair therefore counts
one half for each of its records. Under a pairwise lens, pairs across groups are set against other pairs across groups,
and pairs within a group against other such pairs. Misses need no such care there, since only matches enter their rate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from rayem.evaluation.fairness.groups import View
from rayem.evaluation.uncertainty.intervals import ClassCounts, Moments

BALANCED = ("rate", "reference_rate", "disparity", "disparity_low", "disparity_high", "exceeds", "verdict")
"""The columns of `fairness` that have a twin `balanced_<column>`."""
_OF_MATCHES = ("TPRP", "FNRP")


@dataclass(frozen=True, eq=False)
class Peers:
    """Some of a view's groups, and the pairs that are like theirs."""

    counts: ClassCounts
    places: np.ndarray
    """The groups' places in the view."""
    shares: sparse.csr_array
    alike: np.ndarray
    """Whether each class is like the groups' own, which are among those."""
    reference: np.ndarray | None
    """Each class's share in the reference, if that is a named group."""

    @cached_property
    def inside(self) -> Moments:
        return self.counts.moments(self.shares, self.alike)

    @cached_property
    def outside(self) -> Moments:
        return self.counts.outside(self.inside, self.shares, self.alike)

    @cached_property
    def against_reference(self) -> Moments:
        return self.inside if self.reference is None else self.counts.moments(self.shares, self.reference)


def peers_by_rate(view: View, counts: ClassCounts, rates: set[str]) -> dict[str, list[Peers]]:
    """Divide the view's groups, for each rate, into those that are compared with the same pairs."""
    named = None
    if view.reference != "overall":
        is_named = (view.keys["group"] == view.reference) & view.keys["other_group"].is_null()
        is_halved = is_named.sum() == 1 and view.keys["lens"][0] == "single"
        named = view.shares @ is_named.to_numpy().astype(float) if is_halved else view.in_reference * 1.0
    everyone = [Peers(counts, np.arange(view.keys.height), view.shares, np.ones(len(counts.classes)), named)]
    is_across = (view.keys["group"] != view.keys["other_group"]).fill_null(False).to_numpy()
    if not is_across.any():
        return dict.fromkeys(rates, everyone)
    kinds = []
    for places, reference in ((np.flatnonzero(~is_across), named), (np.flatnonzero(is_across), None)):
        shares = view.shares[:, places]
        kinds.append(Peers(counts, places, shares, (shares.sum(axis=1) > 0) * 1.0, reference))
    return {rate: everyone if rate in _OF_MATCHES else kinds for rate in rates}


def balanced(fairness: pl.DataFrame) -> pl.DataFrame:
    """Return the table with the balanced figures in place of the paper's, wherever those overstate a disparity."""
    is_lower = pl.col("balanced_disparity").fill_null(0) < pl.col("disparity") - 1e-9
    is_overstated = is_lower & pl.col("balanced_verdict").is_not_null()
    twins = {name: pl.col(f"balanced_{name}") for name in BALANCED}
    # The paper's figure is too high here, so what bounds it also bounds the balanced one.
    twins["disparity_high"] = pl.min_horizontal("disparity_high", "balanced_disparity_high")
    twins["verdict"] = pl.when(verdict="fair").then("verdict").otherwise("balanced_verdict")
    return fairness.with_columns(
        pl.when(is_overstated).then(twin).otherwise(name).alias(name) for name, twin in twins.items()
    )
