"""Rank, shorten and multiply the rows of sparse matrices."""

import numpy as np
import polars as pl
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

_SCRATCH = 1 << 22
"""The number of cells in the dense block through which `row_products` multiplies."""
_PARTNERS = 1 << 16
"""The most vectors that `row_products` copies at once, so that a record with very many pairs takes no more memory."""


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
    """Return the `count` largest positive entries in each row of a matrix product, which is never held whole."""
    if not first.nnz or not second.nnz:
        return sparse.csr_array((first.shape[0], second.shape[1]), dtype=np.float32)
    # The library takes no read-only arrays, so it is given a copy of just the rows of `second` that it will read.
    used, columns = np.unique(first.indices, return_inverse=True)
    arrays = first.data.copy(), columns.astype(np.int32), first.indptr.astype(np.int32)
    factors = sparse.csr_matrix(arrays, (first.shape[0], len(used))), sparse.csr_matrix(second[used])
    # Polars has a thread for each core in the driver, and one in a Ray worker.
    product = sparse.csr_array(sp_matmul_topn(*factors, count, threshold=0, n_threads=pl.thread_pool_size()))
    product.sort_indices()
    return product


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
    batches = (step[start : start + _PARTNERS] for start in range(0, step.shape[0], _PARTNERS))
    profiles = [unit_rows((rows + largest_products(rows, step, width)).sqrt()) for rows in batches]
    return sparse.vstack(profiles, format="csr")


def row_products(queries: sparse.csr_array, vectors: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """Return the dot product of `queries[i]` and `vectors[j]` for each stored entry (i, j) of `pairs`.

    A few queries at a time are written out densely, end to end. Each of their partners is shifted to its query's
    stretch, so that one product of a matrix and a vector gives all their dot products.
    """
    width = vectors.shape[1]
    step = int(np.clip(_SCRATCH // width, 8, 128))
    scratch = np.zeros(step * width, np.float32)
    products = np.empty(pairs.nnz, np.float32)
    for start in range(0, queries.shape[0], step):
        tokens = queries.indptr[start : start + step + 1]
        entries = pairs.indptr[start : start + step + 1]
        shifts = np.arange(len(tokens) - 1, dtype=np.int32) * width
        cells = queries.indices[tokens[0] : tokens[-1]] + np.repeat(shifts, np.diff(tokens))
        scratch[cells] = queries.data[tokens[0] : tokens[-1]]
        for first in range(entries[0], entries[-1], _PARTNERS):
            last = min(first + _PARTNERS, entries[-1])
            partners = vectors[pairs.indices[first:last]]
            partners.indices += np.repeat(shifts, np.diff(partners.indptr[entries.clip(first, last) - first]))
            shifted = (partners.data, partners.indices, partners.indptr)
            products[first:last] = sparse.csr_array(shifted, (last - first, len(scratch))) @ scratch
        scratch[cells] = 0
    return products
