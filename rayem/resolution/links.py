"""A table's candidate pairs and their scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from rayem.storage.shards import Loader, Shards
from rayem.workspace import Store, Workspace

Change = Callable[[pl.DataFrame, int], pl.DataFrame]
"""It is given a shard of links, and the place of its first one among all."""


@dataclass(frozen=True, eq=False)
class LinkArrays:
    """Some of a table's links in memory. The three arrays of pairs are equally long."""

    records: int
    """The number of records in the table, with or without candidates."""
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    """Finite scores, on any scale, higher for a likelier match."""
    sizes: np.ndarray | None = None
    """How many equal records each one stands for, where those are collapsed."""

    @classmethod
    def of(cls, records: int, pairs: pl.DataFrame) -> Self:
        left, right, score = (pairs[name].to_numpy() for name in ("left", "right", "score"))
        return cls(records, left, right, score)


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

    def numbered(self) -> Iterator[pl.DataFrame]:
        """Yield each shard with its pairs' `place` among all."""
        done = 0
        for pairs in self:
            yield pairs.with_row_index("place", done)
            done += pairs.height

    def in_places(self, places: np.ndarray) -> pl.DataFrame:
        """Return the pairs in these places, in that order."""
        wanted = pl.Series(places, dtype=pl.UInt32)
        found = pl.concat(pairs.filter(pl.col("place").is_in(wanted.implode())) for pairs in self.numbered())
        return found[found["place"].search_sorted(wanted)].drop("place")


def _up_to_rank(neighbours: int, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(pl.col("rank") <= neighbours)


def _touching(records: np.ndarray, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(records[pairs["left"]] | records[pairs["right"]])


@dataclass(frozen=True, eq=False)
class LinkedTable:
    """All of a table's scored links, kept in a workspace, with what the steps that read them need to know of it."""

    links: Links
    records: int
    sources: np.ndarray | None
    """Each record's source as an integer, or None for a single table."""
    workspace: Workspace
    heights: list[int]
    span: tuple[float, float]
    """The lowest and the highest score. Without links they are 0 and 1."""

    @classmethod
    def of(cls, links: Links, records: int, sources: np.ndarray | None, workspace: Workspace, title: str) -> Self:
        """Work out each shard once, and keep it."""
        kept = workspace.map(partial(_kept, workspace.store, links), range(len(links.loaders)), title)
        loaders, heights, spans = zip(*kept, strict=True)
        ends = [end for span in spans for end in span] or [0, 1]
        return cls(Links(loaders), records, sources, workspace, list(heights), (min(ends), max(ends)))

    def changed(self, change: Change, title: str) -> Self:
        firsts = np.cumsum([0, *self.heights]).tolist()
        loaders = (partial(_changed, change, *each) for each in zip(self.links.loaders, firsts, strict=False))
        return self.of(Links(tuple(loaders)), self.records, self.sources, self.workspace, title)

    def __iter__(self) -> Iterator[LinkArrays]:
        return (LinkArrays.of(self.records, pairs) for pairs in self.links)

    @property
    def are_probabilities(self) -> bool:
        return self.span[0] >= 0 and self.span[1] <= 1

    @property
    def floor(self) -> float:
        """The lowest score: 0 for probabilities, and otherwise that of the worst link."""
        return 0.0 if self.are_probabilities else self.span[0]


def _kept(store: Store, links: Links, shard: int) -> tuple[Loader, int, list[float]]:
    pairs = links.loaders[shard]()
    scores = pairs["score"].to_numpy()
    return store.keep(pairs), pairs.height, [float(scores.min()), float(scores.max())] if pairs.height else []


def _changed(change: Change, load: Loader, first: int) -> pl.DataFrame:
    return change(load(), first)
