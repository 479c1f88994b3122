"""Ids, labels, scores and attributes, the same from every format."""

from collections.abc import Collection, Iterator

import polars as pl

from rayem.comparing.plain import NO_VALUE, blanked
from rayem.datasets.formats.column_types import bytes_as_ids
from rayem.datasets.formats.tables import need_column
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.schema import only

_TRUTHS = dict.fromkeys(("1", "true", "yes", "y", "t", "match"), 1) | dict.fromkeys(
    ("0", "false", "no", "n", "f", "non-match", "nonmatch"), 0
)
_NO_VALUE = rf"{NO_VALUE}|(?i)^(na|nan|nat|null|nil|\\N)$"
"""What people and spreadsheets write where a number is missing."""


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


def whole_numbers(text: pl.Series) -> pl.Series:
    """`5001.0` as `5001`. A tool that holds whole numbers as floats saves them the first way."""
    return text.str.replace(r"^(-?(?:0|[1-9]\d*))[.,]0+$", "${1}") if text.str.ends_with("0").any() else text


def as_ids(
    column: pl.Series, origin: str, what: str, remedy: str | None = "Fill them in, or remove those rows."
) -> pl.Series:
    """Ids as text. `remedy` is the advice for a missing one; without it, ids may be missing."""
    if column.dtype.is_nested():
        raise InputError(f"{origin}: {column.name!r} holds lists or objects, not {what}s. Name another column.")
    ids = bytes_as_ids(column) if column.dtype == pl.Binary else as_text(column)
    if remedy:
        refuse_rows(ids.is_null(), ids, origin, f"no {what}", remedy)
    if column.dtype.is_integer():
        return ids
    rounded = ids.str.contains(r"^\d([.,]\d+)?[eE]\+\d+$|^\d([.,]\d+)[eE]\d\d$")
    rounded |= column.abs() >= 2**53 if column.dtype.is_float() else False
    refuse_rows(
        rounded & ids.is_not_null(), ids, origin, f"a {what} that was rounded as a number", "Export the ids as text."
    )
    return whole_numbers(ids)


def truths(column: pl.Series) -> pl.Series:
    """1 or 0, and null for a value that is neither."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.repeat(None, len(column), dtype=pl.Int8, eager=True)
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
    """Finite numbers, with a point or a comma, or percentages. Decisions count as scores of 1 and 0."""
    if column.dtype == pl.String:
        scores = (
            column.str.replace(",", ".", literal=True).str.strip_chars_end("% \u00a0").cast(pl.Float64, strict=False)
        )
        scores = (scores / 100).zip_with(column.str.ends_with("%").fill_null(False), scores)
        if scores.has_nulls() and not truths(column).has_nulls():
            scores = truths(column).cast(pl.Float64)
    elif not column.dtype.is_numeric() and column.dtype != pl.Boolean:
        raise InputError(f"{origin}: {column.name!r} holds {column.dtype}, not scores. Name another with --score.")
    else:
        scores = column.cast(pl.Float64)
    bad = ~scores.is_finite().fill_null(False)
    refuse_rows(
        bad,
        column,
        origin,
        "a score that is missing or not a finite number",
        "Give every pair a number, or name another column with --score.",
    )
    return scores.alias("score")


def as_attributes(
    table: pl.DataFrame, decimal_comma: bool | pl.Series, keep_text: Collection[str] = ()
) -> pl.DataFrame:
    """Each column as numbers where every value is one, and otherwise as text. Lists of values stay lists.

    `decimal_comma` says whether 1.5 may be written 1,5: in the whole table, or for each row.
    """
    keep = {name.lower() for name in keep_text}
    return pl.DataFrame([_attribute(column, decimal_comma, column.name.lower() in keep) for column in table])


def _attribute(column: pl.Series, decimal_comma: bool | pl.Series, keep_text: bool) -> pl.Series:
    if column.dtype == pl.Binary:
        return column
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String))
    if column.dtype.is_nested():
        wrapped = column.to_frame().select(pl.struct(pl.first()).struct.json_encode()).to_series()
        return wrapped.str.replace(r'^\{".*?":(.*)\}$', "${1}").replace("null", None)
    text = as_text(column)
    if keep_text or text.null_count() == len(text):
        return text
    if (numbers := text.cast(pl.Float64) if column.dtype.is_float() else _numbers(text, decimal_comma)) is None:
        return text
    return numbers.cast(pl.Int64) if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers


def _is_no_value(text: pl.Series) -> pl.Series:
    return text.str.contains(_NO_VALUE)


def without_no_values(text: pl.Series) -> pl.Series:
    """Words such as `n/a` become null."""
    return text.zip_with(~_is_no_value(text), text.clear(len(text)))


def _numbers(text: pl.Series, decimal_comma: bool | pl.Series) -> pl.Series | None:
    """The text as numbers, if every value is one, but for words such as `n/a`, which become null."""
    known = without_no_values(text)
    commas = pl.Series([decimal_comma]) if isinstance(decimal_comma, bool) else decimal_comma
    numbers = None
    for comma in commas.unique():
        alike = known.to_frame().select(pl.when(commas == comma).then(pl.first())).to_series()
        if not alike.count():
            continue
        if (own := _in_one_spelling(alike, comma)) is None:
            return None
        numbers = own if numbers is None else numbers.fill_null(own)
    return numbers


def _in_one_spelling(known: pl.Series, decimal_comma: bool) -> pl.Series | None:
    for thousands, point in ((".", ","), (",", ".")) if decimal_comma else ((",", "."),):
        # A leading zero or more than 15 digits marks a code, which a number would not keep.
        whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+"
        if not known.str.contains(rf"^-?({whole})([{point}]\d+)?([eE][-+]\d\d?)?$").all():
            continue
        # With no decimal mark in the column, 1,234 may be either a thousand or about one.
        if known.str.contains(point, literal=True).any() or not known.str.contains(thousands, literal=True).any():
            return (
                known.str.replace_all(thousands, "", literal=True)
                .str.replace(point, ".", literal=True)
                .cast(pl.Float64)
            )
    return None


def typing_notices(read: pl.DataFrame, typed: pl.DataFrame, keep_text: Collection[str], origin: str) -> Iterator[str]:
    """Say where words were taken for missing numbers, and where a few words kept a column of numbers as text."""
    for column in (each for each in read.select(pl.col(pl.String)) if each.name not in keep_text):
        values = column.drop_nulls()
        if typed[column.name].dtype.is_numeric():
            if len(odd := values.filter(_is_no_value(values))):
                yield f"{origin}: {column.name!r} is numbers, so {len(odd):,} values such as {odd[0]!r} are missing."
        elif 0 < len(odd := values.filter(~values.str.contains(r"^-?\d+([.,]\d\d?|[.,]\d{4,})?$"))) <= len(values) / 10:
            yield (
                f"{origin}: {column.name!r} is mostly numbers, but is read as text because of {len(odd):,} values such "
                f"as {odd[0]!r}. Mend those if it should be compared as a number."
            )


def readable(table: pl.DataFrame) -> pl.DataFrame:
    """The columns that can be read as text or numbers, with lists joined."""
    lists = [pl.col(name).list.join(", ") for name, kind in table.schema.items() if kind == pl.List]
    return only(table.with_columns(lists), [name for name, kind in table.schema.items() if kind != pl.Binary])


def only_numbers(column: pl.Series, origin: str, notices: Notices | None, *, name_row: bool) -> pl.Series:
    """Blank the text in a column that a model knows as numbers, such as a foreign postcode among domestic ones.

    A long number loses a phone's punctuation. Text is refused if it is most of the column, or without `notices`.
    """
    if column.dtype != pl.String:
        return column
    is_spaced = column.str.contains(r"^\+?\(?\d(?:[-() ]{0,2}\d){6,14}$").fill_null(False)
    column = column.str.replace_all(r"\D", "").zip_with(is_spaced, column)
    is_number = column.str.contains(r"^-?[\d.,]*\d$") | column.cast(pl.Float64, strict=False).is_not_null()
    is_text = (~is_number & ~_is_no_value(column)).fill_null(False)
    if not (count := is_text.sum()):
        return column
    row = int(is_text.arg_true()[0])
    found = f"{origin}: {column.name!r} has text where training had numbers, in {count:,} of {column.count():,} values"
    found += f", such as {column[row][:80]!r}" + (f" in row {row + 1:,}." if name_row else ".")
    if notices is None or count > column.count() / 2:
        raise InputError(f"{found} Mend those, or train on a table that has such values too.")
    notices.add(f"{found} This model compares the column as numbers, so such a value counts as blank.")
    return blanked(column, is_text)


def as_trained(
    records: pl.DataFrame, types: dict[str, str], decimal_comma: bool, origin: str, notices: Notices | None = None
) -> pl.DataFrame:
    """Return the attributes in `types`, under the names and with the types that they had when a model was trained."""
    columns = []
    for name, kind in types.items():
        column = records[need_column(records.columns, name, origin, "this model")].alias(name)
        if kind != "String":
            column = only_numbers(column, origin, notices, name_row=False)
        column = readable(_attribute(column, decimal_comma, kind == "String").to_frame())[name]
        if kind != "String" and not column.dtype.is_numeric():
            text = without_no_values(column)
            column = text.cast(pl.Float64, strict=False)
            refuse_rows(
                column.is_null() & text.is_not_null(), text, origin, "text where training had numbers", "Mend it."
            )
        columns.append(column.cast(pl.Float64) if kind == "Float64" else column)
    return pl.DataFrame(columns)
