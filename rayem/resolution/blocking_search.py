"""Top-k search among sparse vectors, with a fixed amount of work for each record, in pieces for a mapper."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rayem.resolution.sparse_rows import (
    entry_rows,
    largest_entries,
    largest_products,
    only_entries,
    row_products,
    with_entries,
)
from rayem.work import Mapper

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
        left, products = rows[entry_rows(pairs)], np.empty(pairs.nnz, np.float32)
        for start in range(0, pairs.nnz, _PIECE):
            batch = slice(start, start + _PIECE)
            products[batch] = np.einsum("ij,ij->i", self.dense[left[batch]], self.dense[pairs.indices[batch]])
        return products


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Each record's likely nearest neighbours, as two matrices of records by records with the same entries set."""

    partial: sparse.csr_array
    """The dot product over the tokens that the query read, which are its rarest."""
    exact: sparse.csr_array


def shortlists(space: Space, sources: np.ndarray | None, depth: int, mapper: Mapper, exact: bool = True) -> Shortlists:
    """Shortlist about `depth` neighbours for each of the space's rows, from the other `sources` where those are given.

    This is prefix filtering (Chaudhuri, Ganti and Kaushik, 2006) with a budget: a query reads the inverted index token
    by token, rarest first, until the budget is spent. A very common token lists only the records where it weighs most.
    Without `exact`, the partial products stand in for the exact ones.
    """
    rows, size = space.rows, space.tokens.shape[0]
    by_source = [rows] if sources is None else [rows[sources[rows] == each] for each in np.unique(sources[rows])]
    pieces = [each[start : start + _PIECE] for each in by_source for start in range(0, len(each), _PIECE)]
    searcher = _Searcher(space, sources, depth, exact)
    results = list(mapper(searcher, pieces, f"Searching {space.name}")) if pieces else []
    # The pieces are stacked as they came, above one empty row for all the records that did not search.
    places = np.full(size, len(rows))
    places[np.concatenate([rows[:0], *(piece for piece, _ in results)])] = np.arange(len(rows))
    empty = sparse.csr_array((1, size), dtype=np.float32)
    partial = sparse.vstack([*(each.partial for _, each in results), empty], format="csr")[places]
    if not exact:
        return Shortlists(partial, partial)
    return Shortlists(partial, sparse.vstack([*(each.exact for _, each in results), empty], format="csr")[places])


class _Searcher:
    """The function that a mapper runs: it takes some rows of one source, and returns them with their shortlists."""

    def __init__(self, space: Space, sources: np.ndarray | None, depth: int, exact: bool) -> None:
        self.space, self.sources, self.depth, self.exact = space, sources, depth, exact
        self.budget = depth * _POSTINGS_PER_NEIGHBOUR
        self._indexed: tuple[int | None, sparse.csr_array] | None = None

    def _index(self, source: int | None) -> sparse.csr_array:
        """Return the inverted index of the records outside `source`. A worker keeps it for its next piece."""
        indexed = self._indexed
        if indexed is None or indexed[0] != source:
            index = self.space.tokens.T.tocsr()
            if self.sources is not None:
                index = only_entries(index, (self.sources != source)[index.indices])
            indexed = self._indexed = source, largest_entries(index, self.budget)
        return indexed[1]

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, Shortlists]:
        index, queries = self._index(None if self.sources is None else self.sources[rows[0]]), self.space.tokens[rows]
        read = np.append(0, np.cumsum(np.diff(index.indptr)[queries.indices]))
        read_before = read[:-1] - np.repeat(read[queries.indptr[:-1]], np.diff(queries.indptr))
        partial = largest_products(only_entries(queries, read_before < self.budget), index, self.depth + 1)
        partial = only_entries(partial, rows[entry_rows(partial)] != partial.indices)
        exact = with_entries(partial, self.space.similarities(rows, partial)) if self.exact else partial
        return rows, Shortlists(partial, exact)
