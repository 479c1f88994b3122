"""Rank, shorten and multiply the rows of sparse matrices."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from rayem.ragged import Ragged
from rayem.search.kernels import among_largest, counted_ranks, dot_products, top_products

_SCRATCH = 1 << 22
"""The most entries that are counted at once."""
_SHORT_ROW = 256
"""In rows up to this length, it is quicker to compare all entries than to sort them."""
_NO_BUDGET = 1 << 40


@dataclass(frozen=True, eq=False)
class Rows:
    """A matrix in SciPy's layout that may be mapped from a file. SciPy's own class would copy the arrays."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    shape: tuple[int, int]

    def between(self, span: slice) -> sparse.csr_array:
        starts = self.indptr[span.start : span.stop + 1]
        return self._matrix(starts - starts[0], np.arange(starts[0], starts[-1]))

    def take(self, rows: np.ndarray) -> sparse.csr_array:
        return self._matrix(*Ragged(self.indptr, self.indices).entries(rows))

    def _matrix(self, starts: np.ndarray, entries: np.ndarray) -> sparse.csr_array:
        arrays = self.data[entries], self.indices[entries], starts.astype(np.int32)
        return sparse.csr_array(arrays, (len(starts) - 1, self.shape[1]))


Matrix: TypeAlias = sparse.csr_array | Rows


def as_entries(matrix: sparse.csr_array) -> pl.DataFrame:
    columns = matrix.indices.astype(np.int32, copy=False)
    return pl.DataFrame({"row": entry_rows(matrix), "column": columns, "value": matrix.data})


def from_entries(entries: pl.DataFrame, shape: tuple[int, int]) -> sparse.csr_array:
    rows, columns, values = (entries[name].to_numpy() for name in ("row", "column", "value"))
    return sparse.csr_array((values, (rows, columns)), shape)


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def column_counts(matrix: Matrix) -> np.ndarray:
    """Return the number of entries in each column."""
    counts = np.zeros(matrix.shape[1], np.int64)
    for start in range(0, len(matrix.indices), _SCRATCH):
        np.add.at(counts, matrix.indices[start : start + _SCRATCH], 1)
    return counts


def entry_ranks(matrix: sparse.csr_array) -> np.ndarray:
    """Return each entry's rank in its row, from 0 for the largest. No entry may be negative.

    Entries are compared as float32, and equal ones keep their stored order.
    """
    if np.diff(matrix.indptr).max(initial=0) <= _SHORT_ROW:
        return counted_ranks(matrix.indptr, matrix.data)
    rows = entry_rows(matrix)
    # Floats that are not negative sort as their bits do, so one integer holds both sort keys.
    order = np.argsort(
        (rows.astype(np.int64) << 32) - np.abs(matrix.data, dtype=np.float32).view(np.int32), stable=True
    )
    ranks = np.empty(matrix.nnz, np.int32)
    ranks[order] = np.arange(matrix.nnz) - matrix.indptr[rows]
    return ranks


def with_entries(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Return a matrix with these values in the same places. It shares the index arrays of `matrix`."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def only_entries(matrix: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """Return a matrix of the entries that the boolean array `kept` marks."""
    places = np.flatnonzero(kept)
    starts = np.searchsorted(places, matrix.indptr).astype(matrix.indices.dtype)
    return sparse.csr_array((matrix.data[places], matrix.indices[places], starts), shape=matrix.shape)


def without_own_column(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Drop each record's entry for itself from a matrix of the records `rows` by all records."""
    return only_entries(matrix, rows[entry_rows(matrix)] != matrix.indices)


def largest_entries(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep the `count` entries of each row that `entry_ranks` puts first."""
    return only_entries(matrix, among_largest(matrix.indptr, matrix.data, count))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row to a Euclidean length of 1."""
    lengths = np.sqrt(with_entries(matrix, matrix.data**2) @ np.ones(matrix.shape[1], np.float32))
    return with_entries(matrix, matrix.data / np.repeat(np.maximum(lengths, 1e-20), np.diff(matrix.indptr)))


def largest_products(
    first: sparse.csr_array,
    second: Matrix,
    count: int,
    budget: int = _NO_BUDGET,
    sources: tuple[np.ndarray, np.ndarray] | None = None,
) -> sparse.csr_array:
    """Return the `count` largest entries in each row of a product of matrices that have no negative entry.

    The product is never held whole. A tie goes to the first column. A row's entries count in their stored order, until
    they have read the `budget` of the second matrix. With `sources`, of the rows and the columns, the two differ.
    """
    apart = sources or np.zeros((2, 0), np.int32)
    heaps = top_products(*_arrays(first), *_arrays(second), second.shape[1], count, budget, *apart)
    # With its two halves swapped, an entry sorts by its column. An unused one becomes negative.
    by_column = np.sort(~heaps << 32 | heaps >> 32)
    is_used = by_column >= 0
    columns, bits = (half.astype(np.int32) for half in np.divmod(by_column[is_used], 1 << 32))
    starts = np.append(0, np.cumsum(is_used.sum(axis=1))).astype(np.int32)
    return sparse.csr_array((bits.view(np.float32), columns, starts), (first.shape[0], second.shape[1]))


def _arrays(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr, matrix.indices, matrix.data


def row_products(queries: Matrix, vectors: Matrix, pairs: sparse.csr_array) -> np.ndarray:
    """Return the dot product of `queries[i]` and `vectors[j]` for each stored entry (i, j) of `pairs`."""
    return dot_products(*_arrays(queries), *_arrays(vectors), vectors.shape[1], pairs.indptr, pairs.indices)
