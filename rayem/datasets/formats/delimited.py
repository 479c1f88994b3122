"""CSV and TSV as spreadsheets and scripts save them. Every value comes back as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from rayem.errors import InputError
from rayem.storage import Location

HEADER_ROWS = 30
"""How far down the header may stand."""
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_USUAL, _RARE = ";\t,|", "#%~^:\x01\x1f"
_BLOCK_BYTES = 8 << 20
_QUOTE_OR_ESCAPE = re.compile(r'"|\\["\\]')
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


@dataclass(frozen=True)
class Dialect:
    """How a file separates its cells, and where its header stands."""

    delimiter: str
    lines_above: int
    width: int
    padded: bool
    """Whether a space follows each delimiter, and so stands before a cell's opening quote."""

    @classmethod
    def of(cls, start: str, origin: str, delimiter: str | None, expected: IsExpected) -> "Dialect":
        """Judge by the `start` of the text. A `delimiter` that it does not hold is meant for another file."""
        lines = io.StringIO(start, newline="").readlines()
        hint = re.match(r"sep=(.)\r?\n", start)
        lines = lines[bool(hint) :]
        if delimiter is None or delimiter not in start:
            delimiter = hint[1] if hint else _delimiter(lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
        rows = []
        ends = [0]
        for row in islice(reader, HEADER_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(
                f"{origin}: no header in the first {HEADER_ROWS} rows. The first row must name the columns."
            )
        first = header_row(rows, expected)
        header = lines[ends[first]]
        padded = 0 < header.count(delimiter) == header.count(f"{delimiter} ")
        return cls(delimiter, ends[first] + bool(hint), len(rows[first]), padded)


def _delimiter(lines: list[str]) -> str:
    """The one that splits most rows into as many cells as some header has. A rare one must split the first line."""

    def fit(candidate: str) -> tuple[int, bool, int]:
        quoted = csv.reader(lines, delimiter=candidate, skipinitialspace=True)
        rows = [row for row in islice(quoted, 200) if row]
        if not rows:
            return 0, True, 0
        width, count = Counter(map(len, rows)).most_common(1)[0]
        first = next(row for row in rows if len(row) == width)
        # One column of numbers with decimal commas splits evenly too, but has no header of that width.
        split = width > 1 and not all(NUMBER.fullmatch(cell.strip()) for cell in first)
        usual = candidate in _USUAL
        return (count, usual, width) if split and (usual or (first is rows[0] and all(first))) else (0, usual, 0)

    return max(_USUAL + _RARE, key=fit)


def read_cells(file: Location, encoding: str, dialect: Dialect) -> Iterator[pl.DataFrame]:
    """The rows from the header on, a few megabytes at a time. The header is the first of them."""
    ragged: list[tuple[int, str]] = []
    last = ""
    escaped = _has_escaped_quotes(file, encoding, dialect)
    if escaped or dialect.padded:
        pieces = _cells_by_python(_rows(file, encoding, dialect, escaped), dialect, ragged)
    else:
        pieces = _cells(file, encoding, dialect, ragged)
    for cells in pieces:
        last = cells[-1, -1] if cells.height else last
        if not ragged:
            yield cells
    if ragged:
        raise InputError(
            f"{file}: {len(ragged):,} rows do not have the header's {dialect.width} cells, split at "
            f"{dialect.delimiter!r}; one has {ragged[0][0]}: {ragged[0][1][:120]!r}. Name the right --delimiter "
            "(read.delimiter), or quote the values that hold this one."
        )
    # A quote left open in the last column swallows the rows below it, and leaves no ragged row behind.
    if "\n" in last and not escaped:
        with file.stream() as stream:
            if sum(block.count(b'"') for block in iter(lambda: stream.read(_BLOCK_BYTES), b"")) % 2:
                raise InputError(f"{file}: the quote before {last[:60]!r} is never closed. Close or double it.")


def _cells(file: Location, encoding: str, dialect: Dialect, ragged: list[tuple[int, str]]) -> Iterator[pl.DataFrame]:
    names = [str(index) for index in range(dialect.width)]

    def skip(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(dialect.delimiter + ' \t"'):
            ragged.append((row.actual_columns, row.text[:120]))
        return "skip"

    layout = {"column_names": names, "skip_rows": dialect.lines_above, "encoding": encoding}
    try:
        with file.stream() as stream:
            yield from map(
                pl.DataFrame,
                arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, **layout),
                    arrow_csv.ParseOptions(
                        delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=skip
                    ),
                    arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
                ),
            )
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError(str(error)) from None
        raise InputError(f"{file}: not valid CSV ({error}). Look for an unclosed quote or a huge field.") from None


def _cells_by_python(
    rows: Iterator[list[str]], dialect: Dialect, ragged: list[tuple[int, str]]
) -> Iterator[pl.DataFrame]:
    """Arrow takes a quote after a space for text, and cannot keep a backslash as Spark does, so it is no use here."""
    schema = dict.fromkeys(map(str, range(dialect.width)), pl.String)
    while some := list(islice(rows, 50_000)):
        ragged += [(len(row), dialect.delimiter.join(row)) for row in some if len(row) != len(schema) and any(row)]
        yield pl.DataFrame([row for row in some if len(row) == len(schema)], schema, orient="row")


def _rows(file: Location, encoding: str, dialect: Dialect, escaped: bool, strict: bool = False) -> Iterator[list[str]]:
    with io.TextIOWrapper(file.stream(), encoding, newline="") as text:
        lines: Iterator[str] = (line.removeprefix("\ufeff") for line in islice(text, dialect.lines_above, None))
        if escaped:
            lines = _with_doubled_quotes(lines)
        yield from csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=strict)


def _has_escaped_quotes(file: Location, encoding: str, dialect: Dialect) -> bool:
    r"""Whether a quote in a value is written `\"`, as Spark does. In any other file, a value may just end in `\`."""

    def is_valid(escaped: bool) -> bool:
        try:
            rows = _rows(file, encoding, dialect, escaped, strict=True)
            return all(len(row) == dialect.width for row in rows if any(map(str.strip, row)))
        except csv.Error:
            return False

    with file.stream() as stream:
        blocks = pairwise(chain([b""], iter(lambda: stream.read(_BLOCK_BYTES), b"")))
        has_one = any(b'\\"' in block or (before[-1:], block[:1]) == (b"\\", b'"') for before, block in blocks)
    return has_one and not is_valid(escaped=False) and is_valid(escaped=True)


def _with_doubled_quotes(lines: Iterator[str]) -> Iterator[str]:
    """Spark's lines in standard CSV. A backslash escapes a quote or a backslash, but only between quotes."""
    inside = False

    def standard(mark: re.Match[str]) -> str:
        nonlocal inside
        if inside and mark[0] != '"':
            return '""' if mark[0] == '\\"' else "\\"
        if mark[0].endswith('"'):
            inside = not inside
        return mark[0]

    return (_QUOTE_OR_ESCAPE.sub(standard, line) for line in lines)
