"""Find each cluster's nearest clusters, by the sums of their records' TF-IDF vectors."""

from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.packing import unordered, unpacked
from rayem.resolution.recipe import Blocker
from rayem.resolution.table import Table
from rayem.search.index import PIECE, Searcher
from rayem.search.shared_rows import SharedRows
from rayem.search.spaces import Space
from rayem.search.sparse_rows import largest_entries, unit_rows, with_entries
from rayem.search.vectors import record_vectors
from rayem.text import incidence
from rayem.workspace import spans

_TITLE = "Searching clusters"
_SHORTLIST = 24
_MEMBERS = 4
"""An island's vector is that of this many of its records, so that a large one does not make its own words common."""
_MOST_TOKENS = 400


class NearestClusters:
    """It serves for the `islands`, and for any clusters that they are merged into. A single record is never found."""

    def __init__(self, table: Table, blocker: Blocker, islands: np.ndarray) -> None:
        turn, size = pl.int_range(pl.len()).over("island"), pl.len().over("island")
        # The rows are shuffled, so the first will do.
        is_member = pl.DataFrame({"island": islands}).select((turn < _MEMBERS) & (size > 1)).to_series()
        self._members, self._workspace = np.flatnonzero(is_member), table.workspace
        members = table.attributes(blocker.attributes)[self._members]
        self._vectors = record_vectors(members, table.workspace, blocker.plain_values)

    def __call__(self, clusters: np.ndarray, searching: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair of a `searching` cluster and one of its nearest, once, the most similar first."""
        if not searching.any():
            return unpacked(np.zeros(0, np.int64))
        present, cluster = np.unique(clusters[self._members], return_inverse=True)
        members = incidence(cluster, np.arange(len(cluster)), (len(present), len(cluster)))
        cut, shape = spans(len(present), PIECE), (len(present), self._vectors.shape[1])
        with self._workspace.scratch() as scratch:
            summed = SharedRows.made(
                scratch, partial(_summed, self._vectors), [members[own] for own in cut], shape, _TITLE
            )
            space = Space("clusters", searching[present], summed)
            search = Searcher.of(scratch, summed, space.searching, None, _SHORTLIST, _TITLE)
            found = zip(*scratch.map(partial(_nearest, space, search, count), cut, _TITLE), strict=True)
            first, second, cosines = map(np.concatenate, found)
        distinct, places = np.unique(unordered(present[first], present[second]), return_index=True)
        return unpacked(distinct[np.argsort(-cosines[places], stable=True)])


def _summed(vectors: SharedRows, members: sparse.csr_array) -> sparse.csr_array:
    in_turn = sparse.csr_array((members.data, np.arange(members.nnz), members.indptr), (members.shape[0], members.nnz))
    return unit_rows(largest_entries(in_turn @ vectors.mapped().take(members.indices), _MOST_TOKENS)).sorted_indices()


def _nearest(space: Space, search: Searcher, count: int, span: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shortlist = search(span)
    nearest = largest_entries(with_entries(shortlist, space.similarities(span, shortlist)), count).tocoo()
    return nearest.row + span.start, nearest.col, nearest.data
