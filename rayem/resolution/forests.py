"""Join records along edges, with a disjoint-set forest."""

import numpy as np

from rayem.compiled import Bytes, Ints, kernel


@kernel
def component_numbers(first: Ints, second: Ints, records: int) -> np.ndarray:
    """Return each record's connected component. They are numbered from 0, in the order of their first records."""
    parents = np.arange(records, dtype=np.int32)
    for edge in range(len(first)):
        one, other = first[edge], second[edge]
        # This is Rem's algorithm, in which a parent always comes before its child.
        while parents[one] != parents[other]:
            if parents[one] < parents[other]:
                one, other = other, one
            above, parents[one] = parents[one], parents[other]
            one = above
    count = 0
    for record in range(records):
        is_root = parents[record] == record
        parents[record] = count if is_root else parents[parents[record]]
        count += is_root
    return parents


@kernel
def joining_edges(first: Ints, second: Ints, bits: Bytes) -> np.ndarray:
    """Take the edges in turn, and mark each that joins two sets in which no bit is set twice. A record has a row."""
    parents, held, taken = np.arange(len(bits)), bits.copy(), np.zeros(len(first), np.bool_)
    roots = np.empty(2, np.int64)
    for edge in range(len(first)):
        for side, record in enumerate((first[edge], second[edge])):
            while parents[record] != record:
                parents[record] = parents[parents[record]]
                record = parents[record]
            roots[side] = record
        if roots[0] != roots[1] and not np.any(held[roots[0]] & held[roots[1]]):
            parents[roots[1]], taken[edge] = roots[0], True
            held[roots[0]] |= held[roots[1]]
    return taken
