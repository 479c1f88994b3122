"""The inner loops of the neighbour search. A sparse matrix comes as its `starts`, `columns` and `values`."""

import numpy as np

from rayem.compiled import Floats, Ints, Longs, kernel

_SPARE = 8
"""A floor is high enough once only so many more sums reach it than are wanted."""
_SCATTER = np.uint64(0x9E3779B1)
"""It keeps a run of columns from filling a run of slots."""
_CACHE_LINE = 16
"""The tokens, or the weights, that the processor fetches at once."""


@kernel
def top_products(
    starts: Longs,
    tokens: Ints,
    weights: Floats,
    index_starts: Longs,
    index_columns: Ints,
    index_values: Floats,
    width: int,
    count: int,
    budget: int,
    query_sources: Ints,
    sources: Ints,
) -> np.ndarray:
    """Return, for each query, a heap of its `count` largest products with the index. No value may be negative.

    An entry has the product's bits above the complement of its column, so that a tie goes to the first column.
    An unused entry is 0. The two arrays of sources are empty where there are none.
    """
    heaps = np.zeros((len(starts) - 1, count), np.int64)
    ends, slots = np.empty(len(tokens), np.int64), np.zeros((0, 2), np.int32)
    sums, touched, bits = slots.view(np.float32), np.empty(0, np.uint32), np.empty(0, np.int32)
    for query in range(len(heaps)):
        last, read, postings = starts[query], 0, 0
        while last < starts[query + 1] and read < budget:
            first, end = index_starts[tokens[last]], index_starts[tokens[last] + 1]
            others = end - first
            if len(sources):
                others, longest, end = 0, end, first
                while end < longest and others < budget:
                    others += sources[index_columns[end]] != query_sources[query]
                    end += 1
            ends[last] = end
            last, read, postings = last + 1, read + others, postings + end - first

        # The sums go into a hash table that stays in the cache. A slot has its column plus 1, and then its sum.
        size = 1024
        while size < min(4 * postings, width):
            size *= 2
        if size > len(slots):
            slots, touched, bits = (
                np.zeros((size, 2), np.int32),
                np.empty(size + 1, np.uint32),
                np.empty(size, np.int32),
            )
            sums = slots.view(np.float32)
        # Unsigned places spare Numba its check for a negative index.
        mask, found = np.uint64(size - 1), np.uint64(0)
        for entry in range(starts[query], last):
            weight = weights[entry]
            for posting in range(np.uint64(index_starts[tokens[entry]]), np.uint64(ends[entry])):
                column = index_columns[posting]
                slot = np.uint64(column) * _SCATTER & mask
                while np.int64(slots[slot, 0]) * (slots[slot, 0] - column - 1):
                    slot = slot + np.uint64(1) & mask
                touched[found] = slot
                found += np.uint64(slots[slot, 0] == 0)
                slots[slot, 0] = column + 1
                sums[slot, 1] += weight * index_values[posting]

        for place in range(found):
            bits[place] = slots[touched[place], 1]
        for place in range(found if len(sources) else np.uint64(0)):
            bits[place] *= sources[slots[touched[place], 0] - 1] != query_sources[query]
        # Halving finds a floor that few sums reach, so that the heap seldom has to move.
        floor, ceiling, reaching = np.int32(1), np.int32(0x7F800000), np.int32(found)
        while ceiling - floor > 1 and reaching > count + _SPARE:
            middle, above = np.int32(floor + (ceiling - floor) // 2), np.int32(0)
            for place in range(found):
                above = np.int32(above + np.int32(bits[place] >= middle))
            floor, ceiling, reaching = (middle, ceiling, above) if above >= count else (floor, middle, reaching)

        heap = heaps[query]
        for place in range(found):
            key = np.int64(bits[place]) << 32 | 0x100000000 - slots[touched[place], 0] if bits[place] >= floor else 0
            slots[touched[place], 0] = slots[touched[place], 1] = 0
            if key > heap[0]:
                parent, child = 0, 1
                while child < count:
                    child += child + 1 < count and heap[child + 1] < heap[child]
                    if heap[child] > key:
                        break
                    heap[parent] = heap[child]
                    parent, child = child, 2 * child + 1
                heap[parent] = key
    return heaps


@kernel
def dot_products(
    query_starts: Longs,
    query_tokens: Ints,
    query_weights: Floats,
    starts: Longs,
    tokens: Ints,
    weights: Floats,
    width: int,
    pair_starts: Longs,
    partners: Ints,
) -> np.ndarray:
    """Return the dot product of each query with each of its partners among the vectors."""
    products = np.zeros(len(partners), np.float32)
    dense = np.zeros(width, np.float32)
    for query in range(len(query_starts) - 1):
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_tokens[entry]] = query_weights[entry]
        # This loop waits for no sum, so the processor fetches all partners from memory side by side.
        for pair in range(pair_starts[query], pair_starts[query + 1]):
            for place in range(starts[partners[pair]], starts[partners[pair] + 1], _CACHE_LINE):
                products[pair] = weights[np.uint64(place)] + tokens[np.uint64(place)] + products[pair]
        for pair in range(pair_starts[query], pair_starts[query + 1]):
            total = np.float32(0)
            for place in range(np.uint64(starts[partners[pair]]), np.uint64(starts[partners[pair] + 1])):
                total += weights[place] * dense[np.uint32(tokens[place])]
            products[pair] = total
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_tokens[entry]] = 0
    return products


@kernel
def counted_ranks(starts: Longs, values: Floats) -> np.ndarray:
    """Return how many entries of its row come before each: the larger ones, and the equal ones that stand earlier."""
    ranks = np.empty(len(values), np.int32)
    for row in range(len(starts) - 1):
        own = values[starts[row] : starts[row + 1]]
        for place in range(len(own)):
            value, rank = own[place], 0
            for other in range(len(own)):
                rank += (own[other] > value) | ((own[other] == value) & (other < place))
            ranks[starts[row] + place] = rank
    return ranks


@kernel
def among_largest(starts: Longs, values: Floats, count: int) -> np.ndarray:
    """Mark each entry that fewer than `count` entries of its row come before."""
    kept = np.ones(len(values), np.bool_)
    for row in range(len(starts) - 1):
        own = values[starts[row] : starts[row + 1]]
        if len(own) > count:
            least = np.partition(own, len(own) - count)[len(own) - count]
            ties = count - np.sum(own > least)
            for place in range(len(own)):
                ties -= own[place] == least
                kept[starts[row] + place] = own[place] > least or (own[place] == least and ties >= 0)
    return kept


@kernel
def entries_between(
    starts: Longs, columns: Ints, values: Floats, low: int, high: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the column counted from `low`, and the value of the `count` entries from there up to `high`."""
    own_rows, own_columns, own_values = (
        np.empty(count, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
    )
    found = 0
    for row in range(len(starts) - 1):
        place, left = starts[row], starts[row + 1] - starts[row]
        while left > 1:
            half = left >> 1
            place += half * (columns[place + half - 1] < low)
            left -= half
        while place < starts[row + 1] and columns[place] < high and found < count:
            own_rows[found], own_columns[found], own_values[found] = row, columns[place] - low, values[place]
            found += columns[place] >= low
            place += 1
    return own_rows, own_columns, own_values
