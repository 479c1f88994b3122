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
) -> np.ndarray:
    """Return, for each query, a heap of its `count` largest products with the index. No value may be negative.

    An entry has the product's bits above the complement of its column, so that a tie goes to the first column.
    An unused entry is 0.
    """
    heaps = np.zeros((len(starts) - 1, count), np.int64)
    sums = np.zeros(width, np.float32)
    bits = sums.view(np.int32)
    touched = np.empty(width + 1, np.uint32)
    for query in range(len(heaps)):
        found = 0
        for entry in range(starts[query], starts[query + 1]):
            token, weight = tokens[entry], weights[entry]
            # Unsigned places spare Numba its check for a negative index.
            for posting in range(np.uint64(index_starts[token]), np.uint64(index_starts[token + 1])):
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
            if key > heap[0]:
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
