"""CSV and TSV as spreadsheets and scripts save them. Every value comes back as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from rayem.errors import InputError

HEADER_ROWS = 30
"""How far down the header may stand."""
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
IsExpected = Callable[[str], bool]


def header_row(rows: Sequence[Sequence[str | None]], expected: IsExpected) -> int:
    """The first row that names an expected column; without one, the first that is as full as the rows below it."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    for index, row in enumerate(rows):
        # An index column has no name, so it is not missed in a header.
        unnamed_index = len(row) == usual == 2 and not row[0]
        if filled[index] + unnamed_index >= min(2, usual) and any(cell and expected(cell.strip()) for cell in row):
            return index
    return next(index for index, count in enumerate(filled) if count >= min(usual, max(2, usual - 1)))


def read_delimited(text: str, origin: str, delimiter: str | None, expected: IsExpected) -> tuple[pl.DataFrame, str]:
    """The rows from the header on, the header as the first of them, and the delimiter that was used."""
    if hint := re.match(r"sep=(.)\r?\n", text):
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    # csv refuses fields above 131,072 characters, so the sample stays below that.
    lines = io.StringIO(text[:130_000], newline="").readlines()
    delimiter = delimiter or _delimiter(lines)
    reader = csv.reader(lines, delimiter=delimiter)
    rows, ends = [], [0]
    for _, row in zip(range(HEADER_ROWS), reader, strict=False):
        rows.append(row)
        ends.append(reader.line_num)
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{origin}: no header in the first {HEADER_ROWS} rows. The first row must name the columns.")
    first = header_row(rows, expected)
    body = text[sum(map(len, lines[: ends[first]])) :]
    return _parse(body, origin, delimiter, len(rows[first])), delimiter


def _delimiter(lines: list[str]) -> str:
    """The one that splits most rows into as many cells as some header has."""

    def fit(candidate: str) -> tuple[int, int]:
        rows = [row for _, row in zip(range(200), csv.reader(lines, delimiter=candidate), strict=False) if row]
        if not rows:
            return 0, 0
        width, count = Counter(map(len, rows)).most_common(1)[0]
        first = next(row for row in rows if len(row) == width)
        # One column of numbers with decimal commas splits evenly too, but has no header of that width.
        split = width > 1 and not all(NUMBER.fullmatch(cell.strip()) for cell in first)
        return (count, width) if split else (0, 0)

    return max((";", "\t", ",", "|"), key=fit)


def _parse(body: str, origin: str, delimiter: str, width: int) -> pl.DataFrame:
    names = [str(index) for index in range(width)]
    ragged: list[arrow_csv.InvalidRow] = []

    def skip(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(delimiter + ' \t"'):
            ragged.append(row)
        return "skip"

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body.encode() + b"\n"),
            arrow_csv.ReadOptions(column_names=names, block_size=1 << 25),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{origin}: not valid CSV ({error}). Look for an unclosed quote or a huge field.") from None
    if ragged:
        raise InputError(
            f"{origin}: {len(ragged):,} rows do not have the header's {width} cells; one has "
            f"{ragged[0].actual_columns}: {ragged[0].text[:120]!r}. Quote values that hold {delimiter!r}, "
            "or set read.delimiter."
        )
    cells = pl.DataFrame(table)
    # A quote left open in the last column swallows the rows below it, and leaves no ragged row behind.
    if body.count('"') % 2 and cells.height and cells[-1, -1].endswith("\n"):
        raise InputError(f"{origin}: the quote before {cells[-1, -1][:60]!r} is never closed. Close or double it.")
    return cells
