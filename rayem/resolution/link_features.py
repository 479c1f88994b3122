"""Describe each link by the other links around its two records, for the second stage.

Every feature is the same with the link's two records swapped, and none reads a label. The work for one link is bounded,
however many links its records have.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import logit

from rayem.compiled import Floats, Ints, Longs, kernel
from rayem.ragged import Ragged, row_sums
from rayem.resolution.link_graph import WEAK, link_values
from rayem.workspace import Arrays

_OWN_WEIGHT = 0.05
"""In a mean over third records, the link itself counts this much, so that the mean exists where there are none."""
BATCH = 10_000
"""The most links whose features are worked out at once."""

LOG_ODDS = "probability: log-odds"
Feature = tuple[str, np.ndarray]
"""A feature's name, and its value for each link."""


def link_features(graph: Arrays, calibration: np.ndarray, pairs: pl.DataFrame) -> dict[str, np.ndarray]:
    """Return the features of some of the graph's links, which was made with this calibration.

    A stored second stage knows its features by these names. So a feature keeps its meaning for good, and a changed one
    takes a new name.
    """
    batches = [dict(_features(graph, calibration, pairs[at : at + BATCH])) for at in range(0, pairs.height or 1, BATCH)]
    return (
        {name: np.concatenate([each[name] for each in batches]) for name in batches[0]} if batches[1:] else batches[0]
    )


def _features(graph: Arrays, calibration: np.ndarray, pairs: pl.DataFrame) -> Iterator[Feature]:
    ends, values = (pairs["left"].to_numpy(), pairs["right"].to_numpy()), link_values(pairs, calibration)
    for name, own in values.items():
        yield from _beside_rivals(name, own, graph[name], graph[f"{name} sum"], ends)
    yield LOG_ODDS, logit(values["probability"].clip(1e-4, 1 - 1e-4))
    yield from _shared_neighbours(graph, ends, values["probability"])


def _beside_rivals(
    name: str, values: np.ndarray, rivals: Ragged, sums: np.ndarray, ends: tuple[np.ndarray, np.ndarray]
) -> Iterator[Feature]:
    """A link's rivals are the other links of the same record."""
    ranks, best, rival = np.stack([_standing(rivals.starts, rivals.values, end, values) for end in ends], axis=1)
    yield name, values
    yield from _unordered(f"{name}: rank", ranks)
    yield from _unordered(f"{name}: lead over the best rival", values - rival)
    yield from _unordered(f"{name}: share beside the best rival", values / (values + rival + 1e-9))
    yield from _unordered(f"{name}: record's best", best)
    yield from _unordered(f"{name}: record's sum", np.stack([sums[end] for end in ends]))


def _shared_neighbours(
    graph: Arrays, ends: tuple[np.ndarray, np.ndarray], probability: np.ndarray
) -> Iterator[Feature]:
    """Describe what third records say about each link.

    A third record supports the link (a, b) by p(a, c) p(b, c). It opposes it by (1 − p(a, c)) p(b, c), but only if
    (a, c) was scored: a pair that was never a candidate is no evidence either way.
    """
    strongest: Ragged = graph["strongest"]
    counts, terms = _third_records(strongest.starts, strongest.values, graph["strengths"], *ends, WEAK)
    support, *evidence = map(row_sums, terms, counts)
    yield "support", support

    # These compare the two records' rows of probabilities, in which each record has 1 for itself.
    lengths = [graph["squared length"][end] for end in ends]
    overlap, lighter, heavier = support + 2 * probability, np.minimum(*lengths), np.maximum(*lengths)
    yield "neighbours: cosine", overlap / np.sqrt(lighter * heavier)
    yield "neighbours: shared part of the fewer", overlap / lighter
    yield "neighbours: shared part of the more", overlap / heavier

    yield from _unordered("opposition", np.stack(evidence) - support)
    mean = (support + _OWN_WEIGHT * probability) / (np.stack(evidence) + _OWN_WEIGHT)
    yield from _unordered("mean probability with the other's neighbours", mean)
    yield from _unordered("candidates", np.stack([graph["probability"].sizes(end) for end in ends]))


def _unordered(name: str, at_both_ends: np.ndarray) -> Iterator[Feature]:
    yield f"{name}, lesser", np.minimum(*at_both_ends)
    yield f"{name}, greater", np.maximum(*at_both_ends)


@kernel
def _standing(starts: Longs, falling: Floats, records: Ints, values: Floats) -> np.ndarray:
    """Return three rows: each value's rank among its record's, the best of those, and the best of the others.

    Equal values share the best of their ranks, so that the order of the records does not part them.
    """
    figures = np.empty((3, len(records)), np.float32)
    for link in range(len(records)):
        first, count = starts[records[link]], starts[records[link] + 1] - starts[records[link]]
        rank, left = 0, count
        while left > 1:
            half = left >> 1
            rank += half * (falling[np.uint64(first + rank + half - 1)] > values[link])
            left -= half
        figures[0, link], figures[1, link] = rank, falling[first]
        figures[2, link] = falling[first + (rank == 0)] if count > 1 else 0
    return figures


@kernel
def _third_records(
    starts: Longs, others: Ints, strengths: Floats, left: Ints, right: Ints, weak: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return three rows of each link's number of terms, and three rows of all those terms.

    They are p(a, c) p(b, c), p(b, c) and p(a, c), for each third record c that both have, where no factor is weak.
    """
    room = 1
    for link in range(len(left)):
        room += starts[left[link] + 1] - starts[left[link]]
    counts, terms = np.empty((3, len(left)), np.int64), np.empty((3, room), np.float32)
    both = of_right = of_left = np.uint64(0)
    for link in range(len(left)):
        here, there = np.uint64(starts[left[link]]), np.uint64(starts[right[link]])
        here_end, there_end = np.uint64(starts[left[link] + 1]), np.uint64(starts[right[link] + 1])
        before = both, of_right, of_left
        while here < here_end and there < there_end:
            one, other, own, theirs = others[here], others[there], strengths[here], strengths[there]
            terms[0, both], terms[1, of_right], terms[2, of_left] = own * theirs, theirs, own
            both += np.uint64((one == other) & (own > weak) & (theirs > weak))
            of_right += np.uint64((one == other) & (theirs > weak))
            of_left += np.uint64((one == other) & (own > weak))
            here += np.uint64(one <= other)
            there += np.uint64(one >= other)
        counts[0, link], counts[1, link], counts[2, link] = both - before[0], of_right - before[1], of_left - before[2]
    return counts, terms
