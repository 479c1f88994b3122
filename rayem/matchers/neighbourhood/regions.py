"""Turn records into TF-IDF vectors, and cut a large table into regions that keep likely duplicates together."""

from functools import partial

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from rayem.matchers.features.column_kinds import describe
from rayem.matchers.features.similarity import views
from rayem.search.index import PIECE
from rayem.search.sparse_rows import (
    column_counts,
    entry_rows,
    largest_entries,
    largest_products,
    only_entries,
    with_entries,
    without_own_column,
)
from rayem.text import vocabulary_and_matrix
from rayem.work import Mapper

REGION = 8000
"""The most records in a region. Every two in a region are compared, so this bounds the time and memory per record."""
_LARGE_TABLE = 4
"""A table of more than this many regions gets regions of half the size, which take a third of the time per record."""
_WEIGHTS = {"words": 1.0, "characters": 1.0, "items": 0.8, "codes": 0.3, "names": 0.3, "value": 0.2, "numbers": 0.1}
"""The weight of each kind of view in a record's vector."""
_MAX_TOKEN_RECORDS = 200
"""A token in more records than this does not help to find a record's duplicates in a large table."""
_SHORTLIST, _LINKS = 20, 5
"""Of the records that share most in rare tokens with a record, so many are compared in full, and so many linked."""
_MAX_SMALL_CLUSTER = 64
"""Likely duplicates are first merged into clusters of at most this many records."""


def unit_rows(matrix: sparse.sparray) -> sparse.csr_array:
    """Scale each row to a Euclidean length of 1."""
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1)) + 1e-12
    return sparse.csr_array(matrix.multiply(1 / lengths[:, None]), dtype=np.float32)


def view_vectors(records: pl.DataFrame, idf_power: float) -> sparse.csr_array:
    """Return each record's TF-IDF vector, of unit length. Tokens in only one record link nothing, and are left out.

    Stored trees split on these very cosines, so the vectors cannot be the blocker's.
    """
    parts = [sparse.csr_array((records.height, 1), dtype=np.float32)]
    for name, tokens in views(describe(records)).items():
        if name == "all/words":
            continue
        present = vocabulary_and_matrix(records.select(tokens).to_series())[1]
        counts = present.sum(axis=0)
        idf = np.log((records.height + 1) / counts[counts > 1]) ** idf_power
        parts.append(unit_rows(present[:, counts > 1].multiply(idf)) * _WEIGHTS[name.rpartition("/")[2]])
    return unit_rows(sparse.hstack(parts, format="csr"))


def _nearest_by_rare_tokens(
    vectors: sparse.csr_array, rare: sparse.csr_array, postings: sparse.csr_array, rows: np.ndarray
) -> pl.DataFrame:
    shared = rare[rows] @ postings
    # The quick search breaks ties as it likes. So it only finds each row's floor, and the few above it are ranked.
    floor = largest_products(rare[rows], postings, _SHORTLIST + 1).min(axis=1, explicit=True).toarray()
    shared = only_entries(shared, shared.data >= 0.999 * floor[entry_rows(shared)])
    shortlist = largest_entries(without_own_column(shared.sorted_indices(), rows), _SHORTLIST)
    cosines = vectors[rows[entry_rows(shortlist)]].multiply(vectors[shortlist.indices]).sum(axis=1)
    nearest = largest_entries(with_entries(shortlist, cosines), _LINKS)
    return pl.DataFrame({"left": rows[entry_rows(nearest)], "right": nearest.indices, "cosine": nearest.data})


def _likely_duplicates(vectors: sparse.csr_array, mapper: Mapper) -> list[tuple[int, int]]:
    """Link each record to its nearest neighbours among those that share a rare token with it, the most similar first.

    Stored models learned from regions that these very links gave. So every such record is compared, where the blocker
    keeps to a budget, and the rows are searched in reverse, which gives a tie to the later record.
    """
    last = vectors.shape[0] - 1
    vectors = vectors[::-1]
    rare = vectors[:, column_counts(vectors) <= _MAX_TOKEN_RECORDS]
    search = partial(_nearest_by_rare_tokens, vectors, rare, rare.T.tocsr())
    links = pl.concat(mapper(search, np.array_split(np.arange(last + 1), last // PIECE + 1), "Finding regions"))
    return links.sort(-pl.col("cosine"), "left", "right").select((last - pl.col("left", "right")).name.keep()).rows()


def regions(vectors: sparse.csr_array, mapper: Mapper) -> list[np.ndarray]:
    """Return the rows of each region, the largest region first.

    Small clusters of likely duplicates form before the regions do, so that few of them are cut in two.
    """
    count = vectors.shape[0]
    if count <= REGION:
        return [np.arange(count)]
    clusters = DisjointSet(range(count))
    edges = _likely_duplicates(vectors, mapper)
    most = REGION // 2 if count > _LARGE_TABLE * REGION else REGION
    for limit in (_MAX_SMALL_CLUSTER, most):
        for left, right in edges:
            if clusters.subset_size(left) + clusters.subset_size(right) <= limit:
                clusters.merge(left, right)
    packed: list[list[int]] = []
    for cluster in sorted(clusters.subsets(), key=lambda rows: (-len(rows), min(rows))):
        if not packed or len(packed[-1]) + len(cluster) > most:
            packed.append([])
        packed[-1].extend(cluster)
    return sorted(map(np.sort, packed), key=len, reverse=True)
