"""Magellan's features: classic string and number similarities, picked per attribute by its type and length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Jaro, JaroWinkler, Levenshtein, Prefix
from scipy import sparse

from rayem.matchers.base import Pairs
from rayem.text import codes, folded, grams, jaccard, token_matrix, words

Feature = tuple[str, str]
"""A feature names an attribute, and the similarity by which its two values are compared."""
_EDIT_CHARACTERS = 200
"""Edit distances are quadratic, so they compare this many characters."""


@dataclass
class _Attribute:
    """One column of every record, in the forms that similarities need. Each is made on first use."""

    column: pl.Series

    @cached_property
    def text(self) -> pl.Series:
        return self.column.to_frame().select(folded(pl.first())).to_series()

    @cached_property
    def absent(self) -> np.ndarray:
        return (self.text == "").to_numpy()

    @cached_property
    def identity(self) -> np.ndarray:
        return self.text.rank("dense").to_numpy()

    @cached_property
    def spellings(self) -> np.ndarray:
        return self.text.str.head(_EDIT_CHARACTERS).to_numpy()

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.column.cast(pl.Float64, strict=False).to_numpy()

    @cached_property
    def words(self) -> sparse.csr_array:
        return token_matrix(self.text.to_frame().select(words(pl.first())).to_series())

    @cached_property
    def codes(self) -> sparse.csr_array:
        return token_matrix(self.text.to_frame().select(codes(pl.first())).to_series())

    @cached_property
    def digits(self) -> sparse.csr_array:
        return token_matrix(self.text.str.extract_all(r"\d+"))

    @cached_property
    def trigrams(self) -> sparse.csr_array:
        return token_matrix(self.text.to_frame().select(grams("##" + pl.first() + "$$", 3)).to_series())


@dataclass
class _Attributes:
    table: pl.DataFrame
    made: dict[str, _Attribute] = field(default_factory=dict)

    def __getitem__(self, name: str) -> _Attribute:
        return self.made.setdefault(name, _Attribute(self.table[name]))


def _overlap(form: str, measure: Callable, values: _Attribute, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    tokens = getattr(values, form)
    sizes = np.diff(tokens.indptr)
    return np.asarray(measure(np.diff(tokens[left].multiply(tokens[right]).indptr), sizes[left], sizes[right]))


def _edit(scorer: Callable, scale: float, values: _Attribute, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return process.cpdist(values.spellings[left], values.spellings[right], scorer=scorer) * scale


def _closeness(values: _Attribute, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    a, b = values.numbers[left], values.numbers[right]
    return np.asarray(1 - np.abs(a - b) / np.maximum(np.maximum(np.abs(a), np.abs(b)), 1e-12))


SIMILARITIES: dict[str, Callable[[_Attribute, np.ndarray, np.ndarray], np.ndarray]] = {
    "exact": lambda values, left, right: values.identity[left] == values.identity[right],
    "closeness": _closeness,
    "difference": lambda values, left, right: np.abs(values.numbers[left] - values.numbers[right]),
    "edits": partial(_edit, Levenshtein.distance, 1),
    "levenshtein": partial(_edit, Levenshtein.normalized_similarity, 1),
    "jaro": partial(_edit, Jaro.similarity, 1),
    "jaro_winkler": partial(_edit, JaroWinkler.similarity, 1),
    "token_set": partial(_edit, fuzz.token_set_ratio, 0.01),
    "trigram": partial(_overlap, "trigrams", jaccard),
    "jaccard": partial(_overlap, "words", jaccard),
    "shared_codes": partial(_overlap, "codes", lambda shared, a, b: shared),
    "unshared_codes": partial(_overlap, "codes", lambda shared, a, b: np.minimum(a, b) - shared),
    "digits": partial(_overlap, "digits", jaccard),
    "shared_words": partial(_overlap, "words", lambda shared, a, b: shared),
    "prefix": partial(_edit, Prefix.similarity, 1),
    "unshared_words": partial(_overlap, "words", lambda shared, a, b: np.minimum(a, b) - shared),
    "cosine": partial(_overlap, "words", lambda shared, a, b: shared / np.sqrt(np.maximum(a * b, 1))),
    "overlap": partial(_overlap, "words", lambda shared, a, b: shared / np.maximum(np.minimum(a, b), 1)),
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
    counts = column.drop_nulls().to_frame().select(words(folded(pl.first())).list.len()).to_series()
    return float(counts.sum()) / max(len(counts), 1)


def features_for(records: pl.DataFrame) -> list[Feature]:
    """Choose the similarities for each column that has values, by its type and its mean number of words."""

    def similarities(column: pl.Series) -> tuple[str, ...]:
        length = mean_words(column)
        return _FOR_NUMBERS if column.dtype.is_numeric() else next(names for most, names in _FOR_TEXT if length <= most)

    return [(column.name, name) for column in records if column.count() for name in similarities(column)]


def compute(features: Sequence[Feature], pairs: Pairs) -> np.ndarray:
    """Return a matrix of pairs by features, with NaN where either record has no value."""
    attributes, left, right = pairs.records.derive(_Attributes), pairs.left_rows, pairs.right_rows
    matrix = np.empty((len(pairs), len(features)), np.float32)
    for start in range(0, len(pairs), 100_000):
        part = slice(start, start + 100_000)
        for place, (name, similarity) in enumerate(features):
            values = attributes[name]
            absent = values.absent[left[part]] | values.absent[right[part]]
            matrix[part, place] = np.where(absent, np.nan, SIMILARITIES[similarity](values, left[part], right[part]))
    return matrix
