"""Rank, shorten and multiply the rows of sparse matrices."""

import numpy as np
from scipy import sparse

_SCRATCH = 1 << 22
"""The number of cells in the dense block through which `row_products` multiplies."""


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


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
    places = np.flatnonzero(kept)
    starts = np.searchsorted(places, matrix.indptr).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[places], matrix.indices[places], starts), shape=matrix.shape)


def largest_entries(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep the `count` largest entries of each row."""
    sizes = np.diff(matrix.indptr)
    kept = np.repeat(sizes <= count, sizes)
    kept[~kept] = entry_ranks(matrix[np.flatnonzero(sizes > count)]) < count
    return only_entries(matrix, kept)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row to a Euclidean length of 1."""
    lengths = np.sqrt(with_entries(matrix, matrix.data**2) @ np.ones(matrix.shape[1], np.float32))
    return with_entries(matrix, matrix.data / np.repeat(np.maximum(lengths, 1e-20), np.diff(matrix.indptr)))


def row_products(queries: sparse.csr_array, vectors: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """Return the dot product of `queries[i]` and `vectors[j]` for each stored entry (i, j) of `pairs`.

    A few queries at a time are written out densely, end to end. Each of their partners is shifted to its query's
    stretch, so that one product of a matrix and a vector gives all their dot products.
    """
    width = vectors.shape[1]
    step = int(np.clip(_SCRATCH // width, 8, 128))
    scratch, products = np.zeros(step * width, np.float32), np.empty(pairs.nnz, np.float32)
    for start in range(0, queries.shape[0], step):
        tokens, entries = queries.indptr[start : start + step + 1], pairs.indptr[start : start + step + 1]
        shifts = np.arange(len(tokens) - 1, dtype=np.int32) * width
        cells = queries.indices[tokens[0] : tokens[-1]] + np.repeat(shifts, np.diff(tokens))
        scratch[cells] = queries.data[tokens[0] : tokens[-1]]
        partners = vectors[pairs.indices[entries[0] : entries[-1]]]
        partners.indices += np.repeat(shifts, np.diff(partners.indptr[entries - entries[0]]))
        shifted = (partners.data, partners.indices, partners.indptr)
        products[entries[0] : entries[-1]] = sparse.csr_array(shifted, (partners.shape[0], len(scratch))) @ scratch
        scratch[cells] = 0
    return products
