"""Magellan's features: classic string and number similarities, picked per attribute by its type and length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Jaro, JaroWinkler, Levenshtein, Prefix

from rayem.comparing.plain import plain
from rayem.matchers.base import Pairs
from rayem.matchers.features.token_sets import BATCH, WeightedSets, token_step
from rayem.matchers.steps import Step
from rayem.text import codes, folded, grams, jaccard, words

Feature = tuple[str, str]
"""A feature names an attribute, and the similarity by which its two values are compared."""
_EDIT_CHARACTERS = 200
"""Edit distances are quadratic, so they compare this many characters."""


_TOKENISATIONS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "words": words,
    "codes": codes,
    "digits": lambda text: text.str.extract_all(r"\d+"),
    "trigrams": lambda text: grams("##" + text + "$$", 3),
}


@cache
def _step(attribute: str, tokenisation: str, plain_values: bool) -> Step:
    return token_step(_TOKENISATIONS[tokenisation](folded(pl.col(attribute))), plain_values)


class _Values:
    """One attribute of some pairs, in the forms that similarities need. Each has a row for either side."""

    def __init__(self, pairs: Pairs, attribute: str, plain_values: bool) -> None:
        self.pairs = pairs
        self._plain_values = plain_values
        rows, self._places = pairs.distinct_rows
        self._values = pairs.records.table[attribute].gather(rows)
        if plain_values:
            self._values = plain(self._values)
        self._text = folded(self._values)
        self._overlaps: dict[str, tuple[np.ndarray, ...]] = {}

    def _by_side(self, values: pl.Series) -> np.ndarray:
        return values.to_numpy()[self._places]

    @cached_property
    def absent(self) -> np.ndarray:
        return self._by_side(self._text == "")

    @cached_property
    def identity(self) -> np.ndarray:
        return self._by_side(self._text.rank("dense"))

    @cached_property
    def spellings(self) -> np.ndarray:
        return self._by_side(self._text.str.head(_EDIT_CHARACTERS))

    @cached_property
    def numbers(self) -> np.ndarray:
        return self._by_side(self._values.cast(pl.Float64, strict=False))

    def overlap(self, tokenisation: str) -> tuple[np.ndarray, ...]:
        """The number of tokens that each pair shares, and that its left and its right record have."""
        if tokenisation not in self._overlaps:
            sets = WeightedSets(self.pairs.records, _step(self._values.name, tokenisation, self._plain_values))
            sides = self.pairs.left_rows, self.pairs.right_rows
            self._overlaps[tokenisation] = sets.shared(*sides)[0], *map(sets.ids.sizes, sides)
        return self._overlaps[tokenisation]


@dataclass(frozen=True)
class _Overlap:
    tokenisation: str
    measure: Callable[..., np.ndarray]

    def __call__(self, values: _Values) -> np.ndarray:
        return self.measure(*values.overlap(self.tokenisation))


def _edit(scorer: Callable, values: _Values) -> np.ndarray:
    return process.cpdist(*values.spellings, scorer=scorer)


def _closeness(values: _Values) -> np.ndarray:
    a, b = values.numbers
    return 1 - np.abs(a - b) / np.maximum(np.maximum(np.abs(a), np.abs(b)), 1e-12)


SIMILARITIES: dict[str, Callable[[_Values], np.ndarray]] = {
    "exact": lambda values: np.equal(*values.identity),
    "closeness": _closeness,
    "difference": lambda values: np.abs(np.subtract(*values.numbers)),
    "edits": partial(_edit, Levenshtein.distance),
    "levenshtein": partial(_edit, Levenshtein.normalized_similarity),
    "jaro": partial(_edit, Jaro.similarity),
    "jaro_winkler": partial(_edit, JaroWinkler.similarity),
    "token_set": lambda values: _edit(fuzz.token_set_ratio, values) * 0.01,
    "trigram": _Overlap("trigrams", jaccard),
    "jaccard": _Overlap("words", jaccard),
    "shared_codes": _Overlap("codes", lambda shared, a, b: shared),
    "unshared_codes": _Overlap("codes", lambda shared, a, b: np.minimum(a, b) - shared),
    "digits": _Overlap("digits", jaccard),
    "shared_words": _Overlap("words", lambda shared, a, b: shared),
    "prefix": partial(_edit, Prefix.similarity),
    "unshared_words": _Overlap("words", lambda shared, a, b: np.minimum(a, b) - shared),
    "cosine": _Overlap("words", lambda shared, a, b: shared / np.sqrt(np.maximum(a * b, 1))),
    "overlap": _Overlap("words", lambda shared, a, b: shared / np.maximum(np.minimum(a, b), 1)),
}
_FOR_NUMBERS = ("exact", "closeness", "edits", "levenshtein")
_COUNTS = ("shared_codes", "unshared_codes", "shared_words", "unshared_words", "digits", "prefix")
_FOR_TEXT = (
    (1.2, ("exact", "edits", "levenshtein", "jaro", "jaro_winkler", "trigram")),
    (5, ("exact", "edits", "levenshtein", "jaro_winkler", "token_set", "trigram", "jaccard", "cosine")),
    (30, ("edits", "levenshtein", "token_set", "trigram", "jaccard", "cosine", "overlap", *_COUNTS)),
    (np.inf, ("trigram", "cosine", "overlap", *_COUNTS)),
)
"""The similarities for text. A column gets the first row whose bound its mean number of words does not exceed."""


def mean_words(column: pl.Series) -> float:
    """Return the mean number of words in a column's values, nulls aside."""
    return pl.select(words(folded(pl.lit(column.drop_nulls()))).list.len().mean()).item() or 0


def features_for(records: pl.DataFrame) -> list[Feature]:
    """Choose the similarities for each column that has values, by its type and its mean number of words."""

    def similarities(column: pl.Series) -> tuple[str, ...]:
        length = mean_words(column)
        return _FOR_NUMBERS if column.dtype.is_numeric() else next(names for most, names in _FOR_TEXT if length <= most)

    return [(column.name, name) for column in records if column.count() for name in similarities(column)]


def steps_for(features: Sequence[Feature], plain_values: bool = True) -> list[Step]:
    """Return the steps that tokenise the records for these features."""
    used = [(name, SIMILARITIES[similarity]) for name, similarity in features]
    steps = (_step(name, each.tokenisation, plain_values) for name, each in used if isinstance(each, _Overlap))
    return list(dict.fromkeys(steps))


def compute(features: Sequence[Feature], pairs: Pairs, plain_values: bool = True) -> np.ndarray:
    """Return a matrix of pairs by features, with NaN where either record has no value.

    Without `plain_values`, the values are compared as they are written.
    """
    return np.vstack([_of_batch(features, batch, plain_values) for batch in pairs.batches(BATCH)])


def _of_batch(features: Sequence[Feature], pairs: Pairs, plain_values: bool) -> np.ndarray:
    by_name = {name: _Values(pairs, name, plain_values) for name in dict(features)}
    matrix = np.empty((len(pairs), len(features)), np.float32)
    for place, (name, similarity) in enumerate(features):
        values = by_name[name]
        matrix[:, place] = np.where(values.absent.any(axis=0), np.nan, SIMILARITIES[similarity](values))
    return matrix
