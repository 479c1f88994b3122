"""Top-k search among sparse vectors, with a fixed amount of work for each record, in pieces for a mapper."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rayem.search.sparse_rows import (
    entry_rows,
    largest_entries,
    largest_products,
    only_entries,
    row_products,
    without_own_column,
)

_PIECE = 4096
"""The most records that one piece of work finds neighbours for."""
_POSTINGS_PER_NEIGHBOUR = 64
"""A query reads about this many entries of the inverted index for each neighbour that it shortlists."""


@dataclass(frozen=True, eq=False)
class Space:
    """Every record as a vector, and the records that look for their neighbours among these vectors."""

    name: str
    rows: np.ndarray
    tokens: sparse.csr_array
    """The vectors that are searched, with the rarest tokens in the first columns."""
    dense: np.ndarray | None = None
    """The true vectors, where the tokens are only their hashes."""

    def similarities(self, rows: np.ndarray, pairs: sparse.csr_array) -> np.ndarray:
        """Return the exact dot product for each entry of `pairs`, which has one row for each of `rows`."""
        if self.dense is None:
            return row_products(self.tokens[rows], self.tokens, pairs)
        left = rows[entry_rows(pairs)]
        products = np.empty(pairs.nnz, np.float32)
        for start in range(0, pairs.nnz, _PIECE):
            batch = slice(start, start + _PIECE)
            products[batch] = np.einsum("ij,ij->i", self.dense[left[batch]], self.dense[pairs.indices[batch]])
        return products


def pieces_of(rows: np.ndarray, sources: np.ndarray | None) -> list[np.ndarray]:
    """Cut the rows that search into pieces of work, each of one source."""
    by_source = [rows] if sources is None else [rows[sources[rows] == each] for each in np.unique(sources[rows])]
    return [each[start : start + _PIECE] for each in by_source for start in range(0, len(each), _PIECE)]


def stacked(pieces: list[tuple[np.ndarray, sparse.csr_array]], size: int) -> sparse.csr_array:
    """Return a matrix of records by records, from pieces' rows and their matrices. The other rows are empty."""
    rows = np.concatenate([np.zeros(0, int), *(rows for rows, _ in pieces)])
    places = np.full(size, len(rows))
    places[rows] = np.arange(len(rows))
    empty = sparse.csr_array((1, size), dtype=np.float32)
    return sparse.vstack([*(matrix for _, matrix in pieces), empty], format="csr")[places]


class Searcher:
    """Shortlists about `depth` neighbours for each record, from the other `sources` where those are given.

    This is prefix filtering (Chaudhuri, Ganti and Kaushik, 2006) with a budget: a query reads the inverted index token
    by token, rarest first, until the budget is spent. A very common token lists only the records where it weighs most.
    """

    def __init__(self, tokens: sparse.csr_array, sources: np.ndarray | None, depth: int) -> None:
        self._tokens = tokens
        self._sources = sources
        self._depth = depth
        self._budget = depth * _POSTINGS_PER_NEIGHBOUR
        self._indexed: tuple[int | None, sparse.csr_array] | None = None
        if sources is None:
            # Made here, one index serves all of a node's workers.
            self._index(None)

    def _index(self, source: int | None) -> sparse.csr_array:
        """Return the inverted index of the records outside `source`. A worker keeps it for its next piece."""
        indexed = self._indexed
        if indexed is None or indexed[0] != source:
            index = self._tokens.T.tocsr()
            if self._sources is not None:
                index = only_entries(index, (self._sources != source)[index.indices])
            indexed = self._indexed = source, largest_entries(index, self._budget)
        return indexed[1]

    def __call__(self, rows: np.ndarray) -> sparse.csr_array:
        """Return, for these rows of one source, the dot products over the tokens that each query read."""
        index = self._index(None if self._sources is None else self._sources[rows[0]])
        queries = self._tokens[rows]
        read = np.append(0, np.cumsum(index.indptr[queries.indices + 1] - index.indptr[queries.indices]))
        read_before = read[:-1] - np.repeat(read[queries.indptr[:-1]], np.diff(queries.indptr))
        partial = largest_products(only_entries(queries, read_before < self._budget), index, self._depth + 1)
        return without_own_column(partial, rows)
