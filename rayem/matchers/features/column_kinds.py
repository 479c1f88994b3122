"""What kind of values a column holds, judged from the training records."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from rayem.comparing.plain import has_diacritics, plain
from rayem.comparing.quantities import date_formats, holds_amounts, holds_codes
from rayem.text import folded

Kind = Literal["number", "category", "name-value", "short", "long"]

_NAME_VALUE_MARKS = (("#;#", "#:#"), ('","', '":"'), (";", ":"), (";", "="), ("|", ":"), ("|", "="), ("\n", ":"))
_OFTEN_MARKED = 0.05
"""A column's diacritics are compared too if this share of its values have some."""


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
    plain: bool = False
    """Whether its values are compared in their plain form. If not, they are compared as they are written."""
    marked: bool = False
    """Whether its words with diacritics are also compared, since those may tell two names apart."""
    codes: bool = False
    """Whether its numbers are also compared by their digits."""
    dates: tuple[str, ...] = ()
    """The formats of its dates, if it holds dates."""

    def compared(self, values: pl.Series) -> pl.Series:
        """Return some of this column's values in the form in which they are compared."""
        return plain(values) if self.plain else values


def describe(records: pl.DataFrame) -> list[Column]:
    """Infer the kind of each column. Columns without any value are left out."""
    return [_describe(column) for column in records if column.count()]


def describe_plain(records: pl.DataFrame) -> list[Column]:
    """Infer the kind of each column from its plain values, with all the ways in which those can be compared."""
    columns = []
    for written in records:
        values = plain(written)
        if values.count():
            marked = written.dtype == pl.String and has_diacritics(written).sum() >= _OFTEN_MARKED * values.count()
            column = replace(_describe(values), plain=True, marked=marked)
            columns.append(replace(column, codes=holds_codes(values), dates=date_formats(values)))
    return columns


def _describe(column: pl.Series) -> Column:
    if column.dtype.is_numeric():
        return Column(column.name, "number")
    text = folded(column.drop_nulls())
    for between, within in _NAME_VALUE_MARKS:
        items = text.str.split(between)
        named = items.list.eval(pl.element().str.contains(within, literal=True)).list.sum()
        if ((named >= 2) & (named >= 0.8 * items.list.len())).sum() > 0.6 * len(text):
            return Column(column.name, "name-value", (between, within))
    amounts = holds_amounts(column)
    short = text.str.len_bytes().sum() <= 32 * len(text)
    if short and text.n_unique() <= len(text) / 15:
        return Column(column.name, "category", amounts=amounts)
    return Column(column.name, "short" if short else "long", amounts=amounts)
