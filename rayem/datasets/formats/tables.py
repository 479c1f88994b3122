"""One table from one file or folder, whatever its format: whole, or in chunks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl
import polars.selectors as cs
import pyarrow as pa
from pyarrow import parquet

from rayem.datasets.formats.column_types import from_arrow, plain_columns
from rayem.datasets.formats.delimited import NUMBER, Dialect, IsExpected, read_cells
from rayem.datasets.formats.delta import delta_batches, is_delta
from rayem.datasets.formats.in_memory import INDEX, InMemory, Input
from rayem.datasets.formats.parts import DELIMITED, EXCEL, JSON_LINES, PARQUET, SUFFIXES, parts_of, require, suffix
from rayem.datasets.formats.workbooks import sheet_cells
from rayem.datasets.options import ReadOptions
from rayem.errors import InputError, suggestion
from rayem.schema import only
from rayem.storage import Location

MAX_FILE_BYTES = 4 << 30
"""The limit for a text or Excel file that is read whole, after decompression. Parquet has none."""
MAX_FIELD_BYTES = 1 << 20
CHUNK_ROWS, _CHUNK_BYTES = 500_000, 64 << 20
"""A chunk is complete at this many rows, or bytes."""
NO_HEADER = "(no header)"
"""The name of a lone column of numbers that has none."""
_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__|__null_dask_index__|\(index\)")


class Chunk(NamedTuple):
    """Rows of a table. CSV and Excel values are text, blank values are null, and an unnamed index is `INDEX`."""

    table: pl.DataFrame
    decimal_comma: bool


def read_table(file: Input, options: ReadOptions, expected: IsExpected, *, trims: bool = True) -> Chunk:
    """The whole table. `expected` knows a header cell when it sees one. Unless it `trims`, text keeps its spaces."""
    for part in parts_of(file) if isinstance(file, Location) else ():
        if suffix(part.file) in (*DELIMITED, *JSON_LINES):
            _content(part.file)
    chunks = list(read_chunks(file, options, expected, trims=trims))
    return Chunk(pl.concat([each.table for each in chunks], how="diagonal_relaxed"), chunks[0].decimal_comma)


def header_of(file: Input, options: ReadOptions, expected: IsExpected) -> list[str]:
    """The columns of the table's first rows."""
    return next((table.columns for table, _ in _pieces(file, options, expected)), [])


def read_chunks(file: Input, options: ReadOptions, expected: IsExpected, *, trims: bool = True) -> Iterator[Chunk]:
    """The table in chunks, of which there is at least one. None is empty."""
    waiting: list[pl.DataFrame] = []
    decimal_comma = options.decimal == ","
    for table, delimiter in _pieces(file, options, expected, trims):
        decimal_comma |= options.decimal is None and delimiter in (";", "\t")
        if table.is_empty():
            continue
        if sum(map(len, waiting)) >= CHUNK_ROWS or sum(each.estimated_size() for each in waiting) >= _CHUNK_BYTES:
            yield Chunk(pl.concat(waiting, how="diagonal_relaxed", rechunk=True), decimal_comma)
            waiting = []
        waiting.append(table)
    if not waiting:
        raise InputError(f"{file}: there are no rows under the header. Check the export.")
    yield Chunk(pl.concat(waiting, how="diagonal_relaxed", rechunk=True), decimal_comma)


def _pieces(
    file: Input, options: ReadOptions, expected: IsExpected, trims: bool = True
) -> Iterator[tuple[pl.DataFrame, str | None]]:
    if isinstance(file, InMemory):
        yield from ((tidy(rows, str(file), trims), None) for rows in file.table.iter_slices(CHUNK_ROWS))
        return
    if is_delta(file):
        yield from ((tidy(from_arrow(batch, str(file)), str(file), trims), None) for batch in delta_batches(file))
        return
    if not (parts := parts_of(file)):
        raise InputError(f"{file}: this folder holds no Parquet, CSV or JSON Lines parts. Name the table's file.")
    names: set[str] = set()
    partitions = {name for part in parts for name in part.values}
    for part in parts:
        for table, delimiter in _file_pieces(part.file, options, expected):
            values = {
                name: pl.lit(value, pl.String) for name, value in part.values.items() if name not in table.columns
            }
            table = tidy(table, str(part.file), trims)
            if suffix(part.file) in (*EXCEL, *DELIMITED):
                cells = pl.all() if trims else pl.all().cast(pl.String).str.strip_chars().replace("", None)
                table = table.filter(pl.any_horizontal(cells.is_not_null()))
            own = set(table.columns) - partitions
            if own != (names := names or own) and suffix(part.file) not in JSON_LINES:
                raise InputError(
                    f"{part.file}: it differs from {parts[0].file.name} in the columns {sorted(own ^ names)[:5]}, so "
                    "the two are not parts of one table. Give every part the same header, or name one file."
                )
            yield table.with_columns(**values), delimiter


def _file_pieces(
    file: Location, options: ReadOptions, expected: IsExpected
) -> Iterator[tuple[pl.DataFrame, str | None]]:
    kind = suffix(file)
    if kind not in SUFFIXES:
        raise InputError(f"{file}: not a kind of table that rayem reads. Use one of {', '.join(SUFFIXES)}.")
    try:
        with _decoding(file, options):
            if kind in PARQUET:
                with file.open() as opened:
                    # Spark's timestamps reach the year 9999, and nanoseconds only 2262.
                    parts = parquet.ParquetFile(opened, coerce_int96_timestamp_unit="us")
                    for batch in parts.iter_batches(CHUNK_ROWS // 4):
                        yield from_arrow(batch, str(file)), None
            elif kind in EXCEL:
                cells = sheet_cells(_content(file), str(file), options.sheet, expected)
                yield from ((table, None) for table in _with_header([cells], file))
            elif kind in JSON_LINES:
                yield from ((plain_columns(table), None) for table in _json_lines(file, options))
            else:
                dialect = Dialect.of(_start(file, options), str(file), options.delimiter, expected)
                for table in _with_header(read_cells(file, options.encoding, dialect), file):
                    yield table, dialect.delimiter
    except (pl.exceptions.PolarsError, pa.ArrowException, csv.Error, OSError) as error:
        raise InputError(f"{file}: not a valid {kind} file ({error}). Export it again.") from None


@contextmanager
def _decoding(file: Location, options: ReadOptions) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{file}: not {options.encoding} text ({error}). Save it as UTF-8, or name its encoding with --encoding or "
            'as `read: {encoding: utf-16}`. Excel\'s "Unicode Text" is utf-16, and its plain CSV is often cp1252.'
        ) from None


def _checked(text: str, file: Location) -> str:
    if "\0" in text[:4096]:
        raise UnicodeError("it holds NUL bytes, as utf-16 does")
    if not (text := text.removeprefix("\ufeff")) or text.isspace():
        raise InputError(f"{file}: the file is empty. Check the export.")
    return text


def _start(file: Location, options: ReadOptions) -> str:
    # Python's csv refuses fields above 131,072 characters, so the sample stays below that.
    with io.TextIOWrapper(file.stream(), options.encoding, newline="") as text:
        return _checked(text.read(130_000), file)


def read_text(file: Location, options: ReadOptions) -> str:
    with _decoding(file, options):
        return _checked(_content(file).decode(options.encoding), file)


def _content(file: Location) -> bytes:
    require(file)
    try:
        if file.size() <= MAX_FILE_BYTES and len(content := file.read(MAX_FILE_BYTES)) <= MAX_FILE_BYTES:
            return content
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file}: cannot be read ({error}). Check that it is whole and readable.") from None
    raise InputError(f"{file}: larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Convert it to Parquet.")


def tidy(table: pl.DataFrame, origin: str, trims: bool = True) -> pl.DataFrame:
    """Trim the text, make blanks null, name the index, and refuse a huge field."""
    unnamed = [name for name in table.columns if _INDEX_NAME.fullmatch(name)]
    table = only(table, [name for name in table.columns if name not in unnamed[1:]]).rename(
        dict.fromkeys(unnamed[:1], INDEX)
    )
    for column in table.select(cs.string()):
        if (sizes := column.str.len_bytes()).gt(MAX_FIELD_BYTES).any():
            raise InputError(
                f"{origin}: in row {(sizes.arg_max() or 0) + 1:,}, {column.name!r} is above the limit of "
                f"{MAX_FIELD_BYTES >> 20} MiB for a field. Shorten it, or look for an unclosed quote."
            )
    trimmed = cs.string().str.strip_chars().str.replace_all("\r\n", "\n", literal=True)
    return table.with_columns(trimmed.replace("", None)) if trims else table


def _json_lines(file: Location, options: ReadOptions) -> Iterator[pl.DataFrame]:
    if _start(file, options).lstrip().startswith("["):
        yield pl.read_json(io.StringIO(read_text(file, options)), infer_schema_length=None)
        return
    with io.TextIOWrapper(file.stream(), options.encoding) as text:
        while lines := text.readlines(_CHUNK_BYTES):
            if content := "".join(lines).removeprefix("\ufeff").strip():
                yield pl.read_ndjson(content.encode(), infer_schema_length=None)


def _with_header(pieces: Iterable[pl.DataFrame], file: Location) -> Iterator[pl.DataFrame]:
    """Name the cells' columns after their first row."""
    named: dict[str, str] = {}
    for cells in pieces:
        if not named and cells.height:
            names = [(name or "").strip() for name in cells.row(0)]
            headless = len(names) == 1 and NUMBER.fullmatch(names[0].removesuffix("%"))
            names[0] = NO_HEADER if headless else names[0] or INDEX
            named = {old: new for old, new in zip(cells.columns, names, strict=True) if new}
            if repeated := [name for name, count in Counter(named.values()).items() if count > 1]:
                remedy = "Rename one of them. If that row is data, add a header."
                raise InputError(f"{file}: the header names {repeated[0]!r} twice. {remedy}")
            cells = cells if headless else cells.slice(1)
        for position, column in enumerate(cells):
            if column.name not in named and column.str.strip_chars().str.len_bytes().gt(0).any():
                raise InputError(f"{file}: column {position + 1} holds values but has no name. Name or remove it.")
        if cells.height:
            yield cells.select(list(named)).rename(named)


def find_column(columns: Iterable[str], names: Iterable[str | None]) -> str | None:
    """The column that the first of `names` to fit means, in any letter case. A name that is not set is passed over."""
    columns = list(columns)
    for name in filter(None, names):
        fitting = [name] if name in columns else [column for column in columns if column.lower() == name.lower()]
        if len(fitting) == 1:
            return fitting[0]
    return None


def need_column(columns: Iterable[str], name: str, origin: str, setting: str) -> str:
    columns = list(columns)
    if (column := find_column(columns, [name])) is None:
        raise InputError(f"{origin}: no column {name!r} for {setting}. {suggestion(name, columns)}")
    return column
