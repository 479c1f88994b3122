"""Ids, labels, scores and attributes, the same from every format."""

from collections.abc import Collection

import polars as pl

from rayem.errors import InputError
from rayem.schema import only

_TRUTHS = dict.fromkeys(("1", "true", "yes", "y", "t", "match"), 1) | dict.fromkeys(
    ("0", "false", "no", "n", "f", "non-match", "nonmatch"), 0
)


def refuse_rows(bad: pl.Series, values: pl.Series, origin: str, problem: str, remedy: str) -> None:
    """Raise if any row is bad, with their count and the first of them. Rows count from 1, below the header."""
    if count := int(bad.sum()):
        row = int(bad.arg_true()[0])
        shown = "empty" if values[row] is None else repr(values[row])[:80]
        raise InputError(
            f"{origin}: {count:,} of {len(bad):,} rows have {problem}; in row {row + 1:,}, {values.name!r} is "
            f"{shown}. {remedy}"
        )


def as_text(column: pl.Series) -> pl.Series:
    """Whole numbers lose the `.0` that a missing value beside them gave them."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if ((column == column.round()) & (column.abs() < 2**53)).all():
            column = column.cast(pl.Int64)
    return column.cast(pl.String)


def as_ids(column: pl.Series, origin: str, what: str) -> pl.Series:
    if column.dtype.is_nested():
        raise InputError(f"{origin}: {column.name!r} holds lists or objects, not {what}s. Name another column.")
    ids = as_text(column)
    refuse_rows(ids.is_null(), ids, origin, f"no {what}", "Fill them in, or remove those rows.")
    if not column.dtype.is_integer():
        rounded = ids.str.contains(r"^\d([.,]\d+)?[eE]\+\d+$|^\d([.,]\d+)[eE]\d\d$")
        refuse_rows(rounded, ids, origin, f"a {what} that was rounded as a number", "Export the ids as text.")
    return ids


def truths(column: pl.Series) -> pl.Series:
    """1 or 0, and null for a value that is neither."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).replace_strict({1.0: 1, 0.0: 0}, default=None, return_dtype=pl.Int8)
    spellings = column.cast(pl.String).unique()
    meanings = spellings.str.to_lowercase().str.replace(r"[.,]0+$", "")
    meanings = meanings.replace_strict(_TRUTHS, default=None, return_dtype=pl.Int8)
    return column.cast(pl.String).replace_strict(spellings, meanings, return_dtype=pl.Int8)


def as_labels(column: pl.Series, origin: str) -> pl.Series:
    labels = truths(column)
    refuse_rows(labels.is_null(), column, origin, "an unknown label", "Use 1 and 0, true and false, or yes and no.")
    return labels.alias("label")


def as_scores(column: pl.Series, origin: str) -> pl.Series:
    """Finite numbers, with a point or a comma. Decisions count as scores of 1 and 0."""
    if column.dtype == pl.String:
        scores = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if scores.has_nulls() and not truths(column).has_nulls():
            scores = truths(column).cast(pl.Float64)
    elif column.dtype.is_nested():
        raise InputError(f"{origin}: {column.name!r} holds lists or objects, not scores. Set columns.score.")
    else:
        scores = column.cast(pl.Float64)
    bad = ~scores.is_finite().fill_null(False)
    refuse_rows(bad, column, origin, "a score that is missing or not a finite number", "Score every pair.")
    return scores.alias("score")


def as_attributes(table: pl.DataFrame, decimal_comma: bool, keep_text: Collection[str] = ()) -> pl.DataFrame:
    """Each column as numbers where every value is one, and otherwise as text. Lists of values stay lists."""
    keep = {name.lower() for name in keep_text}
    return pl.DataFrame([_attribute(column, decimal_comma, column.name.lower() in keep) for column in table])


def _attribute(column: pl.Series, decimal_comma: bool, keep_text: bool) -> pl.Series:
    if column.dtype == pl.Binary:
        return column
    if isinstance(column.dtype, pl.Struct) and column.struct.schema.get("bytes") == pl.Binary:
        # How Hugging Face data sets store a picture.
        return column.struct.field("bytes").alias(column.name)
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String))
    if column.dtype.is_nested():
        wrapped = column.to_frame().select(pl.struct(pl.first()).struct.json_encode()).to_series()
        return wrapped.str.replace(r'^\{".*?":(.*)\}$', "${1}").replace("null", None)
    text = as_text(column)
    if keep_text or text.null_count() == len(text):
        return text
    plain = text
    # A leading zero or more than 15 digits marks a code, which a number would not keep.
    if decimal_comma and text.str.contains(r"^-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$").all():
        plain = text.str.replace_all(".", "", literal=True) if text.str.contains(",").any() else text
        plain = plain.str.replace(",", ".", literal=True)
    if not column.dtype.is_float() and not plain.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d+)?$").all():
        return text
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        return text
    return numbers.cast(pl.Int64) if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers


def readable(table: pl.DataFrame) -> pl.DataFrame:
    """The columns that can be read as text or numbers, with lists joined."""
    lists = [pl.col(name).list.join(", ") for name, kind in table.schema.items() if kind == pl.List]
    return only(table.with_columns(lists), [name for name, kind in table.schema.items() if kind != pl.Binary])
