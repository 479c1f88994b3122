"""Turn records and pictures into the sparse vectors that blocking searches."""

from functools import reduce

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from rayem.comparing.information import says_nothing
from rayem.comparing.plain import blanked, plain_table
from rayem.comparing.quantities import digits, holds_codes, quantities
from rayem.search.sparse_rows import column_counts, unit_rows
from rayem.text import codes, folded, grams, incidence, vocabulary_and_matrix, words
from rayem.work import Mapper, in_process

_BATCH = 25_000
"""The most values that are tokenised, or records that are gathered, at once."""
_SPELLED_CHARACTERS = 300
"""Character n-grams come from this much of the start of a value."""
_SHORT_VALUE = 60
"""A value with more tokens than this, such as a description, has each of them weigh less."""
_LONGEST_ITEM = 40
"""A name and a value with more characters than this are taken for prose."""
_CODE_GRAM_WEIGHT = 1.5
"""A piece of a model number weighs this much beside a trigram or a word."""
_NARROWEST_RANGE, _RANGE_GROWTH, _MOST_RANGES = 8, 4, 5
"""The ranges that a quantity lies in hold 8 records, 32, 128 and so on, in up to five sizes."""
_HASH_TABLES = 64
_RECORDS_PER_BUCKET = 32


def _tokenisations(text: pl.Expr) -> list[pl.Expr]:
    """Return the character trigrams, the words and the codes. One Chinese character stands for a trigram."""
    spelled = " " + text.str.head(_SPELLED_CHARACTERS).str.replace_all(r"[\W\p{Han}]+", " ").str.strip_chars() + " "
    return [pl.concat_list(grams(spelled, 3), text.str.extract_all(r"\p{Han}")), words(text), codes(text)]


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


def _tokenised(task: tuple[int, pl.Series]) -> tuple[int, list[tuple[pl.Series, sparse.csr_array]]]:
    """Return a shard's number and, for each tokenisation, its vocabulary and its weighted matrix of values by that."""
    text = pl.first()
    values = task[1].to_frame()
    kinds = [*_tokenisations(text), _code_grams(text), _named_values(text)]
    parts = [vocabulary_and_matrix(values.select(kind).to_series()) for kind in kinds]
    sizes = sum(np.diff(matrix.indptr) for _, matrix in parts[:3])
    discount = np.minimum(_SHORT_VALUE / np.maximum(sizes, 1), 1).astype(np.float32) ** 0.7
    # A named value says as much in a long list as in a short one, so it has no discount.
    for (_, matrix), weight in zip(parts, (1, 1, 1, _CODE_GRAM_WEIGHT), strict=False):
        matrix.data *= weight * np.repeat(discount, np.diff(matrix.indptr))
    return task[0], parts


def _token_weights(values: pl.Series, mapper: Mapper) -> sparse.csr_array:
    """Return a matrix of values by tokens. Each tokenisation has its own columns, in alphabetical order."""
    # A gathered copy through Arrow holds only its own text, where a slice would take all of it to the worker.
    own = values.to_arrow(compat_level=pl.CompatLevel.oldest())
    starts = range(0, len(values), _BATCH)
    tasks = [(start, pl.Series(pa.concat_arrays([own.slice(start, _BATCH)]))) for start in starts]
    shards = [parts for _, parts in sorted(mapper(_tokenised, tasks, "Tokenising"), key=lambda each: each[0])]
    vocabularies = [pl.concat(tokens for tokens, _ in kind).unique().sort() for kind in zip(*shards, strict=True)]

    def renumbered(tokens: pl.Series, matrix: sparse.csr_array, vocabulary: pl.Series) -> sparse.csr_array:
        columns = vocabulary.search_sorted(tokens).to_numpy().astype(np.int32)[matrix.indices]
        return sparse.csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], len(vocabulary)))

    rows = []
    while shards:
        parts = [renumbered(*part, vocabulary) for part, vocabulary in zip(shards.pop(0), vocabularies, strict=True)]
        rows.append(sparse.hstack(parts, format="csr"))
    return sparse.vstack(rows, format="csr")


def _variety(column: pl.Series) -> float:
    """Return a column's weight: 1 where every value differs, and little for a category."""
    return float(np.log1p(column.n_unique()) / np.log1p(len(column)))


def text_columns(table: pl.DataFrame) -> list[pl.Series]:
    """Return the folded text of each column that does not hold numbers."""
    return [folded(column) for column in table if not column.dtype.is_numeric()]


def _text_weights(columns: list[pl.Series], mapper: Mapper) -> sparse.csr_array:
    """Return each record's tokens from all its columns, so that a value counts in whichever column it stands."""
    # Each distinct value is tokenised once.
    values = pl.concat(columns).unique().sort()
    tokens = _token_weights(values, mapper)
    rows = []
    places = [(values.search_sorted(column).to_numpy(), _variety(column)) for column in columns]
    for start in range(0, len(columns[0]), _BATCH):
        by_column = (tokens[own[start : start + _BATCH]] * variety for own, variety in places)
        rows.append(reduce(sparse.csr_array.maximum, by_column))
    del tokens
    return sparse.vstack(rows, format="csr")


def _number_weights(column: pl.Series) -> sparse.csr_array:
    """Return one token for each distinct number of a column."""
    codes = (column.fill_nan(None) if column.dtype.is_float() else column).rank("dense")
    rows = codes.is_not_null().arg_true().to_numpy()
    shape = (len(column), codes.n_unique() + 1)
    return incidence(rows, codes.drop_nulls().to_numpy(), shape) * _variety(column)


def _range_weights(numbers: pl.Series) -> sparse.csr_array:
    """Return the ranges that each number lies in. The closer two numbers are, the more ranges they share.

    The ranges are cut by rank, so that they need no unit. Each size is cut twice, half a range apart, so that two close
    numbers on either side of one cut share the other's range.
    """
    rows = numbers.is_not_null().arg_true().to_numpy()
    ranks = numbers.drop_nulls().rank("average").to_numpy()
    ties = len(rows) / max(numbers.drop_nulls().n_unique(), 1)
    sizes = _NARROWEST_RANGE * _RANGE_GROWTH ** np.arange(_MOST_RANGES)
    parts = [sparse.csr_array((len(numbers), 1), dtype=np.float32)]
    # A range that holds one value would only repeat that value's token.
    for size in sizes[(sizes > 2 * ties) & (sizes <= len(rows) / 4)]:
        for shift in (0, size / 2):
            parts.append(incidence(rows, (ranks + shift) // size, (len(numbers), len(rows) // size + 2)))
    return sparse.hstack(parts, format="csr") * _variety(numbers)


def _weights_as_written(table: pl.DataFrame, mapper: Mapper) -> list[sparse.csr_array]:
    parts = [_number_weights(column) for column in table if column.dtype.is_numeric()]
    if texts := text_columns(table):
        parts.append(_text_weights(texts, mapper))
    return parts


def _weights_of_plain_values(table: pl.DataFrame, mapper: Mapper) -> list[sparse.csr_array]:
    """Codes of digits count as text, and quantities also by their ranges. A record that says nothing has no token."""
    table = plain_table(table)
    is_silent = pl.Series(says_nothing(table))
    table = table.with_columns(blanked(column, is_silent) for column in table)
    ranges, parts, columns = [], [], []
    text_variety = 0.0
    for column in table:
        numbers = quantities(column)
        if numbers is None:
            text_variety += _variety(column)
        else:
            ranges.append(_range_weights(numbers))
        if numbers is not None and column.dtype == pl.String and (numbers % 1 != 0).sum() > numbers.count() / 2:
            # Two prices or times that merely share some digits are not alike.
            parts.append(_number_weights(numbers))
            columns.append(blanked(column, numbers.is_not_null()))
        else:
            columns.append(digits(column) if holds_codes(column) else column)
    # The better the text tells records apart, the less it says that two prices or dates are merely close.
    parts += [each / max(text_variety, 1) for each in ranges]
    return _weights_as_written(pl.DataFrame(columns), mapper) + parts


def record_vectors(table: pl.DataFrame, mapper: Mapper = in_process, plain_values: bool = True) -> sparse.csr_array:
    """Return each record's TF-IDF vector, of unit length, with the rarest tokens in the first columns.

    A token in n of N records weighs log((N + 1) / n) ^ 1.1, less in a long value or in a column of few distinct values.
    A token in one record links nothing, and is left out. Without `plain_values`, every value counts as it is written.
    """
    parts = _weights_of_plain_values(table, mapper) if plain_values else _weights_as_written(table, mapper)
    weights = sparse.hstack(parts, format="csr", dtype=np.float32)
    parts.clear()
    counts = column_counts(weights)
    idf = (np.log((table.height + 1) / np.maximum(counts, 1)) ** 1.1).astype(np.float32)
    weights.data *= (idf * (counts > 1))[weights.indices]
    weights.eliminate_zeros()
    return unit_rows(rarest_first(weights))


def rarest_first(matrix: sparse.csr_array) -> sparse.csr_array:
    """Sort a matrix's columns by their number of entries, and drop the empty ones but for one at the end.

    The result takes over the matrix's values, so the matrix must not be used again.
    """
    counts = column_counts(matrix)
    empty = int(np.sum(counts == 0))
    places = np.argsort(np.argsort(counts, stable=True)).astype(np.int32)
    shape = (matrix.shape[0], matrix.shape[1] - empty + 1)
    ordered = sparse.csr_array((matrix.data, (places - empty)[matrix.indices], matrix.indptr), shape)
    ordered.sort_indices()
    return ordered


def picture_tokens(vectors: np.ndarray, has_picture: np.ndarray) -> sparse.csr_array:
    """Return each picture's buckets in many hash tables. The closer two pictures are, the more buckets they share.

    This is SimHash (Charikar, 2002): a bucket is the signs of a vector's products with a few random directions. More
    pictures get more directions, so that the buckets stay small.
    """
    rows = np.flatnonzero(has_picture)
    centred = vectors[rows] - vectors[rows].mean(axis=0)
    bits = int(np.log2(max(len(rows) / _RECORDS_PER_BUCKET, 1)))
    directions = np.random.default_rng(0).standard_normal((_HASH_TABLES, vectors.shape[1], bits), np.float32)
    buckets = [(centred @ each > 0) @ (1 << np.arange(bits)) + (table << bits) for table, each in enumerate(directions)]
    shape = (len(vectors), _HASH_TABLES << bits)
    return rarest_first(incidence(np.tile(rows, _HASH_TABLES), np.concatenate(buckets), shape))
