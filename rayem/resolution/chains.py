"""Keep a stray record from chaining two large clusters together.

A link joins such a record to one island, and a bridge joins it to another. Neither sees the rest of the two clusters.
"""

import numpy as np

from rayem.resolution.clustering import Hierarchy

SMALL = -1
"""It stands for the large cluster of a record that is in none."""


def makes_no_chain(merges: Hierarchy, large: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
    """Return which merges stand, when the highest go first and none may connect two large clusters.

    `large` has each record's large cluster. A merge that `is_judged` on the two whole clusters always stands.
    """
    stands = np.ones(len(merges.height), bool)
    if len(np.unique(large[large != SMALL])) < 2:
        return stands

    # Only the merges that could ever lead to a large cluster need a turn.
    component = merges.clusters(-np.inf)
    near = np.flatnonzero(np.isin(component[merges.first], component[large != SMALL]))
    near = near[np.argsort(-merges.height[near], stable=True)]
    parents, held = list(range(merges.records)), large.tolist()

    def root(record: int) -> int:
        while parents[record] != record:
            parents[record] = parents[parents[record]]
            record = parents[record]
        return record

    for merge, one, other in zip(near.tolist(), merges.first[near].tolist(), merges.second[near].tolist(), strict=True):
        one, other = root(one), root(other)
        is_chain = held[one] != held[other] and SMALL not in (held[one], held[other])
        if is_chain and not is_judged[merge]:
            stands[merge] = False
            continue
        parents[other] = one
        held[one] = max(held[one], held[other])
    return stands
