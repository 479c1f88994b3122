"""Normalise and tokenise text, in scripts written with spaces and without, and compare sets of tokens."""

import hashlib
from typing import TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from rayem.trigrams import trigram_entries

MAX_CHARACTERS = 2000
"""Similarity is judged on the start of a value, so that one huge field cannot stall a run."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
Text = TypeVar("Text", pl.Expr, pl.Series)


def folded(text: Text) -> Text:
    """Normalise text to lower case and NFKC, which turns full-width and similar forms into their plain letters.

    Null becomes the empty string, and text is cut to `MAX_CHARACTERS`.
    """
    return text.cast(pl.String).fill_null("").str.head(MAX_CHARACTERS).str.normalize("NFKC").str.to_lowercase()


def as_json(records: pl.DataFrame) -> pl.Series:
    """Write each record as a JSON object."""
    return records.to_struct().struct.json_encode()


def grams(text: pl.Expr, size: int, letter: str = ".") -> pl.Expr:
    """Return the character n-grams: every run of `size` characters that each fit the pattern `letter`.

    A regular expression's matches cannot overlap, so each offset takes a pass of its own.
    """
    if letter == ".":
        return pl.concat_list(text.str.slice(offset).str.extract_all(f"(?s).{{{size}}}") for offset in range(size))
    shifted = (text.str.replace_all(f"{letter}{{{offset}}}({letter}*)", "${1}") for offset in range(1, size))
    return pl.concat_list(part.str.extract_all(f"{letter}{{{size}}}") for part in (text, *shifted))


def words(text: pl.Expr) -> pl.Expr:
    """Split folded text into words. In scripts without spaces, each character bigram stands for a word."""
    spaced = text.str.extract_all(rf"[\p{{L}}\p{{M}}\p{{N}}--[{_UNSPACED}]]+")
    return pl.concat_list(spaced, grams(text, 2, f"[{_UNSPACED}]"))


def codes(text: pl.Expr) -> pl.Expr:
    """Extract model numbers and the like, without the punctuation that sellers place differently."""
    runs = text.str.replace_all(r"[-_/.]", "").str.extract_all(r"[a-z0-9]{3,}")
    return runs.list.filter(pl.element().str.contains(r"\d"))


def stable_hashes(texts: pl.Series, salt: str = "") -> np.ndarray:
    """Return a 64-bit hash of each text that is the same in every process and release, which Polars' own is not."""
    digests = bytearray()
    for start in range(0, len(texts), 100_000):
        own = (salt + texts[start : start + 100_000]).cast(pl.Binary).to_list()
        digests += b"".join([hashlib.blake2b(each, digest_size=8).digest() for each in own])
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def token_ids(tokens: pl.Series) -> pl.Series:
    """Return a 62-bit hash of each token. It does not depend on which other tokens there are."""
    return (tokens.hash() // 4).cast(pl.Int64)


def first_equal_rows(table: pl.DataFrame) -> np.ndarray:
    """Return, for each row, the first row that has the same values."""
    rows = table.to_struct("values").to_frame().with_row_index()
    return rows.select(pl.min("index").over("values")).to_series().to_numpy()


def distinct_values(table: pl.DataFrame, tokens: pl.Expr) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the distinct rows of the columns that `tokens` reads, and each record's place among those."""
    read = tokens.meta.root_names()
    table = pl.DataFrame([column for column in table if column.name in read])
    first = first_equal_rows(table)
    is_first = first == np.arange(len(first))
    return table.filter(is_first), (np.cumsum(is_first) - 1)[first]


def vocabulary_and_matrix(tokens: pl.Series) -> tuple[pl.Series, sparse.csr_array]:
    """Return a list column's distinct tokens in alphabetical order, and a binary matrix of its rows by those."""
    vocabulary, rows, columns = trigram_entries(tokens) if tokens.dtype == pl.String else _list_entries(tokens)
    # Turning the matrix sorts its rows in linear time.
    matrix = incidence(columns, rows, (len(vocabulary), len(tokens))).T.tocsr()
    matrix.data[:] = 1
    return vocabulary, matrix


def _list_entries(tokens: pl.Series) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    entries = tokens.alias("token").to_frame().with_row_index("row")
    rows, flat = entries.explode("token", empty_as_null=False, keep_nulls=False).drop_nulls()
    ids = token_ids(flat)
    vocabulary = flat.gather(ids.arg_unique()).sort()
    columns = ids.replace_strict(token_ids(vocabulary), np.arange(len(vocabulary), dtype=np.int32), default=0)
    # The copy lets go of the text of all the other tokens.
    return pl.Series(vocabulary.to_arrow(compat_level=pl.CompatLevel.oldest())), rows.to_numpy(), columns.to_numpy()


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a sparse matrix with a one at each distinct (row, column)."""
    places = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array((np.ones(len(rows), np.float32), places), shape=shape)


def connected_rows(left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
    """Return a number for each of `count` rows, which the rows that these pairs connect have in common."""
    return sparse.csgraph.connected_components(incidence(left, right, (count, count)), directed=False)[1]


def word_matrix(records: pl.DataFrame, height: int) -> sparse.csr_array:
    """Return a binary matrix of records by words, over all columns.

    `height` is the number of records, which a table without columns does not know.
    """
    if not records.width:
        return sparse.csr_array((height, 1), dtype=np.float32)
    joined = records.select(pl.concat_str([folded(pl.nth(index)) for index in range(records.width)], separator=" "))
    matrix = vocabulary_and_matrix(joined.select(words(pl.first())).to_series())[1]
    # A spare column keeps the matrix from being empty where no record has a word.
    matrix.resize(height, matrix.shape[1] + 1)
    return matrix


def jaccard(shared: np.ndarray, left_size: np.ndarray, right_size: np.ndarray) -> np.ndarray:
    """Return the Jaccard similarity |A ∩ B| / |A ∪ B| from the sizes of A ∩ B, A and B. Two empty sets give 0."""
    return shared / np.maximum(left_size + right_size - shared, 1)
