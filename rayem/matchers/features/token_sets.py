"""Each record's set of tokens, prepared once, and the tokens that the two records of a pair share."""

from functools import partial

import numpy as np
import polars as pl

from rayem.comparing.plain import plain_table
from rayem.compiled import Floats, Longs, Shorts, kernel
from rayem.matchers.base import Records
from rayem.matchers.steps import Arrays, Step
from rayem.ragged import Ragged, row_sums
from rayem.search.sparse_rows import with_entries
from rayem.text import distinct_values, jaccard, token_ids, vocabulary_and_matrix

BATCH = 20_000
"""The most pairs whose tokens are gathered at once."""
_LAST_PLACE = 0xFFFF
_NO_WEIGHTS = pl.DataFrame(schema={"token": pl.String, "weight": pl.Float32})


def token_step(tokens: pl.Expr, plain: bool = False) -> Step:
    """Return the step that tokenises records, or their `plain` values. Every model that tokenises alike shares it."""
    # A process whose Polars hashes differently gives another text here, and so never reads these ids.
    hashing = token_ids(pl.Series(["rayem"])).item()
    return Step("tokens", partial(_tokenised, tokens, plain), f"{hashing} {plain} {tokens.meta.serialize().hex()}")


def _tokenised(tokens: pl.Expr, plain: bool, records: pl.DataFrame) -> Arrays:
    """Return each record's token ids in rising order, with each token's place in the record's alphabetical order."""
    records, copies = distinct_values(records, tokens)
    values = plain_table(records) if plain else records
    vocabulary, matrix = vocabulary_and_matrix(values.select(tokens).to_series())
    places = np.arange(1, matrix.nnz + 1) - np.repeat(matrix.indptr[:-1], np.diff(matrix.indptr))
    ids = token_ids(vocabulary).to_numpy()
    order = ids.argsort()
    by_id = with_entries(matrix, places.clip(max=_LAST_PLACE).astype(np.uint16)).tocsc()[:, order].tocsr()[copies]
    starts = by_id.indptr.astype(np.int64)
    return {"ids": Ragged(starts, ids[order][by_id.indices]), "places": Ragged(starts, by_id.data)}


class WeightedSets:
    """Every record's tokens in one tokenisation, with a model's weights. An unlisted token weighs 1.

    A record's total weight is summed when a pair first needs it.
    """

    def __init__(self, records: Records, step: Step, weights: pl.DataFrame = _NO_WEIGHTS) -> None:
        arrays = records.prepared(step)
        self.ids: Ragged = arrays["ids"]
        self._places: np.ndarray = arrays["places"].values
        self._weights = _hash_table(token_ids(weights["token"]).to_numpy(), weights["weight"].to_numpy())
        self._totals = np.full(len(self.ids), np.nan, np.float32)

    def shared(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the number of tokens that each pair shares, the sum of their weights, and the greatest of those.

        The weights are summed in the tokens' alphabetical order.
        """
        bounds = *self.ids.bounds(left), *self.ids.bounds(right)
        count, greatest, weights = _shared_weights(*bounds, self.ids.values, self._places, *self._weights)
        return count, row_sums(weights, count), greatest

    def _total(self, rows: np.ndarray) -> np.ndarray:
        if len(new := rows[np.isnan(self._totals[rows])]):
            new = pl.Series(new).unique().to_numpy()
            self._totals[new] = self.shared(new, new)[1]
        return self._totals[rows]

    def compare(self, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
        """Return seven features of each of up to `BATCH` pairs, which are NaN where either record has no token.

        They are the TF-IDF cosine, the shared part of the lighter record's weight, the Jaccard similarity, the number
        of shared tokens, the greatest shared weight, the total shared weight, and the lighter record's unshared weight.
        """
        count, mass, rarest = self.shared(left, right)
        totals = (self._total(left), self._total(right))
        light = np.minimum(*totals)
        heavy = np.maximum(*totals)
        light[light == 0] = np.nan
        absent = light * 0
        overlap = jaccard(count, self.ids.sizes(left), self.ids.sizes(right))
        cosine = mass / np.sqrt(light * heavy)
        return [cosine, mass / light, overlap + absent, count + absent, rarest + absent, mass + absent, light - mass]


@kernel
def _hash_table(ids: Longs, weights: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return each slot's token id and weight. A token has the first free slot from its low bits on."""
    size = 1
    while size <= 4 * len(ids):
        size *= 2
    slot_ids, slot_weights = np.full(size, -1, np.int64), np.full(size, 1, np.float32)
    for token in range(len(ids)):
        slot = ids[token] & size - 1
        while slot_ids[slot] >= 0:
            slot = slot + 1 & size - 1
        slot_ids[slot], slot_weights[slot] = ids[token], weights[token]
    return slot_ids, slot_weights


@kernel
def _shared_weights(
    left_starts: Longs,
    left_ends: Longs,
    right_starts: Longs,
    right_ends: Longs,
    ids: Longs,
    places: Shorts,
    slot_ids: Longs,
    slot_weights: Floats,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's number of shared tokens and their greatest weight, and then all their weights in a row."""
    room, longest = 1, 0
    for pair in range(len(left_starts)):
        room += min(left_ends[pair] - left_starts[pair], right_ends[pair] - right_starts[pair])
        longest = max(longest, left_ends[pair] - left_starts[pair])
    counts, greatest = np.zeros(len(left_starts), np.int64), np.zeros(len(left_starts), np.float32)
    weights, filled = np.empty(room, np.float32), 0
    alphabetical, own_weights = np.empty(longest, np.uint32), np.empty(longest, np.float32)
    is_shared = np.zeros(longest, np.uint8)
    for pair in range(len(left_starts)):
        start = left_starts[pair]
        left, right = ids[start : left_ends[pair]], ids[right_starts[pair] : right_ends[pair]]
        # Pairs come sorted, so one record's weights serve for several.
        if pair == 0 or start != left_starts[pair - 1] or left_ends[pair] != left_ends[pair - 1]:
            beyond = _LAST_PLACE - 1
            for token in range(len(left)):
                slot = left[token] & len(slot_ids) - 1
                while slot_ids[slot] >= 0 and slot_ids[slot] != left[token]:
                    slot = slot + 1 & len(slot_ids) - 1
                place = int(places[start + token]) - 1
                if place == _LAST_PLACE - 1:
                    place, beyond = beyond, beyond + 1
                alphabetical[place], own_weights[place] = token, slot_weights[slot]

        here = there = np.uint64(0)
        while here < len(left) and there < len(right):
            one, other = left[here], right[there]
            is_shared[here] = one == other
            here += np.uint64(one <= other)
            there += np.uint64(one >= other)
        first, heaviest = filled, np.float32(0)
        for place in range(len(left)):
            is_kept = is_shared[alphabetical[place]]
            is_shared[alphabetical[place]] = 0
            weights[np.uint64(filled)] = own_weights[place]
            filled += is_kept
            heaviest = max(heaviest, own_weights[place] * np.float32(is_kept))
        counts[pair], greatest[pair] = filled - first, heaviest
    return counts, greatest, weights[:filled]
