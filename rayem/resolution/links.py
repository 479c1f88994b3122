"""A table's candidate pairs and their scores."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from rayem.storage.shards import Shards


@dataclass(frozen=True, eq=False)
class LinkArrays:
    """Links in memory, for the steps that read them all together. The four arrays of pairs are equally long."""

    records: int
    """The number of records in the table, with or without candidates."""
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    """Finite scores, on any scale, higher for a likelier match."""
    similarity: np.ndarray
    """The cosine of the two records' TF-IDF vectors, or NaN where it is not known."""
    sources: np.ndarray | None
    """Each record's source as an integer, or None for a single table."""
    sizes: np.ndarray | None = None
    """How many equal records each one stands for, where those are collapsed."""

    @property
    def are_probabilities(self) -> bool:
        return bool(np.all((self.score >= 0) & (self.score <= 1)))

    @property
    def floor(self) -> float:
        """The lowest score: 0 for probabilities, and otherwise that of the worst link."""
        return 0.0 if self.are_probabilities else float(self.score.min())


class Links(Shards):
    """Each unordered pair of records once, sorted by the rows `left` and `right`, with their `similarity`.

    Candidates also have the `rank` at which the pair is first a neighbour. Once scored, they have a `score` instead.
    """

    def within(self, neighbours: int | None) -> Self:
        """The pairs among each record's first neighbours."""
        return self if neighbours is None else self.map(partial(_up_to_rank, neighbours))

    def around(self, records: np.ndarray | None) -> Self:
        """The pairs with a record that this mask marks. None stands for all records."""
        return self if records is None else self.map(partial(_touching, records))

    def arrays(self, records: int, sources: np.ndarray | None) -> LinkArrays:
        pairs = self.gathered()
        left, right, score, similarity = (pairs[name].to_numpy() for name in ("left", "right", "score", "similarity"))
        return LinkArrays(records, left, right, score, similarity, sources)


def _up_to_rank(neighbours: int, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(pl.col("rank") <= neighbours)


def _touching(records: np.ndarray, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(records[pairs["left"]] | records[pairs["right"]])
