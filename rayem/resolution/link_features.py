"""Describe each link by the other links around its two records, for the second stage.

Every feature is the same with the link's two records swapped, and none reads a label. The work for one link is bounded,
however many links its records have.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import logit

from rayem.packing import packed
from rayem.resolution.links import LinkArrays
from rayem.search.sparse_rows import (
    largest_entries,
    only_entries,
    with_entries,
)

_MOST_NEIGHBOURS = 40
"""Two records' neighbours are compared on this many of the strongest links of each."""
_WEAK = 0.02
"""A link of this probability or less does not make its records neighbours."""
_OWN_WEIGHT = 0.05
"""In a mean over third records, the link itself counts this much, so that the mean exists where there are none."""
_TINY = np.float32(1e-30)
"""It keeps a link of probability 0 in a sparse matrix."""
_LAST_KEY = np.iinfo(np.int64).max

LOG_ODDS = "probability: log-odds"
Feature = tuple[str, np.ndarray]
"""A feature's name, and its value for each link."""


class LinkGraph:
    """What the features need to know of all of a table's links. It is flat arrays, which a node's workers share."""

    def __init__(self, links: LinkArrays, probability: np.ndarray) -> None:
        """`probability` is each link's, of being a match."""
        self._left, self._right = (side.astype(np.int32, copy=False) for side in (links.left, links.right))
        self._candidates = np.add(*(np.bincount(side, minlength=links.records) for side in (self._left, self._right)))
        similarity = np.nan_to_num(links.similarity).clip(0)
        self._rivals = {"probability": _Rivals(links, probability), "similarity": _Rivals(links, similarity)}
        one_way = sparse.csr_array(
            (self._rivals["probability"].values + _TINY, (self._left, self._right)), (links.records,) * 2
        )
        strongest = largest_entries(one_way + one_way.T, _MOST_NEIGHBOURS)
        self._scored = with_entries(strongest, np.ones(strongest.nnz, np.int8))
        self._neighbours = only_entries(strongest, strongest.data > _WEAK)
        self._squared_lengths = self._neighbours.power(2).sum(axis=1) + 1

    def features(self, links: slice | np.ndarray) -> Iterator[Feature]:
        """Yield the features of the links in these positions.

        A stored second stage knows its features by these names. So a feature keeps its meaning for good, and a changed
        one takes a new name.
        """
        ends = np.stack([self._left[links], self._right[links]])
        for name, rivals in self._rivals.items():
            yield from rivals.features(name, links, ends)
        yield LOG_ODDS, logit(self._rivals["probability"].values[links].clip(1e-4, 1 - 1e-4))
        yield from self._shared_neighbours(ends, self._rivals["probability"].values[links])

    def _shared_neighbours(self, ends: np.ndarray, probability: np.ndarray) -> Iterator[Feature]:
        """Describe what third records say about each link.

        A third record supports the link (a, b) by p(a, c) p(b, c). It opposes it by (1 − p(a, c)) p(b, c), but only if
        (a, c) was scored: a pair that was never a candidate is no evidence either way.
        """
        near = [self._neighbours[end] for end in ends]
        support = near[0].multiply(near[1]).sum(axis=1)
        yield "support", support

        # These compare the two records' rows of probabilities, in which each record has 1 for itself.
        overlap, (lighter, heavier) = support + 2 * probability, np.sort(self._squared_lengths[ends], axis=0)
        yield "neighbours: cosine", overlap / np.sqrt(lighter * heavier)
        yield "neighbours: shared part of the fewer", overlap / lighter
        yield "neighbours: shared part of the more", overlap / heavier

        evidence = np.stack([near[1 - side].multiply(self._scored[ends[side]]).sum(axis=1) for side in (0, 1)])
        yield from _unordered("opposition", evidence - support)
        mean = (support + _OWN_WEIGHT * probability) / (evidence + _OWN_WEIGHT)
        yield from _unordered("mean probability with the other's neighbours", mean)
        yield from _unordered("candidates", self._candidates[ends])


class _Rivals:
    """One value of each link, beside those of its rivals, which are the other links of the same record."""

    def __init__(self, links: LinkArrays, values: np.ndarray) -> None:
        self.values, sides = np.abs(values, dtype=np.float32), (links.left, links.right)
        self._sums = np.add(*(np.bincount(side, self.values, links.records) for side in sides)).astype(np.float32)
        # Two more keys end the array, so that a record with fewer than two links can read past its own.
        self._keys = np.concatenate([*(_sort_keys(side, self.values) for side in sides), [_LAST_KEY] * 2])
        self._keys.sort()
        self._starts = self._keys.searchsorted(packed(np.arange(links.records + 1), 0))
        self._best, self._runner_up = (
            (~self._keys[self._starts[:-1] + rank]).astype(np.uint32).view(np.float32) * (np.diff(self._starts) > rank)
            for rank in (0, 1)
        )

    def features(self, name: str, links: slice | np.ndarray, ends: np.ndarray) -> Iterator[Feature]:
        """Equal values share the best of their ranks, so that the order of the records does not part them."""
        values = self.values[links]
        keys = _sort_keys(ends, values).ravel()
        # A search in rising order keeps to the memory that the last one read.
        order, places = keys.argsort(), np.empty(len(keys), np.int64)
        places[order] = self._keys.searchsorted(keys[order])
        ranks = places.reshape(2, -1) - self._starts[ends]
        rival = np.where(ranks == 0, self._runner_up[ends], self._best[ends])
        yield name, values
        yield from _unordered(f"{name}: rank", ranks)
        yield from _unordered(f"{name}: lead over the best rival", values - rival)
        yield from _unordered(f"{name}: share beside the best rival", values / (values + rival + 1e-9))
        yield from _unordered(f"{name}: record's best", self._best[ends])
        yield from _unordered(f"{name}: record's sum", self._sums[ends])


def _sort_keys(records: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return integers that sort by record, and then by falling value. A float from 0 up sorts as its bits do."""
    return packed(records, ~values.view(np.uint32))


def _unordered(name: str, at_both_ends: np.ndarray) -> Iterator[Feature]:
    yield f"{name}, lesser", np.minimum(*at_both_ends)
    yield f"{name}, greater", np.maximum(*at_both_ends)
