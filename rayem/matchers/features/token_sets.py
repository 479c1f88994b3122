"""Each record's set of tokens, prepared once, and the tokens that the two records of a pair share."""

from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.comparing.plain import plain_table
from rayem.matchers.base import Records
from rayem.matchers.steps import Arrays, Step
from rayem.ragged import Ragged
from rayem.schema import only
from rayem.text import jaccard, token_ids, vocabulary_and_matrix

BATCH = 20_000
"""The most pairs whose tokens are gathered at once. `WeightedSets` needs it to be under 65,536."""
_ALL_IDS = 1 << 62
_LAST_PLACE = 0xFFFF


def token_step(tokens: pl.Expr, plain: bool = False) -> Step:
    """Return the step that tokenises records, or their `plain` values. Every model that tokenises alike shares it."""
    # A process whose Polars hashes differently gives another text here, and so never reads these ids.
    hashing = token_ids(pl.Series(["rayem"])).item()
    return Step("tokens", partial(_tokenised, tokens, plain), f"{hashing} {plain} {tokens.meta.serialize().hex()}")


def _tokenised(tokens: pl.Expr, plain: bool, records: pl.DataFrame) -> Arrays:
    """Return each record's token ids in rising order, with each token's place in the record's alphabetical order."""
    if plain:
        read = tokens.meta.root_names()
        records = plain_table(only(records, [name for name in records.columns if name in read]))
    vocabulary, matrix = vocabulary_and_matrix(records.select(tokens).to_series())
    places = np.arange(1, matrix.nnz + 1) - np.repeat(matrix.indptr[:-1], np.diff(matrix.indptr))
    ids = token_ids(vocabulary).to_numpy()[matrix.indices]
    starts = matrix.indptr.astype(np.int64)
    by_id = sparse.csr_array((places.clip(max=_LAST_PLACE).astype(np.uint16), ids, starts), (records.height, _ALL_IDS))
    by_id.sort_indices()
    return {"ids": Ragged(starts, by_id.indices), "places": Ragged(starts, by_id.data)}


class TokenSets:
    """Every record's tokens in one tokenisation. `matrix` is of records by token ids, and holds their places."""

    def __init__(self, records: Records, step: Step) -> None:
        arrays = records.prepared(step)
        self.ids: Ragged = arrays["ids"]
        places = arrays["places"].values
        self.matrix = sparse.csr_array((places, self.ids.values, self.ids.starts), (len(self.ids), _ALL_IDS))

    def shared(self, left: np.ndarray, right: np.ndarray) -> sparse.csr_array:
        """Return a row for each pair, of the tokens that both records have, with their places in the left one."""
        others = self.matrix[right]
        others.data[:] = 1
        return self.matrix[left].multiply(others)


class WeightedSets:
    """A table's token sets with a model's weights, of which an unlisted token has 1.

    A record's total weight is summed when a pair first needs it.
    """

    def __init__(self, sets: TokenSets, weights: pl.DataFrame) -> None:
        self._sets = sets
        self._ids = token_ids(weights["token"])
        self._weights = weights["weight"]
        self._totals = np.full(len(sets.ids), np.nan, np.float32)

    def _sums_and_greatest(self, rows: sparse.csr_array) -> np.ndarray:
        """Return the sum and the greatest of the weights in each of up to `BATCH` rows of a `TokenSets` matrix.

        Trees can split on a rounding error, so the sums are always taken in the tokens' alphabetical order.
        """
        count = np.diff(rows.indptr)
        weights = pl.Series(rows.indices).replace_strict(self._ids, self._weights, default=1, return_dtype=pl.Float32)
        # One integer holds the row, the place and the weight, so that a plain sort orders the weights.
        packed = np.repeat(np.arange(len(count), dtype=np.uint64) << 48, count)
        packed |= rows.data.astype(np.uint64) << 32
        packed |= weights.to_numpy().view(np.uint32)
        packed.sort()
        ordered = packed.astype(np.uint32).view(np.float32)
        starts = rows.indptr[:-1][count > 0]
        figures = np.zeros((2, len(count)), np.float32)
        figures[:, count > 0] = np.add.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
        return figures

    def _total(self, rows: np.ndarray) -> np.ndarray:
        if len(new := pl.Series(rows[np.isnan(self._totals[rows])]).unique().to_numpy()):
            self._totals[new] = self._sums_and_greatest(self._sets.matrix[new])[0]
        return self._totals[rows]

    def compare(self, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
        """Return seven features of each of up to `BATCH` pairs, which are NaN where either record has no token.

        They are the TF-IDF cosine, the shared part of the lighter record's weight, the Jaccard similarity, the number
        of shared tokens, the greatest shared weight, the total shared weight, and the lighter record's unshared weight.
        """
        shared = self._sets.shared(left, right)
        totals = (self._total(left), self._total(right))
        count = np.diff(shared.indptr)
        mass, rarest = self._sums_and_greatest(shared)
        light = np.minimum(*totals)
        heavy = np.maximum(*totals)
        light[light == 0] = np.nan
        absent = light * 0
        overlap = jaccard(count, self._sets.ids.sizes(left), self._sets.ids.sizes(right))
        cosine = mass / np.sqrt(light * heavy)
        return [cosine, mass / light, overlap + absent, count + absent, rarest + absent, mass + absent, light - mass]
