"""The records that one scenario may pair, and how many pairs each entity can give.

Two entities must not both pick the same non-match, and workers cannot ask each other. So every pair has one owner, by a
rule of arithmetic: of two records at places i < j, the first owns the pair if i + j is odd, else the second. The owner
is the pair's *anchor*, and the other record its *partner*. Where a pool joins two different sets of records, the record
on the anchor side owns the pair.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Side:
    """The records that may stand on one side of a pair, sorted by entity. A record's *place* is its index here.

    `rows` holds each record's row in the table of all records. Entities are numbered from 0 within the pool.
    """

    rows: np.ndarray
    entity: np.ndarray
    source: np.ndarray | None
    entities: int

    @cached_property
    def starts(self) -> np.ndarray:
        """The place of each entity's first record, and last the number of records."""
        return np.searchsorted(self.entity, np.arange(self.entities + 1))

    def places(self, entity: int) -> np.ndarray:
        return np.arange(self.starts[entity], self.starts[entity + 1])

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({"entity": self.entity, "source": self.source, "all": 0})


@dataclass(frozen=True)
class Pool:
    """The records that one scenario may pair: the anchors with each other, or with a second set of records."""

    name: str
    anchors: Side
    others: Side | None = None
    """The second set of records. It is None where the anchors pair with each other."""

    @property
    def partners(self) -> Side:
        return self.others or self.anchors

    def owns(self, anchor: np.ndarray, partner: np.ndarray) -> np.ndarray:
        """Tell whether each pair of places is allowed, and is the anchor's to take. The arguments broadcast."""
        owned = np.ones(np.broadcast_shapes(anchor.shape, partner.shape), bool)
        if self.others is None:
            owned = (((anchor + partner) & 1) == (anchor < partner)) & (anchor != partner)
        if self.anchors.source is not None and self.partners.source is not None:
            owned &= self.anchors.source[anchor] != self.partners.source[partner]
        return owned

    @cached_property
    def capacity(self) -> tuple[np.ndarray, np.ndarray]:
        """The exact numbers of matches and of non-matches that each entity owns."""
        matches = self._owned_within("entity")
        total = self._owned_within("all")
        if self.anchors.source is not None:
            matches = matches - self._owned_within("entity", "source")
            total = total - self._owned_within("source")
        return matches, total - matches

    def _owned_within(self, *keys: str) -> np.ndarray:
        """Count for each entity the pairs that its anchors own among records that agree with them on `keys`."""
        anchors = self.anchors.frame()
        if self.others is None:
            anchors = anchors.with_columns(odd=pl.int_range(pl.len()) % 2)
            earlier_same_parity = pl.int_range(pl.len()).over(*keys, "odd")
            later_same_parity = pl.len().over(*keys, "odd") - earlier_same_parity
            later = pl.len().over(keys) - pl.int_range(pl.len()).over(keys)
            owned = anchors.select(earlier_same_parity + later - later_same_parity).to_series()
        else:
            sizes = self.others.frame().group_by(keys).len()
            owned = anchors.join(sizes, on=keys, how="left", maintain_order="left")["len"].fill_null(0)
        return np.bincount(self.anchors.entity, owned.to_numpy(), self.anchors.entities).astype(np.int64)
