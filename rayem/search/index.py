"""Top-k search among sparse vectors, with a fixed amount of work for each record."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.packing import packed
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import entry_rows, largest_entries, largest_products, only_entries, without_own_column
from rayem.workspace import Workspace

PIECE = 4096
"""About this many records find their neighbours in one piece of work."""
_POSTINGS_PER_NEIGHBOUR = 64
"""A query reads about this many entries of the inverted index for each neighbour that it shortlists."""


@dataclass(frozen=True, eq=False)
class Searcher:
    """Shortlists about `depth` neighbours for each record, from the other `sources` where those are given.

    This is prefix filtering (Chaudhuri, Ganti and Kaushik, 2006) with a budget: a query reads the inverted index token
    by token, rarest first, until the budget is spent. A very common token lists only the records where it weighs most.
    """

    vectors: SharedRows
    index: SharedRows
    counts: np.ndarray
    """The number of records that have each token."""
    searching: np.ndarray
    """It marks the records that look for neighbours. The others can only be found."""
    sources: np.ndarray | None
    depth: int

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        vectors: SharedRows,
        searching: np.ndarray,
        sources: np.ndarray | None,
        depth: int,
        title: str,
    ) -> "Searcher":
        counts = workspace.one(vectors.column_counts, title)
        sources = None if sources is None else sources.astype(np.int32)
        shortened = partial(_heaviest_postings, sources, depth * _POSTINGS_PER_NEIGHBOUR)
        return cls(vectors, vectors.transposed(workspace, counts, shortened, title), counts, searching, sources, depth)

    def __call__(self, span: slice) -> sparse.csr_array:
        """Return, for these rows, the dot products over the tokens that each query read."""
        queries = self.vectors.mapped().between(span)
        queries = only_entries(queries, self.searching[span][entry_rows(queries)])
        order = np.argsort(packed(entry_rows(queries), self.counts[queries.indices]), stable=True)
        rarest_first = sparse.csr_array((queries.data[order], queries.indices[order], queries.indptr), queries.shape)
        apart = None if self.sources is None else (self.sources[span], self.sources)
        budget = self.depth * _POSTINGS_PER_NEIGHBOUR
        products = largest_products(rarest_first, self.index.mapped(), self.depth + 1, budget, apart)
        return without_own_column(products, np.arange(span.start, span.stop))


def _heaviest_postings(
    sources: np.ndarray | None, budget: int, postings: sparse.csr_array, _: slice
) -> sparse.csr_array:
    """Keep what a query may read of each token.

    With sources, the heaviest come first, and there are enough to fill the budget without any one source.
    """
    if sources is None:
        return largest_entries(postings, budget)
    columns = {"token": entry_rows(postings), "record": postings.indices, "weight": postings.data}
    entries = pl.DataFrame(columns | {"source": sources[postings.indices]}).sort("token", -pl.col("weight"), "record")
    turn = pl.int_range(pl.len())
    entries = entries.filter(turn.over("token", "source") < budget).filter(turn.over("token") < 2 * budget)
    starts = np.searchsorted(entries["token"], np.arange(postings.shape[0] + 1))
    return sparse.csr_array((entries["weight"].to_numpy(), entries["record"].to_numpy(), starts), postings.shape)
