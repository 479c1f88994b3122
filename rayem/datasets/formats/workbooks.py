"""A spreadsheet's cells as text, with every digit that they hold."""

from typing import Any, Literal

import polars as pl

from rayem.datasets.formats.delimited import HEADER_ROWS, IsExpected, header_row
from rayem.errors import InputError, suggestion

_LONG = 1e15
"""A spreadsheet keeps 15 digits of a number that is typed in, and turns the rest into zeros."""


def sheet_cells(content: bytes, origin: str, sheet: str | None, expected: IsExpected) -> pl.DataFrame:
    """The rows from the header on, of the named `sheet` or else of the only one that holds a table."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{origin}: no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
        texts = {name: _load(book, name, "string") for name in ([sheet] if sheet else book.sheet_names)}
        name = _with_a_table(texts, origin, expected)
        cells = _with_all_digits(book, name, texts[name])
    except fastexcel.FastExcelError as error:
        raise InputError(f"{origin}: not a valid workbook ({str(error).splitlines()[0]}). Save it again.") from None
    return cells.slice(header_row(cells.head(HEADER_ROWS).rows(), expected))


def _load(book: Any, sheet: str, kind: Literal["string", "float", "boolean"]) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, dtypes=kind).to_polars()


def _with_a_table(sheets: dict[str, pl.DataFrame], origin: str, expected: IsExpected) -> str:
    tops = {name: cells.head(HEADER_ROWS).rows() for name, cells in sheets.items()}
    filled = [name for name, rows in tops.items() if any(cell and cell.strip() for row in rows for cell in row)]
    fitting = [name for name in filled if any(cell and expected(cell) for row in tops[name] for cell in row)] or filled
    if len(fitting) != 1:
        raise InputError(
            f"{origin}: {len(fitting)} sheets hold a table {fitting}. Name one as read.sheet in the config."
        )
    return fitting[0]


def _with_all_digits(book: Any, sheet: str, texts: pl.DataFrame) -> pl.DataFrame:
    """fastexcel writes a number with nine decimals, and a long one with digits that nobody typed."""
    numbers = _load(book, sheet, "float")
    # Text may read as a number too, but only a number has a truth value.
    are_numbers = _load(book, sheet, "boolean").select(pl.all().is_not_null())
    return pl.DataFrame([_spelled(*columns) for columns in zip(texts, numbers, are_numbers, strict=True)])


def _spelled(text: pl.Series, number: pl.Series, is_number: pl.Series) -> pl.Series:
    """A number that has lost digits gets an exponent, as the spreadsheet shows it, and so is refused as an id."""
    is_cut = (text.cast(pl.Float64, strict=False) != number).fill_null(False) & is_number
    text = number.cast(pl.String).zip_with(is_cut, text).alias(text.name)
    is_long = (number.abs() >= _LONG).fill_null(False) & is_number
    long = number.filter(is_long)
    if long.is_empty() or ((long.abs() < 2**53).all() and (long % 10 != 0).any()):
        return text
    return text.scatter(is_long.arg_true(), [f"{each:.14E}" for each in long])
