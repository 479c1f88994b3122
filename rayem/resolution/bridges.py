"""Block the clusters again, so that an entity that is larger than a list of neighbours does not stay in islands.

Each round finds every cluster's nearest clusters by their summed TF-IDF vectors, scores a few random pairs between
them, and merges by average linkage on the mean score. Such a merge is a *bridge*.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rayem.packing import packed, unordered, unpacked
from rayem.resolution.chains import SMALL, Bridges
from rayem.resolution.clustering import Hierarchy
from rayem.resolution.links import LinkArrays
from rayem.resolution.nearest_clusters import NearestClusters
from rayem.resolution.recipe import Blocker
from rayem.resolution.resolution import LOWEST
from rayem.resolution.table import Table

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
_PAIRS = 6
_PAIRS_IN_DOUBT = 16

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows of some pairs, to the probability that each is a match."""


def find_bridges(table: Table, blocker: Blocker, islands: np.ndarray, score: Scorer, rounds: int) -> Bridges:
    """`islands` has each record's cluster. Two that would fit into one list of neighbours together need no bridge."""
    neighbours = blocker.neighbours or 0
    merges = Hierarchy.without_merges(table.height)
    if np.sort(np.bincount(islands))[-2:].sum() <= neighbours:
        return Bridges(merges, 0, np.full(table.height, SMALL))
    judge = _Judge(table, score, int(PAIRS_PER_NEIGHBOUR * neighbours * table.height))
    nearest = NearestClusters(table, blocker, islands)
    clusters, changed = islands, np.ones(islands.max() + 1, bool)
    doubtful = np.zeros((2, 0), int)
    for _ in range(rounds):
        sizes = np.bincount(clusters)
        first, second = nearest(clusters, changed & (sizes > 1), _NEAREST)
        needed = sizes[first] + sizes[second] > neighbours
        means = judge.means(clusters, first[needed], second[needed], _PAIRS)
        if not len(means.score):
            break
        found = Hierarchy.of(means, _JOINED_ABOVE, "average")
        merges = _with_bridges(merges, clusters, found)
        numbers = found.clusters(_JOINED_ABOVE)
        doubtful = numbers[np.hstack([doubtful, np.stack([means.left, means.right])[:, means.score > _DOUBTFUL]])]
        clusters, changed = numbers[clusters], np.bincount(numbers) > 1

    # Among the many islands of two large entities, some two look alike. So only whole clusters get a weak bridge.
    first, second = unpacked(np.unique(unordered(*doubtful[:, doubtful[0] != doubtful[1]])))
    found = Hierarchy.of(judge.means(clusters, first, second, _PAIRS_IN_DOUBT), LOWEST, "average")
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
        return LinkArrays(clusters.max() + 1, first[owners], second[owners], means)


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
