"""Describe each link by the other links around its two records, for the second stage.

Every feature is the same with the link's two records swapped, and none reads a label. The work for one link is bounded,
however many links its records have.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from rayem.resolution.links import Links
from rayem.resolution.sparse_rows import (
    entry_ranks,
    entry_rows,
    largest_entries,
    only_entries,
    row_products,
    with_entries,
)

_MOST_NEIGHBOURS = 40
"""Two records' neighbours are compared on this many of the strongest links of each."""
_WEAK = 0.02
"""A link of this probability or less does not make its records neighbours."""
_OWN_WEIGHT = 0.05
"""In a mean over third records, the link itself counts this much, so that the mean exists where there are none."""

Feature = tuple[str, np.ndarray]
"""A feature's name, and its value for each link."""


def link_features(links: Links, probability: np.ndarray) -> Iterator[Feature]:
    """Yield the features of all links, given each link's `probability` of being a match.

    A stored second stage knows its features by their order here. A change to that order, or to what a feature means,
    needs a new `second_stage.VERSION`.
    """
    graph = _Graph(links)
    probability, similarity = probability.astype(np.float32), np.nan_to_num(links.similarity).clip(0).astype(np.float32)
    yield from _rivals(graph, "probability", probability)
    yield from _rivals(graph, "similarity", similarity)
    yield from _shared_neighbours(graph, probability)


class _Graph:
    """The links as a symmetric sparse matrix of records by records, in which each link has an entry at either end."""

    def __init__(self, links: Links) -> None:
        self.left, self.right, count = links.left, links.right, len(links.left)
        rows = np.concatenate([links.left, links.right], dtype=np.int32)
        columns = np.concatenate([links.right, links.left], dtype=np.int32)
        ends = np.arange(2 * count, dtype=np.int32)
        self._ends = sparse.csr_array((ends, (rows, columns)), shape=(links.records, links.records))
        self._link_of_entry = self._ends.data % max(count, 1)
        self._entry_of_end = np.empty_like(ends)
        self._entry_of_end[self._ends.data] = ends
        self._left_ends = only_entries(self._ends, self._ends.data < count)

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        """Return the matrix that holds each link's value in both of its entries."""
        return with_entries(self._ends, values.astype(np.float32)[self._link_of_entry])

    def at_entries(self, name: str, values: np.ndarray) -> Iterator[Feature]:
        """Turn a value for each entry into two features: the lesser and the greater of a link's two."""
        return _unordered(name, *values[self._entry_of_end].reshape(2, -1))

    def at_records(self, name: str, values: np.ndarray) -> Iterator[Feature]:
        """Turn a value for each record into two features: the lesser and the greater of a link's two."""
        return _unordered(name, values[self.left], values[self.right])

    def dot_products(self, vectors: sparse.csr_array) -> np.ndarray:
        """Return, for each link, the dot product of its two records' rows in `vectors`."""
        products = np.empty(len(self.left), np.float32)
        products[self._left_ends.data] = row_products(vectors, vectors, self._left_ends)
        return products


def _unordered(name: str, first: np.ndarray, second: np.ndarray) -> Iterator[Feature]:
    yield f"{name}, lesser", np.minimum(first, second)
    yield f"{name}, greater", np.maximum(first, second)


def _rivals(graph: _Graph, name: str, values: np.ndarray) -> Iterator[Feature]:
    """Compare each link's value with those of its rivals, which are the other links of the same record."""
    matrix = graph.matrix(values)
    rows, ranks = entry_rows(matrix), entry_ranks(matrix)
    best, runner_up = np.zeros((2, matrix.shape[0]), np.float32)
    best[rows[ranks == 0]], runner_up[rows[ranks == 1]] = matrix.data[ranks == 0], matrix.data[ranks == 1]
    rival = np.where(ranks == 0, runner_up[rows], best[rows])
    yield name, values
    yield from graph.at_entries(f"{name}: rank", _ranks_with_ties(matrix, ranks))
    yield from graph.at_entries(f"{name}: lead over the best rival", matrix.data - rival)
    yield from graph.at_entries(f"{name}: share beside the best rival", matrix.data / (matrix.data + rival + 1e-9))
    yield from graph.at_records(f"{name}: record's best", best)
    yield from graph.at_records(f"{name}: record's sum", matrix.sum(axis=1))


def _ranks_with_ties(matrix: sparse.csr_array, ranks: np.ndarray) -> np.ndarray:
    """Give equal entries of a row the best of their `ranks`, so that the order of the records does not part them."""
    row_starts = np.repeat(matrix.indptr[:-1], np.diff(matrix.indptr))
    places, ordered = row_starts + ranks, np.empty_like(matrix.data)
    ordered[places] = matrix.data
    run_starts = np.where(ordered != np.roll(ordered, 1), np.arange(matrix.nnz, dtype=np.int32), row_starts)
    return np.asarray(np.maximum.accumulate(run_starts)[places] - row_starts)


def _shared_neighbours(graph: _Graph, probability: np.ndarray) -> Iterator[Feature]:
    """Describe what third records say about each link.

    A third record supports the link (a, b) by p(a, c) p(b, c). It opposes it by (1 − p(a, c)) p(b, c), but only if
    (a, c) was scored: a pair that was never a candidate is no evidence either way.
    """
    matrix = graph.matrix(probability)
    strongest = largest_entries(matrix, _MOST_NEIGHBOURS)
    scored = with_entries(strongest, np.ones_like(strongest.data))
    neighbours = only_entries(strongest, strongest.data > _WEAK)
    support = graph.dot_products(neighbours)
    yield "support", support

    # These compare the two records' rows of probabilities, in which each record has 1 for itself.
    overlap = support + 2 * probability
    (_, lighter), (_, heavier) = graph.at_records("squared length", neighbours.power(2).sum(axis=1) + 1)
    yield "neighbours: cosine", overlap / np.sqrt(lighter * heavier)
    yield "neighbours: shared part of the fewer", overlap / lighter
    yield "neighbours: shared part of the more", overlap / heavier

    evidence, supporting = row_products(scored, neighbours, matrix), graph.matrix(support).data
    yield from graph.at_entries("opposition", evidence - supporting)
    mean = (supporting + _OWN_WEIGHT * matrix.data) / (evidence + _OWN_WEIGHT)
    yield from graph.at_entries("mean probability with the other's neighbours", mean)
    yield from graph.at_records("candidates", np.diff(matrix.indptr))
