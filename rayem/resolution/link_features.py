"""Describe each link by the other links around its two records, for the second stage.

Every feature is the same with the link's two records swapped, and none reads a label. The work for one link is bounded,
however many links its records have.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from rayem.resolution.clustering import clusterings
from rayem.resolution.links import Links
from rayem.resolution.sparse_rows import (
    entry_ranks,
    entry_rows,
    largest_entries,
    only_entries,
    row_products,
    with_entries,
)

_MOST_NEIGHBOURS = 30
"""Two records' neighbours are compared on this many of the strongest links of each."""
_WEAK = 0.02
"""A link of this probability or less does not make its records neighbours."""
_TRIAL_THRESHOLDS = (0.5, 0.15)
"""The probabilities at which the records are clustered on trial."""

Feature = tuple[str, np.ndarray]
"""A feature's name, and its value for each link."""


def link_features(links: Links, probability: np.ndarray) -> Iterator[Feature]:
    """Yield the features of all links, given each link's `probability` of being a match.

    A stored second stage knows its features by their order here. A change to that order, or to what a feature means,
    needs a new `second_stage.VERSION`.
    """
    graph = _Graph(links)
    similarity = np.clip(np.nan_to_num(links.similarity), 0, None)
    yield from _rivals(graph, "probability", probability)
    yield from _rivals(graph, "similarity", similarity)
    yield from _shared_neighbours(graph, probability)
    yield from _trial_clusters(graph, links, probability, similarity)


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
    yield from graph.at_entries(f"{name}: rank", ranks)
    yield from graph.at_entries(f"{name}: lead over the best rival", matrix.data - rival)
    yield from graph.at_entries(f"{name}: share beside the best rival", matrix.data / (matrix.data + rival + 1e-9))
    yield from graph.at_records(f"{name}: record's best", best)
    yield from graph.at_records(f"{name}: record's sum", matrix.sum(axis=1))


def _shared_neighbours(graph: _Graph, probability: np.ndarray) -> Iterator[Feature]:
    """Compare the two records' vectors of link probabilities, in which a record has 1 for itself."""
    matrix = graph.matrix(probability)
    neighbours = largest_entries(only_entries(matrix, matrix.data > _WEAK), _MOST_NEIGHBOURS)
    neighbours = neighbours + sparse.eye_array(matrix.shape[0], dtype=np.float32, format="csr")
    shared = graph.dot_products(neighbours)
    (_, lighter), (_, heavier) = graph.at_records("squared length", neighbours.power(2).sum(axis=1))
    yield "neighbours: shared third records", shared - 2 * probability * (probability > _WEAK)
    yield "neighbours: cosine", shared / np.sqrt(lighter * heavier)
    yield "neighbours: shared part of the fewer", shared / lighter
    yield "neighbours: shared part of the more", shared / heavier


def _trial_clusters(graph: _Graph, links: Links, probability: np.ndarray, similarity: np.ndarray) -> Iterator[Feature]:
    """Cluster by average linkage, and describe all the links between a link's two clusters, or within its one."""
    trials = clusterings(replace(links, score=probability), _TRIAL_THRESHOLDS, "average", False)
    for threshold, cluster in zip(_TRIAL_THRESHOLDS, trials, strict=True):
        sizes, first, second = np.bincount(cluster), cluster[links.left], cluster[links.right]
        keys = np.minimum(first, second).astype(np.int64) * len(sizes) + np.maximum(first, second)
        bundle = np.unique(keys, return_inverse=True)[1]
        scored, total = np.bincount(bundle)[bundle], np.bincount(bundle, probability)[bundle]
        pairs = np.where(first == second, sizes[first] * (sizes[first] - 1) / 2, sizes[first] * sizes[second])
        name = f"clusters at {threshold}"
        yield f"{name}: same", first == second
        yield from graph.at_records(f"{name}: size", sizes[cluster])
        yield f"{name}: share of pairs scored", scored / pairs
        yield f"{name}: mean over scored pairs", total / scored
        yield f"{name}: mean over all pairs", total / pairs
        yield f"{name}: mean similarity", np.bincount(bundle, similarity)[bundle] / scored
