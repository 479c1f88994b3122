"""Pick each entity's pairs. The result depends on the seed and the entity, never on which worker picks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rayem.benchmarks.planning import Quota
from rayem.benchmarks.pools import Pool, Side
from rayem.text import incidence, jaccard

SIMILAR_ENTITIES = 12
"""Hard non-matches are first sought in this many of the most similar entities. The number doubles as needed."""
COMMON = 1000
"""A word in more entities than this is ignored in the search for similar ones, which keeps the search linear."""
_RECORDS_COMPARED = 48
"""Of a larger entity, about this many records are compared, unless more pairs are needed."""


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the concatenation of `arange(start, start + size)` over all starts and sizes."""
    ends = np.cumsum(sizes)
    return np.repeat(starts - ends + sizes, sizes) + np.arange(ends[-1] if len(ends) else 0)


def _first_seen(values: np.ndarray) -> np.ndarray:
    return values[np.sort(np.unique(values, return_index=True)[1])]


def _descending(similarity: np.ndarray, tie_break: np.ndarray) -> np.ndarray:
    """Return `tie_break` sorted by falling similarity. The sort keys are distinct, so every machine's sort agrees."""
    return np.sort(((1 - similarity) * 2**24).astype(np.int64) << 32 | tie_break) & 0xFFFFFFFF


@dataclass(frozen=True)
class Sampler:
    """Picks the matches and non-matches that a pool's quotas ask for.

    Internally a pair is one number: its anchor's place times the number of partners, plus its partner's place.
    """

    pool: Pool
    quotas: list[Quota]
    words: sparse.csr_array
    negatives: str
    seed: tuple[int, int]

    def pairs(self, first: int, stop: int) -> np.ndarray:
        """Pick the pairs of the entities from `first` up to `stop`, as an array with a column for each pair.

        Its four rows hold the anchor's row, the partner's row, the quota's number and `min_ratio`, which is 0 for a
        match.
        """
        picked = [np.zeros((3, 0), np.int64)]
        for start in range(first, stop, 256):
            entities = np.arange(start, min(start + 256, stop))
            for entity, similar in zip(entities.tolist(), self._similar_entities(entities), strict=True):
                picked.append(self._entity_pairs(entity, similar))
        pair, quota, ratio = np.concatenate(picked, axis=1)
        anchor, partner = np.divmod(pair, self._partner_count)
        return np.stack([self.pool.anchors.rows[anchor], self.pool.partners.rows[partner], quota, ratio])

    @cached_property
    def _partner_count(self) -> int:
        return len(self.pool.partners.rows)

    def _entity_pairs(self, entity: int, similar: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([*self.seed, entity])
        counts = np.array([quota.matches[entity] for quota in self.quotas])
        if not counts.any():
            return np.zeros((3, 0), np.int64)
        # The sets that share a pool take their pairs ratio by ratio, so that all get equally hard ones.
        slots = np.array([quota.ratio + 1 for quota in self.quotas])
        quota = np.repeat(np.arange(len(counts)), counts * slots)
        ratio = np.repeat(ranges(0 * slots, slots), np.repeat(counts, slots))
        in_turn = np.sort(ratio << 40 | rng.integers(0, 1 << 36, len(ratio)) << 4 | quota)
        matches = int(counts.sum())
        pairs = [self._matches(entity, matches, rng), self._non_matches(entity, len(ratio) - matches, similar, rng)]
        return np.stack([np.concatenate(pairs), in_turn & 15, in_turn >> 40])

    def _matches(self, entity: int, count: int, rng: np.random.Generator) -> np.ndarray:
        anchors = self.pool.anchors.places(entity)
        partners = self.pool.partners.places(entity)
        size = max(_RECORDS_COMPARED, 3 * int(count**0.5))
        while (owned := self.pool.owns(anchors[:size, None], partners[:size])).sum() < count:
            size *= 2
        order = "random" if self.negatives == "random" else "mixed"
        return self._ordered(anchors[:size], partners[:size], owned, order, rng, alike_first=False)[:count]

    def _non_matches(self, entity: int, count: int, similar: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = max(_RECORDS_COMPARED, int(count**0.5))
        anchors = self.pool.anchors.places(entity)[:size]
        starts = self.pool.partners.starts
        pairs = np.zeros(0, np.int64)
        start = 0
        stop = SIMILAR_ENTITIES
        while len(pairs) < count and start < len(similar):
            others = similar[start:stop]
            partners = ranges(starts[others], np.minimum(starts[others + 1] - starts[others], size))
            owned = self.pool.owns(anchors[:, None], partners)
            pairs = np.append(pairs, self._ordered(anchors, partners, owned, self.negatives, rng, alike_first=True))
            start = stop
            stop = 2 * stop
        return pairs[:count] if len(pairs) >= count else self._filled_at_random(entity, pairs, count, rng)

    def _filled_at_random(self, entity: int, pairs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        anchors = self.pool.anchors.places(entity)
        possible = len(anchors) * self._partner_count
        owned = int(self.pool.capacity[1][entity])
        while len(pairs) < count:
            draws = 2 * count * possible // owned + 16
            drawn = rng.permutation(possible) if draws >= possible // 2 else rng.integers(0, possible, draws)
            anchor, partner = np.divmod(drawn + anchors[0] * self._partner_count, self._partner_count)
            allowed = self.pool.owns(anchor, partner) & (self.pool.partners.entity[partner] != entity)
            pairs = _first_seen(np.append(pairs, (anchor * self._partner_count + partner)[allowed]))
        return pairs[:count]

    def _ordered(
        self,
        anchors: np.ndarray,
        partners: np.ndarray,
        owned: np.ndarray,
        order: str,
        rng: np.random.Generator,
        *,
        alike_first: bool,
    ) -> np.ndarray:
        """Return the owned pairs in the order in which they are to be taken.

        `order` is "random"; "hard", for the hardest first; or "mixed", for the hardest not yet taken and a random one
        in turn.
        """
        shuffled = rng.permutation(np.flatnonzero(owned))
        pairs = (anchors[:, None] * self._partner_count + partners).ravel()[shuffled]
        if order == "random" or not len(pairs):
            return pairs
        similarity = self._similarity(anchors, partners).ravel()[shuffled]
        hardest = _descending(similarity if alike_first else 1 - similarity, np.arange(len(pairs)))
        if order == "hard":
            return pairs[hardest]
        turn = 2 * rng.permutation(len(pairs)) + 1
        turn[hardest] = np.minimum(turn[hardest], 2 * np.arange(len(pairs)))
        return pairs[np.argsort(turn)]

    def _similarity(self, anchors: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """Return the Jaccard similarity of each anchor's words to each partner's.

        It is computed as a dense product over the anchors' words, which is far quicker than slicing sparse matrices.
        """
        rows = np.append(self.pool.anchors.rows[anchors], self.pool.partners.rows[partners])
        starts = self.words.indptr[rows]
        sizes = self.words.indptr[rows + 1] - starts
        words = self.words.indices[ranges(starts, sizes)]
        split = len(anchors)
        anchor_words = np.unique(words[: sizes[:split].sum()])
        self._column_of_word[anchor_words] = np.arange(1, len(anchor_words) + 1)
        dense = np.zeros((len(rows), len(anchor_words) + 1), np.float32)
        dense[np.repeat(np.arange(len(rows)), sizes), self._column_of_word[words]] = 1
        self._column_of_word[anchor_words] = 0
        return jaccard(dense[:split] @ dense[split:].T, sizes[:split, None], sizes[split:])

    @cached_property
    def _column_of_word(self) -> np.ndarray:
        return np.zeros(self.words.shape[1], np.int32)

    @cached_property
    def _entity_words(self) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
        def union(side: Side) -> sparse.csr_array:
            return (incidence(side.entity, side.rows, (side.entities, self.words.shape[0])) @ self.words).sign()

        anchors = union(self.pool.anchors)
        partners = union(self.pool.partners)
        rare = np.flatnonzero(partners.sum(axis=0) <= COMMON)
        return anchors[:, rare], partners[:, rare].T.tocsr(), partners[:, rare].sum(axis=1)

    def _similar_entities(self, entities: np.ndarray) -> Iterator[np.ndarray]:
        """Yield for each entity the others that share a word with it, by falling Jaccard similarity of their words."""
        if self.negatives == "random":
            yield from np.zeros((len(entities), 0), np.int64)
            return
        anchors, partners, sizes = self._entity_words
        shared = anchors[entities] @ partners
        for entity, start, stop in zip(entities, shared.indptr, shared.indptr[1:], strict=False):
            others = shared.indices[start:stop]
            word_count = anchors.indptr[entity + 1] - anchors.indptr[entity]
            ranked = _descending(jaccard(shared.data[start:stop], word_count, sizes[others]), others)
            yield ranked[ranked != entity]
