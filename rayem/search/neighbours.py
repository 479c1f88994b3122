"""Find the candidate pairs of a whole table: each record's nearest neighbours, without labels.

The base is top-k TF-IDF over character n-grams (Paulsen, Govind and Doan, "Sparkly", 2023). A record's list then takes
turns among three orders: by cosine, by the record's rarest tokens, and by neighbours of neighbours.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.rounding import power
from rayem.search.index import PIECE, Searcher
from rayem.search.shared_rows import SharedRows
from rayem.search.spaces import Space, spaces_of
from rayem.search.sparse_rows import (
    as_entries,
    entry_ranks,
    entry_rows,
    from_entries,
    largest_entries,
    only_entries,
    with_entries,
)
from rayem.search.walks import walk_profiles
from rayem.storage.shards import Loader, Shards
from rayem.text import incidence
from rayem.workspace import Buckets, Store, Workspace, bucket_of, shard_count, spans

VERSION = 2
"""Raise it when the same table would give other candidates, with the same arguments."""
DEFAULT_NEIGHBOURS = 20

_DEPTH = 48
"""The length of a shortlist. It is fixed, so that the first neighbours do not depend on how many are asked for."""
_WALK_NEIGHBOURS = 8
"""A random walk steps between a record and this many nearest neighbours."""
_LISTED_PER_SHARD = 330_000
_LISTED = pl.Schema(dict.fromkeys(("left", "right", "rank", "record"), pl.Int32) | {"similarity": pl.Float32})
"""A pair as one `record` of the two lists it."""


def nearest_neighbours(
    table: pl.DataFrame,
    sources: np.ndarray | None,
    neighbours: int,
    workspace: Workspace,
    vectors: np.ndarray | None = None,
    plain_values: bool = True,
) -> Shards:
    """Return each pair in which one record is among the other's first `neighbours`, sorted by its rows.

    `table` holds attributes alone. With `sources`, an integer for each record, a pair joins two sources. The pictures'
    `vectors`, NaN without a picture, serve for the records that have no text. A record that has nothing in common
    with any other is in no pair. `plain_values` is that of `record_vectors`.

    The columns are `left` and `right`, the rows of the two records with the lower source or row first; `similarity`,
    the cosine of their texts or pictures; and `rank`, the smallest value of `neighbours` that gives the pair.
    """
    size = table.height if vectors is None else len(vectors)
    neighbours = min(neighbours, 4 * size)
    filing = _Filing(workspace.store, size, sources, shard_count(size * neighbours, _LISTED_PER_SHARD))
    lists = [filing.filed(pl.DataFrame(schema=_LISTED).rename({"right": "other"}))]
    with workspace.scratch() as scratch:
        for space in spaces_of(table, vectors, scratch, plain_values) if size > 1 else ():
            lists += _lists(space, neighbours, filing, workspace)
    return Shards(tuple(partial(_distinct_pairs, lists, shard) for shard in range(filing.shards)))


@dataclass(frozen=True, eq=False)
class _Filing:
    """Sorts the pairs that records list into shards, by their left rows."""

    store: Store
    records: int
    sources: np.ndarray | None
    shards: int

    def filed(self, listed: pl.DataFrame) -> Buckets:
        record, other = listed["record"].to_numpy(), listed["other"].to_numpy()
        is_left = record < other if self.sources is None else self.sources[record] < self.sources[other]
        left, right = np.where(is_left, record, other), np.where(is_left, other, record)
        share = left / max(self.records, 1)
        if self.sources is None:
            # The lower of two rows is more often an early one.
            share = 1 - (1 - share) ** 2
        pairs = listed.with_columns(left=left, right=right).select(_LISTED.names()).cast(_LISTED)
        return self.store.in_buckets(pairs, (share * self.shards).astype(int).clip(max=self.shards - 1), self.shards)

    def listed(self, earlier: list[Buckets], span: slice) -> sparse.csr_array:
        """Return a matrix of these records by the others that they have listed so far."""
        parts = (load(shard) for load in earlier for shard in range(self.shards))
        left, right, _, record, _ = (each.to_numpy() for each in pl.concat([pl.DataFrame(schema=_LISTED), *parts]))
        return incidence(record - span.start, left ^ right ^ record, (span.stop - span.start, self.records))


def _distinct_pairs(lists: list[Buckets], shard: int) -> pl.DataFrame:
    """A pair that both records list takes its similarity from the first to list it, whatever `neighbours` is."""
    pair, turn = (
        pl.col(high).cast(pl.Int64) * 2**32 + pl.col(low) for high, low in (("left", "right"), ("rank", "record"))
    )
    listed = bucket_of(lists, shard).with_columns(pair=pair, turn=turn).sort("pair")
    is_beaten = [(pl.col("pair").diff(step) == 0) & (pl.col("turn").diff(step) > 0) for step in (1, -1)]
    first = listed.filter(~pl.any_horizontal(is_beaten).fill_null(False))
    return first.select("left", "right", pl.col("similarity").clip(-1, 1), "rank")


def _lists(space: Space, neighbours: int, filing: _Filing, workspace: Workspace) -> list[Buckets]:
    """Return tables with a row for each record and each other one among its first neighbours."""
    cut = spans(filing.records, PIECE)
    lists: list[list[Buckets]] = [[] for _ in cut]
    filled, depth = 0, _DEPTH
    while filled < neighbours:
        wanted = min(depth, neighbours)
        with workspace.scratch() as scratch:
            with workspace.scratch() as for_index:
                title = f"Searching {space.name}"
                search = Searcher.of(for_index, space.tokens, space.searching, filing.sources, depth, title)
                found = scratch.map(partial(_by_tokens, scratch.store, space, search, wanted), cut, title)
            title = f"Searching near {space.name}"
            closest = [(span, load) for span, (_, load) in zip(cut, found, strict=True)]
            edges = SharedRows.made(scratch, partial(_matrix, filing.records), closest, (filing.records,) * 2, title)
            profiles = walk_profiles(scratch, edges, title)
            search = Searcher.of(scratch, profiles, space.searching, filing.sources, depth, title)
            tasks = [(span, load, earlier) for span, (load, _), earlier in zip(cut, found, lists, strict=True)]
            added = workspace.map(partial(_with_walks, filing, space, search, filled, wanted), tasks, title)
        lists = [[*earlier, more] for earlier, more in zip(lists, added, strict=True)]
        filled, depth = depth, depth * 4
    return [each for own in lists for each in own]


def _matrix(records: int, task: tuple[slice, Loader]) -> sparse.csr_array:
    span, load = task
    return from_entries(load(), (span.stop - span.start, records))


def _turns(order: sparse.csr_array, first: float, every: float) -> sparse.csr_array:
    """Return each entry's priority, which is 1 / (1 + the turn at which it is listed)."""
    return with_entries(order, (1 / (1 + first + every * entry_ranks(order))).astype(np.float32))


def _by_tokens(store: Store, space: Space, search: Searcher, wanted: int, span: slice) -> tuple[Loader, Loader]:
    """Return the neighbours' priorities with their `cosine`, and the few edges that a walk may take.

    The nearest by cosine comes first. The rarest tokens find a shared model number among near-identical texts.
    """
    by_rarest = search(span)
    exact = space.similarities(span, by_rarest)
    cosines = with_entries(by_rarest, np.maximum(exact, 1e-6))
    priority = _turns(cosines, 0, 3)
    if space.dense is None:
        priority.data = np.maximum(priority.data, _turns(by_rarest, 0.25, 2).data)
    nearest = as_entries(priority).with_columns(cosine=exact).filter(entry_ranks(priority) < wanted)
    # Cubing makes a walk keep to the closest of a record's neighbours.
    closest = largest_entries(with_entries(cosines, power(cosines.data, 3)), _WALK_NEIGHBOURS)
    return store.keep(nearest), store.keep(as_entries(closest))


def _with_walks(
    filing: _Filing, space: Space, search: Searcher, filled: int, wanted: int, task: tuple[slice, Loader, list[Buckets]]
) -> Buckets:
    """Return the neighbours of the ranks after `filled`. The walks find the far members of a large entity."""
    span, load, earlier = task
    nearest, by_walks = load(), search(span)
    cosines = from_entries(nearest.with_columns(value="cosine"), by_walks.shape)
    priority = from_entries(nearest, by_walks.shape).maximum(_turns(by_walks, 0.5, 1))
    if earlier:
        # A deeper search only adds ranks after those of the search before it.
        priority = priority - priority.multiply(filing.listed(earlier, span))
    ranks = with_entries(priority, entry_ranks(priority) + filled + 1)
    ranks = only_entries(ranks, ranks.data <= wanted)
    places = entry_rows(ranks)
    similarity = cosines[places, ranks.indices] if ranks.nnz else np.zeros(0, np.float32)
    unknown = similarity == 0
    similarity[unknown] = space.similarities(span, only_entries(ranks, unknown))
    columns = {"record": places + span.start, "other": ranks.indices, "rank": ranks.data, "similarity": similarity}
    return filing.filed(pl.DataFrame(columns))
