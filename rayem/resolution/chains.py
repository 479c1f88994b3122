"""Keep a stray record from chaining two large clusters together.

A link joins such a record to one island, and a bridge joins it to another. Neither sees the rest of the two clusters.
"""

from dataclasses import dataclass

import numpy as np

from rayem.resolution.clustering import Hierarchy

SMALL = -1
"""It stands for the large cluster of a record that is in none."""


@dataclass(frozen=True, eq=False)
class Bridges:
    merges: Hierarchy
    scored: int
    """The number of pairs that the matcher was asked about."""
    large: np.ndarray
    """Each record's cluster after the rounds, where that is large."""

    def without_chains(self, linked: Hierarchy) -> tuple[Hierarchy, Hierarchy]:
        """Return the links' merges and the bridges that stand. Only a bridge between two large clusters joins them."""
        is_direct = (self.large[self.merges.first] != SMALL) & (self.large[self.merges.second] != SMALL)
        is_judged = np.append(np.zeros(len(linked.height), bool), is_direct)
        stands = _makes_no_chain(linked.joined(self.merges), self.large, is_judged)
        of_links, of_bridges = np.split(stands, [len(linked.height)])
        return linked if of_links.all() else linked.only(of_links), self.merges.only(of_bridges)


def _makes_no_chain(merges: Hierarchy, large: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
    """Return which merges stand, when the highest go first and none may connect two large clusters.

    `large` has each record's large cluster. A merge that `is_judged` on the two whole clusters always stands.
    """
    stands = np.ones(len(merges.height), bool)
    if len(np.unique(large[large != SMALL])) < 2:
        return stands

    # Only the merges that could ever lead to a large cluster need a turn.
    component = merges.clusters(-np.inf)
    near = np.flatnonzero(np.isin(component[merges.first], component[large != SMALL]))
    near = near[np.lexsort((merges.second[near], merges.first[near], -merges.height[near]))]
    rows, ends = np.unique([merges.first[near], merges.second[near]], return_inverse=True)
    parents, held = list(range(len(rows))), large[rows].tolist()

    def root(record: int) -> int:
        while parents[record] != record:
            parents[record] = parents[parents[record]]
            record = parents[record]
        return record

    for merge, one, other in zip(near.tolist(), *ends.tolist(), strict=True):
        one, other = root(one), root(other)
        is_chain = held[one] != held[other] and SMALL not in (held[one], held[other])
        if is_chain and not is_judged[merge]:
            stands[merge] = False
            continue
        parents[other] = one
        held[one] = max(held[one], held[other])
    return stands
