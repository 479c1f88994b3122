"""The tokens that blocking cuts text into, and their weights in a record."""

from functools import reduce

import numpy as np
import polars as pl
from scipy import sparse

from rayem.rounding import power
from rayem.text import codes, grams, vocabulary_and_matrix, words
from rayem.trigrams import trigrams

_SPELLED_CHARACTERS = 300
"""Character n-grams come from this much of the start of a value."""
_SHORT_VALUE = 60
"""A value with more tokens than this, such as a description, has each of them weigh less."""
_LONGEST_ITEM = 40
"""A name and a value with more characters than this are taken for prose."""
_CODE_GRAM_WEIGHT = 1.5
"""A piece of a model number weighs this much beside a trigram or a word."""


def _tokenisations(text: pl.Expr) -> list[pl.Expr]:
    """Return the character trigrams, the words and the codes."""
    spelled = " " + text.str.head(_SPELLED_CHARACTERS).str.replace_all(r"[\W\p{Han}]+", " ").str.strip_chars() + " "
    return [trigrams(spelled, text), words(text), codes(text)]


def _code_grams(text: pl.Expr) -> pl.Expr:
    """Return the 4-grams of model numbers, which sellers cut short or add suffixes to.

    A model number has five or more letters and digits, of both kinds, so that a date or half a postcode is none. Only
    the 4-grams with a digit count.
    """
    models = codes(text).list.filter(pl.element().str.contains("[a-z]") & (pl.element().str.len_bytes() > 4))
    return grams(models.list.join(" "), 4).list.filter(pl.element().str.contains(r"^[a-z]*\d\w*$"))


def _named_values(text: pl.Expr) -> pl.Expr:
    """Return each item of a list such as `brand: acme; size: 4` as one token, so that a value counts with its name."""
    items = text.str.extract_all(r"[^;|\n]+")
    named = items.list.filter(pl.element().str.contains("[:=]")).list.eval(pl.element().str.replace_all(r"\W+", ""))
    return named.list.filter(pl.element().str.len_chars().is_between(1, _LONGEST_ITEM))


def _value_weights(values: pl.DataFrame) -> tuple[pl.Series, sparse.csr_array]:
    text = pl.first()
    kinds = [*_tokenisations(text), _code_grams(text), _named_values(text)]
    parts = [vocabulary_and_matrix(values.select(kind).to_series()) for kind in kinds]
    sizes = sum(np.diff(matrix.indptr) for _, matrix in parts[:3])
    discount = power(np.minimum(_SHORT_VALUE / np.maximum(sizes, 1), 1).astype(np.float32), 0.7)
    # A named value says as much in a long list as in a short one, so it has no discount.
    for (_, matrix), weight in zip(parts, (1, 1, 1, _CODE_GRAM_WEIGHT), strict=False):
        matrix.data *= weight * np.repeat(discount, np.diff(matrix.indptr))
    tokens = pl.concat(str(kind) + vocabulary for kind, (vocabulary, _) in enumerate(parts))
    return tokens, sparse.hstack([matrix for _, matrix in parts], format="csr")


def text_weights(columns: list[tuple[pl.Series, float]]) -> tuple[pl.Series, sparse.csr_array]:
    """Return the sorted tokens of these columns of folded text, each with its weight, and a matrix of records by those.

    A token starts with the number of its tokenisation. One that is in several columns has its greatest weight.
    """
    # Each distinct value is tokenised once.
    values = pl.concat(column for column, _ in columns).unique().sort()
    tokens, weights = _value_weights(values.to_frame())
    by_column = (weights[values.search_sorted(column).to_numpy()] * weight for column, weight in columns)
    return tokens, reduce(sparse.csr_array.maximum, by_column)
