"""Find the candidate pairs of a whole table: each record's nearest neighbours, without labels.

The base is top-k TF-IDF over character n-grams (Paulsen, Govind and Doan, "Sparkly", 2023). A record's list then takes
turns among three orders: by cosine, by the record's rarest tokens, and by neighbours of neighbours.
"""

import numpy as np
import polars as pl
from scipy import sparse

from rayem.resolution.blocking_search import Shortlists, Space, shortlists
from rayem.resolution.blocking_tokens import picture_tokens, rarest_first, record_vectors, text_columns
from rayem.resolution.sparse_rows import entry_ranks, entry_rows, only_entries, walk_profiles, with_entries
from rayem.work import Mapper

VERSION = 2
"""Raise it when the same table would give other candidates."""
DEFAULT_NEIGHBOURS = 20

_DEPTH = 48
"""The length of a shortlist. It is fixed, so that the first neighbours do not depend on how many are asked for."""
_MOST_COPIES = 10
"""A text that more records than this have in every column is a category, and counts as no text beside a picture."""
_WALK_NEIGHBOURS, _WALK_WIDTH = 8, 30
"""A random walk steps between a record and this many nearest neighbours, and is followed to this many records."""


def nearest_neighbours(
    table: pl.DataFrame, sources: np.ndarray | None, neighbours: int, mapper: Mapper, vectors: np.ndarray | None = None
) -> pl.DataFrame:
    """Return each pair in which one record is among the other's first `neighbours`, sorted by its rows.

    `table` holds attributes alone. With `sources`, an integer for each record, a pair joins two sources. The pictures'
    `vectors`, NaN without a picture, serve for the records that have no text. A record that has nothing in common
    with any other is in no pair.

    The columns are `left` and `right`, the rows of the two records with the lower one first; `similarity`, the cosine
    of their texts or pictures; and `rank`, the smallest value of `neighbours` that gives the pair.
    """
    size = table.height if vectors is None else len(vectors)
    spaces = _spaces(table, vectors) if size > 1 else []
    listed = [pl.DataFrame(schema={"record": pl.Int32, "other": pl.Int32, "rank": pl.Int32, "similarity": pl.Float32})]
    for space in spaces:
        listed.append(_lists(space, sources, min(neighbours, 4 * size), mapper))
    ends = pl.col("record"), pl.col("other")
    pairs = pl.concat(listed).with_columns(left=pl.min_horizontal(ends), right=pl.max_horizontal(ends))
    # A pair that both records list takes its similarity from the first to list it, whatever `neighbours` is.
    first = pairs.sort("left", "right", "rank", maintain_order=True)
    first = first.filter((pl.col("left").diff().ne_missing(0)) | (pl.col("right").diff().ne_missing(0)))
    return first.select("left", "right", pl.col("similarity").clip(-1, 1), "rank")


def _spaces(table: pl.DataFrame, vectors: np.ndarray | None) -> list[Space]:
    """Return the space of the attributes and that of the pictures. Each record looks for neighbours in one of them."""
    if vectors is None:
        return [Space("records", np.arange(table.height), record_vectors(table))] if table.width else []
    has_picture = np.isfinite(vectors).all(axis=1)
    by_picture = has_picture.copy()
    if texts := text_columns(table):
        text = pl.select(pl.concat_str(texts, separator=" ").str.replace_all(r"\W+", "").alias("text"))
        copies = pl.len().over("text")
        by_picture &= text.select((pl.col("text") == "") | (copies > _MOST_COPIES)).to_series().to_numpy()
    spaces = [Space("records", np.flatnonzero(~by_picture), record_vectors(table))] if table.width else []
    if by_picture.any():
        dense = np.where(has_picture[:, None], vectors, 0).astype(np.float32)
        dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-20)
        spaces.append(Space("pictures", np.flatnonzero(by_picture), picture_tokens(dense, has_picture), dense))
    return spaces


def _lists(space: Space, sources: np.ndarray | None, neighbours: int, mapper: Mapper) -> pl.DataFrame:
    """Return a row for each `record` and each `other` among its first neighbours, with its rank and similarity."""
    size = space.tokens.shape[0]
    ranks, known = (sparse.csr_array((size, size), dtype=np.float32) for _ in range(2))
    filled, depth = 0, _DEPTH
    while filled < neighbours:
        nearest = shortlists(space, sources, depth, mapper)
        priority = _priorities(space, nearest, sources, depth, mapper)
        # A deeper search only adds ranks after those of the search before it.
        if filled:
            priority = priority - priority.multiply(ranks.sign())
        added = with_entries(priority, entry_ranks(priority).astype(np.float32) + filled + 1)
        ranks = ranks + only_entries(added, added.data <= min(depth, neighbours))
        known = known if filled else nearest.exact
        filled, depth = depth, depth * 4
    similarity = known[entry_rows(ranks), ranks.indices] if ranks.nnz else ranks.data
    unknown = similarity == 0
    similarity[unknown] = space.similarities(np.arange(size), only_entries(ranks, unknown))
    columns = {"record": entry_rows(ranks), "other": ranks.indices, "rank": ranks.data, "similarity": similarity}
    return pl.DataFrame(columns).cast({"other": pl.Int32, "rank": pl.Int32})


def _priorities(
    space: Space, nearest: Shortlists, sources: np.ndarray | None, depth: int, mapper: Mapper
) -> sparse.csr_array:
    """Return the priority of each record's possible neighbours, which is 1 / (1 + the turn at which they are listed).

    The nearest by cosine comes first. The walks find the far members of a large entity, and the rarest tokens find a
    shared model number among near-identical descriptions.
    """

    def turns(order: sparse.csr_array, first: float, every: float) -> sparse.csr_array:
        return with_entries(order, (1 / (1 + first + every * entry_ranks(order))).astype(np.float32))

    cosines = with_entries(nearest.exact, np.maximum(nearest.exact.data, 1e-6))
    # Cubing makes a walk keep to the closest of a record's neighbours.
    profiles = walk_profiles(cosines.power(3), _WALK_NEIGHBOURS, _WALK_WIDTH)
    walks = Space(f"neighbours of {space.name}", space.rows, rarest_first(profiles))
    walked = shortlists(walks, sources, depth, mapper, exact=False).partial
    priority = turns(cosines, 0, 3).maximum(turns(walked, 0.5, 1))
    return priority if space.dense is not None else priority.maximum(turns(nearest.partial, 0.25, 2))
