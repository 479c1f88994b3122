"""Find the candidate pairs of a whole table: each record's nearest neighbours, without labels.

The base is top-k TF-IDF over character n-grams (Paulsen, Govind and Doan, "Sparkly", 2023). A record's list then takes
turns among three orders: by cosine, by the record's rarest tokens, and by neighbours of neighbours.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from rayem.comparing.information import says_nothing
from rayem.comparing.plain import plain_table
from rayem.search.index import Searcher, Space, pieces_of, stacked
from rayem.search.sparse_rows import (
    entry_ranks,
    entry_rows,
    largest_entries,
    only_entries,
    walk_profiles,
    with_entries,
)
from rayem.search.tokens import picture_tokens, rarest_first, record_vectors, text_columns
from rayem.text import incidence
from rayem.work import Mapper

VERSION = 2
"""Raise it when the same table would give other candidates, with the same arguments."""
DEFAULT_NEIGHBOURS = 20

_DEPTH = 48
"""The length of a shortlist. It is fixed, so that the first neighbours do not depend on how many are asked for."""
_MOST_COPIES = 10
"""A text that more records than this have in every column is a category, and counts as no text beside a picture."""
_WALK_NEIGHBOURS, _WALK_WIDTH = 8, 30
"""A random walk steps between a record and this many nearest neighbours, and is followed to this many records."""
_SORTED_AT_ONCE = 100_000
"""The pairs of this many records are sorted together."""
_NO_NEIGHBOURS = pl.DataFrame(
    schema={"record": pl.Int32, "other": pl.Int32, "rank": pl.Int32, "similarity": pl.Float32}
)


def nearest_neighbours(
    table: pl.DataFrame,
    sources: np.ndarray | None,
    neighbours: int,
    mapper: Mapper,
    vectors: np.ndarray | None = None,
    plain_values: bool = True,
) -> pl.DataFrame:
    """Return each pair in which one record is among the other's first `neighbours`, sorted by its rows.

    `table` holds attributes alone. With `sources`, an integer for each record, a pair joins two sources. The pictures'
    `vectors`, NaN without a picture, serve for the records that have no text. A record that has nothing in common
    with any other is in no pair. `plain_values` is that of `record_vectors`.

    The columns are `left` and `right`, the rows of the two records with the lower one first; `similarity`, the cosine
    of their texts or pictures; and `rank`, the smallest value of `neighbours` that gives the pair.
    """
    size = table.height if vectors is None else len(vectors)
    spaces = _spaces(table, vectors, mapper, plain_values) if size > 1 else []
    listed = [_NO_NEIGHBOURS]
    while spaces:
        listed += _lists(spaces.pop(0), sources, min(neighbours, 4 * size), mapper)
    ends = (pl.col("record"), pl.col("other"))
    pairs = []
    left, right = pl.min_horizontal(ends), pl.max_horizontal(ends)
    for start in range(0, max(size, 1), _SORTED_AT_ONCE):
        own = pl.concat(listed).filter(left.is_between(start, start + _SORTED_AT_ONCE, "left"))
        # A pair that both records list takes its similarity from the first to list it, whatever `neighbours` is.
        own = own.with_columns(left=left, right=right).sort("left", "right", "rank", "record")
        first = own.filter((pl.col("left").diff().ne_missing(0)) | (pl.col("right").diff().ne_missing(0)))
        pairs.append(first.select("left", "right", pl.col("similarity").clip(-1, 1), "rank"))
    return pl.concat(pairs, rechunk=True)


def _spaces(table: pl.DataFrame, vectors: np.ndarray | None, mapper: Mapper, plain_values: bool) -> list[Space]:
    """Return the space of the attributes and that of the pictures. Each record looks for neighbours in one of them."""
    tokens = record_vectors(table, mapper, plain_values) if table.width else None
    if vectors is None:
        return [] if tokens is None else [Space("records", np.arange(table.height), tokens)]
    has_picture = np.isfinite(vectors).all(axis=1)
    by_picture = has_picture.copy()
    if texts := text_columns(table):
        text = pl.select(pl.concat_str(texts, separator=" ").str.replace_all(r"\W+", "").alias("text"))
        copies = pl.len().over("text")
        by_picture &= text.select((pl.col("text") == "") | (copies > _MOST_COPIES)).to_series().to_numpy()
        if plain_values:
            by_picture |= has_picture & says_nothing(plain_table(table))
    spaces = [] if tokens is None else [Space("records", np.flatnonzero(~by_picture), tokens)]
    if by_picture.any():
        dense = np.where(has_picture[:, None], vectors, 0).astype(np.float32)
        dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-20)
        spaces.append(Space("vectors", np.flatnonzero(by_picture), picture_tokens(dense, has_picture), dense))
    return spaces


def _turns(order: sparse.csr_array, first: float, every: float) -> sparse.csr_array:
    """Return each entry's priority, which is 1 / (1 + the turn at which it is listed)."""
    return with_entries(order, (1 / (1 + first + every * entry_ranks(order))).astype(np.float32))


class _Nearest(NamedTuple):
    """What the search by tokens finds for some `rows`. Each matrix has a row for each of them."""

    rows: np.ndarray
    priority: sparse.csr_array
    cosines: sparse.csr_array
    """The cosines of the neighbours that have a priority."""
    closest: sparse.csr_array
    """The few edges that a walk may take."""


def _by_tokens(space: Space, search: Searcher, wanted: int, rows: np.ndarray) -> _Nearest:
    """The nearest by cosine comes first. The rarest tokens find a shared model number among near-identical texts."""
    by_rarest = search(rows)
    exact = with_entries(by_rarest, space.similarities(rows, by_rarest))
    cosines = with_entries(exact, np.maximum(exact.data, 1e-6))
    priority = _turns(cosines, 0, 3)
    if space.dense is None:
        priority.data = np.maximum(priority.data, _turns(by_rarest, 0.25, 2).data)
    kept = entry_ranks(priority) < wanted
    # Cubing makes a walk keep to the closest of a record's neighbours.
    closest = largest_entries(with_entries(cosines, cosines.data**3), _WALK_NEIGHBOURS)
    return _Nearest(rows, only_entries(priority, kept), only_entries(exact, kept), closest)


def _with_walks(
    space: Space, search: Searcher, filled: int, wanted: int, task: tuple[_Nearest, sparse.csr_array]
) -> pl.DataFrame:
    """Return the neighbours of the ranks after `filled`. The walks find the far members of a large entity."""
    (rows, priority, cosines, _), listed = task
    priority = priority.maximum(_turns(search(rows), 0.5, 1))
    # A deeper search only adds ranks after those of the search before it.
    priority = priority - priority.multiply(listed)
    ranks = with_entries(priority, entry_ranks(priority) + filled + 1)
    ranks = only_entries(ranks, ranks.data <= wanted)
    places = entry_rows(ranks)
    similarity = cosines[places, ranks.indices] if ranks.nnz else np.zeros(0, np.float32)
    unknown = similarity == 0
    similarity[unknown] = space.similarities(rows, only_entries(ranks, unknown))
    columns = {"record": rows[places], "other": ranks.indices, "rank": ranks.data, "similarity": similarity}
    return pl.DataFrame(columns).cast(_NO_NEIGHBOURS.schema)


def _lists(space: Space, sources: np.ndarray | None, neighbours: int, mapper: Mapper) -> list[pl.DataFrame]:
    """Return tables with a row for each `record` and each `other` among its first neighbours."""
    size = space.tokens.shape[0]
    pieces = pieces_of(space.rows, sources)
    lists = [_NO_NEIGHBOURS]
    filled = 0
    depth = _DEPTH
    while filled < neighbours and pieces:
        wanted = min(depth, neighbours)
        by_tokens = partial(_by_tokens, space, Searcher(space.tokens, sources, depth), wanted)
        nearest = list(mapper(by_tokens, pieces, f"Searching {space.name}"))
        del by_tokens
        edges = stacked([(each.rows, each.closest) for each in nearest], size)
        walks = Searcher(rarest_first(walk_profiles(edges, _WALK_NEIGHBOURS, _WALK_WIDTH)), sources, depth)
        earlier = pl.concat(lists)
        listed = incidence(earlier["record"].to_numpy(), earlier["other"].to_numpy(), (size, size))
        tasks = [(each, listed[each.rows]) for each in nearest]
        lists += mapper(partial(_with_walks, space, walks, filled, wanted), tasks, f"Searching near {space.name}")
        filled = depth
        depth = depth * 4
    return lists
