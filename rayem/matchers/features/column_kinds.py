"""What kind of values a column holds, judged from the training records."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from rayem.text import folded

Kind = Literal["number", "category", "name-value", "short", "long"]

_NAME_VALUE_MARKS = (("#;#", "#:#"), ('","', '":"'), (";", ":"), (";", "="), ("|", ":"), ("|", "="), ("\n", ":"))
_AMOUNT = r"^[^\w-]{0,4}(-?\d[\d,]{0,17}(?:\.\d+)?)\D{0,6}$"


@dataclass(frozen=True)
class Column:
    """A column's name, and the kind of its values, which decides how they are compared."""

    name: str
    kind: Kind
    marks: tuple[str, str] = ("", "")
    """The separators of a name-value column: the one between items, and the one between a name and its value."""
    amounts: bool = False
    """Whether its text is mostly one number with a unit, such as `$1,299.00` or `12 oz`."""
    sought: bool = False
    """Whether its model numbers, quantities and words are looked for in the other record's text."""


def amount(column: pl.Series) -> pl.Series:
    """Return the number in each value, or null where there is none or there are several."""
    if column.dtype == pl.String:
        column = column.str.extract(_AMOUNT).str.replace_all(",", "", literal=True)
    return column.cast(pl.Float64, strict=False)


def describe(records: pl.DataFrame) -> list[Column]:
    """Infer the kind of each column. Columns without any value are left out."""
    return [_describe(column) for column in records if column.count()]


def _describe(column: pl.Series) -> Column:
    if column.dtype.is_numeric():
        return Column(column.name, "number")
    text = folded(column.drop_nulls())
    for between, within in _NAME_VALUE_MARKS:
        items = text.str.split(between)
        named = items.list.eval(pl.element().str.contains(within, literal=True)).list.sum()
        if ((named >= 2) & (named >= 0.8 * items.list.len())).sum() > 0.6 * len(text):
            return Column(column.name, "name-value", (between, within))
    amounts = column.dtype == pl.String and amount(column).count() > 0.8 * len(text)
    short = text.str.len_bytes().sum() <= 32 * len(text)
    if short and text.n_unique() <= len(text) / 15:
        return Column(column.name, "category", amounts=amounts)
    return Column(column.name, "short" if short else "long", amounts=amounts)
