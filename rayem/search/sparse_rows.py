"""Rank, shorten and multiply the rows of sparse matrices."""

import numpy as np
from scipy import sparse

from rayem.search.kernels import counted_ranks, dot_products, top_products
from rayem.work import on_all_cores

_SCRATCH = 1 << 22
"""The most entries that are counted or ranked at once."""
_SHORT_ROW = 256
"""In rows up to this length, it is quicker to compare all entries than to sort them."""
_WALKS_AT_ONCE = 1 << 14


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def column_counts(matrix: sparse.csr_array) -> np.ndarray:
    """Return the number of entries in each column."""
    parts = np.array_split(matrix.indices, matrix.nnz // _SCRATCH + 1)
    return np.asarray(sum(np.bincount(part, minlength=matrix.shape[1]) for part in parts))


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
    chosen = sparse.csr_array((kept.copy(), matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
    chosen.eliminate_zeros()
    return sparse.csr_array((matrix.data[kept], chosen.indices, chosen.indptr), shape=matrix.shape)


def without_own_column(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Drop each record's entry for itself from a matrix of the records `rows` by all records."""
    return only_entries(matrix, rows[entry_rows(matrix)] != matrix.indices)


def largest_entries(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep the `count` largest entries of each row."""
    sizes = np.diff(matrix.indptr)
    kept = np.repeat(sizes <= count, sizes)
    long = np.flatnonzero(sizes > count)
    # A few rows are ranked at a time, since ranking takes several times the memory of the entries.
    batches = np.split(long, np.flatnonzero(np.diff(np.cumsum(sizes[long]) // _SCRATCH)) + 1)
    kept[~kept] = np.concatenate([entry_ranks(matrix[rows]) < count for rows in batches])
    return only_entries(matrix, kept)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row to a Euclidean length of 1."""
    lengths = np.sqrt(with_entries(matrix, matrix.data**2) @ np.ones(matrix.shape[1], np.float32))
    return with_entries(matrix, matrix.data / np.repeat(np.maximum(lengths, 1e-20), np.diff(matrix.indptr)))


def largest_products(first: sparse.csr_array, second: sparse.csr_array, count: int) -> sparse.csr_array:
    """Return the `count` largest entries in each row of a product of matrices that have no negative entry.

    The product is never held whole. A tie goes to the first column.
    """
    heaps = top_products(*_arrays(first), *_arrays(second), second.shape[1], count)
    # With its two halves swapped, an entry sorts by its column. An unused one becomes negative.
    by_column = np.sort(~heaps << 32 | heaps >> 32)
    is_used = by_column >= 0
    columns, bits = (half.astype(np.int32) for half in np.divmod(by_column[is_used], 1 << 32))
    starts = np.append(0, np.cumsum(is_used.sum(axis=1))).astype(np.int32)
    return sparse.csr_array((bits.view(np.float32), columns, starts), (first.shape[0], second.shape[1]))


def _arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr, matrix.indices, matrix.data


def walk_profiles(weights: sparse.csr_array, neighbours: int, width: int) -> sparse.csr_array:
    """Return a unit vector for each node of a weighted graph, of the nodes that it reaches in one or two steps.

    With W each node's `neighbours` heaviest edges, made symmetric, and D its row sums, a step is A = D^-½ W D^-½ plus a
    little of the identity. A profile is a row of √(A + A²), where A and A² keep `width` entries a row. This is
    diffusion on the neighbour graph, as in Iscen et al., "Efficient Diffusion on Region Manifolds", 2017.
    """
    edges = largest_entries(weights, neighbours)
    edges = edges + edges.T
    scale = sparse.diags_array((edges.sum(axis=1) + np.float32(1e-3)) ** -0.5)
    step = scale @ edges @ scale + 0.15 * sparse.eye_array(edges.shape[0], dtype=np.float32)
    step = largest_entries(step.tocsr().sorted_indices(), width)

    def profiles(start: int) -> sparse.csr_array:
        rows = step[start : start + _WALKS_AT_ONCE]
        return unit_rows((rows + largest_products(rows, step, width)).sqrt())

    return sparse.vstack(list(on_all_cores(profiles, range(0, step.shape[0], _WALKS_AT_ONCE))), format="csr")


def row_products(queries: sparse.csr_array, vectors: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """Return the dot product of `queries[i]` and `vectors[j]` for each stored entry (i, j) of `pairs`."""
    return dot_products(*_arrays(queries), *_arrays(vectors), vectors.shape[1], pairs.indptr, pairs.indices)
