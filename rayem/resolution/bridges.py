"""Block the clusters again, so that an entity that is larger than a list of neighbours does not stay in islands.

Each round finds every cluster's nearest clusters by their summed TF-IDF vectors, scores a few random pairs between
them, and merges by average linkage on the mean score. Such a merge is a *bridge*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from rayem.packing import packed, unordered, unpacked
from rayem.resolution.chains import SMALL
from rayem.resolution.clustering import Hierarchy
from rayem.resolution.links import LinkArrays
from rayem.resolution.recipe import Blocker
from rayem.resolution.resolution import LOWEST
from rayem.resolution.table import Table
from rayem.search.index import Searcher, pieces_of
from rayem.search.sparse_rows import largest_entries, row_products, unit_rows, with_entries
from rayem.search.tokens import rarest_first, record_vectors
from rayem.text import incidence

ROUNDS = 5
ISLANDS_AT = 0.6
"""The threshold at which the first clusters are cut. A bridge stands at thresholds below this times its mean score."""
PAIRS_PER_NEIGHBOUR = 0.5
"""All rounds together score at most this many pairs for each neighbour of each record."""
_JOINED_ABOVE = 0.5
"""Clusters with a higher mean score than this are one in the next round."""
_DOUBTFUL = 0.15
"""Two clusters with a mean score from this up to that are judged again, once the rounds have ended."""
_LISTS_IN_LARGE = 2
"""A cluster is large if it has more records than this many lists of neighbours."""
_NEAREST = 5
_SHORTLIST = 24
_PAIRS = 6
_PAIRS_IN_DOUBT = 16
_MEMBERS = 4
"""An island's vector is that of this many of its records, so that a large one does not make its own words common."""
_MOST_TOKENS = 400

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows of some pairs, to the probability that each is a match."""


@dataclass(frozen=True, eq=False)
class Bridges:
    merges: Hierarchy
    scored: int
    """The number of pairs that the matcher was asked about."""
    large: np.ndarray
    """Each record's cluster after the rounds, where that is large."""


def find_bridges(table: Table, blocker: Blocker, islands: np.ndarray, score: Scorer, rounds: int) -> Bridges:
    """`islands` has each record's cluster. Two that would fit into one list of neighbours together need no bridge."""
    neighbours = blocker.neighbours or 0
    merges = Hierarchy.without_merges(table.height)
    if np.sort(np.bincount(islands))[-2:].sum() <= neighbours:
        return Bridges(merges, 0, np.full(table.height, SMALL))
    judge = _Judge(table, score, int(PAIRS_PER_NEIGHBOUR * neighbours * table.height))
    members, vectors = _members(table, blocker, islands)
    clusters, changed = islands, np.ones(islands.max() + 1, bool)
    doubtful = np.zeros((2, 0), int)
    for _ in range(rounds):
        sizes = np.bincount(clusters)
        first, second = _nearest(clusters[members], vectors, changed & (sizes > 1), _NEAREST)
        needed = sizes[first] + sizes[second] > neighbours
        means = judge.means(clusters, first[needed], second[needed], _PAIRS)
        if not len(means.score):
            break
        found = Hierarchy.of(means, _JOINED_ABOVE, "average", False)
        merges = _with_bridges(merges, clusters, found)
        numbers = found.clusters(_JOINED_ABOVE)
        doubtful = numbers[np.hstack([doubtful, np.stack([means.left, means.right])[:, means.score > _DOUBTFUL]])]
        clusters, changed = numbers[clusters], np.bincount(numbers) > 1

    # Among the many islands of two large entities, some two look alike. So only whole clusters get a weak bridge.
    first, second = unpacked(np.unique(unordered(*doubtful[:, doubtful[0] != doubtful[1]])))
    found = Hierarchy.of(judge.means(clusters, first, second, _PAIRS_IN_DOUBT), LOWEST, "average", False)
    weak = replace(found, height=found.height.clip(max=_JOINED_ABOVE))
    is_large = np.bincount(clusters)[clusters] > _LISTS_IN_LARGE * neighbours
    return Bridges(_with_bridges(merges, clusters, weak), judge.scored, np.where(is_large, clusters, SMALL))


def _with_bridges(merges: Hierarchy, clusters: np.ndarray, found: Hierarchy) -> Hierarchy:
    """Add the merges that were `found` among these clusters to the `merges` of records."""
    row_of = np.unique(clusters, return_index=True)[1]
    return merges.joined(
        Hierarchy(merges.records, row_of[found.first], row_of[found.second], ISLANDS_AT * found.height)
    )


class _Judge:
    """Scores random pairs between clusters. Each call may spend half of what is left of the budget."""

    def __init__(self, table: Table, score: Scorer, budget: int) -> None:
        self._sources = table.sources
        self._score = score
        self._budget = budget
        self._rng = np.random.default_rng(0)
        self.scored = 0

    def means(self, clusters: np.ndarray, first: np.ndarray, second: np.ndarray, count: int) -> LinkArrays:
        """Return links between these clusters, each with the mean score of `count` pairs."""
        most = (self._budget - self.scored) // 2 // count
        one, other = first[:most].repeat(count), second[:most].repeat(count)
        drawn, left, right = random_pairs(clusters, one, other, self._sources, self._rng)
        pairs, places = np.unique(packed(left, right), return_index=True)
        self.scored += len(pairs)
        owners, owner = np.unique(drawn[places] // count, return_inverse=True)
        means = np.bincount(owner, self._score(*unpacked(pairs))) / np.bincount(owner) if len(pairs) else np.zeros(0)
        return LinkArrays(clusters.max() + 1, first[owners], second[owners], means, means, None)


def nearest_clusters(
    table: Table, blocker: Blocker, clusters: np.ndarray, searching: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair of a `searching` cluster and one of its nearest clusters of several records."""
    members, vectors = _members(table, blocker, clusters)
    return _nearest(clusters[members], vectors, searching, count)


def _members(table: Table, blocker: Blocker, islands: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the rows that stand for the islands of several records, and their vectors. The rows are shuffled."""
    turn, size = pl.int_range(pl.len()).over("island"), pl.len().over("island")
    members = np.flatnonzero(pl.DataFrame({"island": islands}).select((turn < _MEMBERS) & (size > 1)).to_series())
    return members, record_vectors(table.attributes(blocker.attributes)[members], table.mapper, blocker.plain_values)


def _nearest(
    cluster: np.ndarray, vectors: sparse.csr_array, searching: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair of a `searching` cluster and one of its nearest, once, the most similar first."""
    summed = incidence(cluster, np.arange(len(cluster)), (len(searching), len(cluster))) @ vectors
    summed = rarest_first(unit_rows(largest_entries(summed, _MOST_TOKENS)))
    search = Searcher(summed, None, _SHORTLIST)
    pairs, cosines = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
    for rows in pieces_of(np.flatnonzero(searching), None):
        shortlist = search(rows)
        nearest = largest_entries(with_entries(shortlist, row_products(summed[rows], summed, shortlist)), count).tocoo()
        pairs.append(unordered(rows[nearest.row], nearest.col))
        cosines.append(nearest.data)
    distinct, places = np.unique(np.concatenate(pairs), return_index=True)
    return unpacked(distinct[np.argsort(-np.concatenate(cosines)[places], stable=True)])


def random_pairs(
    clusters: np.ndarray, first: np.ndarray, second: np.ndarray, sources: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one pair between each two clusters: the place of those two, and the left and the right row.

    The pairs have their sides in the order that candidates have. One within a source is left out.
    """
    order, sizes = np.argsort(clusters, stable=True), np.bincount(clusters)
    starts = np.cumsum(sizes) - sizes
    one, other = (order[starts[side] + rng.integers(sizes[side])] for side in (first, second))
    rank = np.arange(len(clusters)) if sources is None else sources
    pairs = np.where(rank[one] < rank[other], packed(one, other), packed(other, one))
    apart = np.flatnonzero(rank[one] != rank[other])
    return apart, *unpacked(pairs[apart])
