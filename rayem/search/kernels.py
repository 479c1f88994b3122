"""The inner loops of the neighbour search. A sparse matrix comes as its `starts`, `columns` and `values`."""

import numpy as np

from rayem.compiled import Floats, Ints, Longs, kernel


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
    sums = np.zeros(width, np.float32)
    bits = sums.view(np.int32)
    touched = np.empty(width + 1, np.uint32)
    for query in range(len(heaps)):
        found = read = 0
        for entry in range(starts[query], starts[query + 1]):
            if read >= budget:
                break
            weight, first, end = weights[entry], index_starts[tokens[entry]], index_starts[tokens[entry] + 1]
            others = end - first
            if len(sources):
                last, end, others = end, first, 0
                while end < last and others < budget:
                    others += sources[index_columns[end]] != query_sources[query]
                    end += 1
            read += others
            # Unsigned places spare Numba its check for a negative index.
            for posting in range(np.uint64(first), np.uint64(end)):
                column = np.uint32(index_columns[posting])
                before = sums[column]
                after = before + weight * index_values[posting]
                touched[np.uint64(found)] = column
                found += (before == 0) & (after != 0)
                sums[column] = after

        heap = heaps[query]
        for column in touched[:found]:
            key = np.int64(bits[column]) << 32 | 0xFFFFFFFF - np.int64(column)
            sums[column] = 0
            if key > heap[0] and (not len(sources) or sources[column] != query_sources[query]):
                place, child = 0, 1
                while child < count:
                    child += child + 1 < count and heap[child + 1] < heap[child]
                    if heap[child] > key:
                        break
                    heap[place] = heap[child]
                    place, child = child, 2 * child + 1
                heap[place] = key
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
    products = np.empty(len(partners), np.float32)
    dense = np.zeros(width, np.float32)
    for query in range(len(query_starts) - 1):
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_tokens[entry]] = query_weights[entry]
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
