"""Tell from the evidence which unreviewed records came after the labels were made.

A reviewed entity is complete only among the records that existed then. So a later record joins reviewed entities as
often as their own records do, while an earlier one joins them only by a mistake.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.special import bdtrc

_CHANCE = 0.001
"""Records are taken as later only if chance would give so many of their pairs less often than this."""


def later_records(
    entity: np.ndarray, suspects: Iterable[np.ndarray], likely: list[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """Return the first of the masks of `suspects` that is shown to be later, or else an empty one.

    `entity` is 0 for an unreviewed record. `likely` has the two sides of some likely matches, from each system.
    """
    for mask in suspects:
        if mask.any() and any(_join_too_often(entity, mask, *pairs) for pairs in likely):
            return mask
    return np.zeros(len(entity), bool)


def after_the_last(order: np.ndarray, reviewed: np.ndarray) -> np.ndarray:
    """Mark the records that follow the last reviewed one. `order` gives each a place, as in a file or by its id."""
    return np.asarray(order > order[reviewed].max(initial=0))


def _join_too_often(entity: np.ndarray, suspects: np.ndarray, left: np.ndarray, right: np.ndarray) -> bool:
    """A one-sided binomial test of the reviewed entities that are joined with a suspect, and with another record."""
    own, other = np.append(left, right), np.append(right, left)
    foreign = (entity[own] > 0) & (entity[own] != entity[other])
    with_suspects, with_others = (
        len(np.unique(entity[own][foreign & (suspects[other] == kind)])) for kind in (True, False)
    )
    return bool(with_suspects and bdtrc(with_suspects - 1, with_suspects + with_others, suspects.mean()) < _CHANCE)


def natural_order(ids: pl.Series) -> np.ndarray:
    """Return each id's place when they are sorted with `r2` before `r10`."""
    return (
        ids.to_frame("id").select(pl.struct(pl.col("id").str.len_bytes().alias("size"), "id").rank())[:, 0].to_numpy()
    )
