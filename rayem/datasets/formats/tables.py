"""One table from one file, whatever its format."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

import polars as pl
import polars.selectors as cs
import pyarrow as pa

from rayem.datasets.formats.delimited import HEADER_ROWS, NUMBER, IsExpected, header_row, read_delimited
from rayem.datasets.formats.in_memory import InMemory, Input
from rayem.datasets.options import ReadOptions
from rayem.errors import InputError, suggestion
from rayem.schema import only
from rayem.storage import Location

MAX_FILE_BYTES = 4 << 30
"""Of a text or Excel file, after decompression. Parquet has no limit."""
MAX_FIELD_BYTES = 1 << 20

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson", ".json")
EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
DELIMITED = (".csv", ".tsv", ".tab", ".txt")
SUFFIXES = (*PARQUET, *JSON_LINES, *EXCEL, *DELIMITED)
_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


def suffix(file: Location) -> str:
    return PurePosixPath(re.sub(r"\.(gz|bz2|zst)$", "", file.name.lower())).suffix


def require(file: Location) -> None:
    if not file.exists():
        raise InputError(f"{file}: no such file or folder. Check the path.")


def read_text(file: Location, options: ReadOptions) -> str:
    try:
        text = _content(file).decode(options.encoding).removeprefix("\ufeff")
        if "\0" in text[:4096]:
            raise UnicodeError("it holds NUL bytes")
    except UnicodeError as error:
        raise InputError(
            f"{file}: not {options.encoding} text ({error}). Save it as UTF-8, or name its encoding in the YAML "
            "config, as in `read: {encoding: cp1252}`."
        ) from None
    if not text or text.isspace():
        raise InputError(f"{file}: the file is empty. Check the export.")
    return text


def _content(file: Location) -> bytes:
    require(file)
    try:
        if file.size() <= MAX_FILE_BYTES and len(content := file.read(MAX_FILE_BYTES)) <= MAX_FILE_BYTES:
            return content
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file}: cannot be read ({error}). Check that it is whole and readable.") from None
    raise InputError(f"{file}: larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Convert it to Parquet.")


def parquet_files(where: Location) -> list[Location]:
    """The file itself or the folder's parts, if it is Parquet."""
    return [file for file in (where.children() if where.is_folder() else [where]) if suffix(file) in PARQUET]


def read_table(file: Input, options: ReadOptions, expected: IsExpected) -> tuple[pl.DataFrame, bool]:
    """The table, and whether its numbers have decimal commas. `expected` knows a header cell when it sees one.

    CSV and Excel values are text. Blank values are null; empty rows and an unnamed index column are dropped.
    """
    table, delimiter = (
        (tidy(file.table, str(file)), None) if isinstance(file, InMemory) else _read(file, options, expected)
    )
    if not table.height:
        raise InputError(f"{file}: there are no rows under the header. Check the export.")
    return table, options.decimal == "," if options.decimal else delimiter in (";", "\t")


def _read(file: Location, options: ReadOptions, expected: IsExpected) -> tuple[pl.DataFrame, str | None]:
    require(file)
    kind, delimiter = suffix(file), None
    try:
        if parts := parquet_files(file):
            table = pl.concat([part.read_table() for part in parts], how="vertical_relaxed")
        elif kind in JSON_LINES:
            table = _json_lines(read_text(file, options))
        elif kind in EXCEL:
            table = _with_header(_sheet(file, options, expected), file)
        elif kind in DELIMITED:
            cells, delimiter = read_delimited(read_text(file, options), str(file), options.delimiter, expected)
            table = _with_header(cells, file)
        else:
            raise InputError(f"{file}: not a kind of table that rayem reads. Use one of {', '.join(SUFFIXES)}.")
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{file}: not a valid {kind} file ({error}). Export it again.") from None
    table = tidy(table, str(file))
    if kind in (*EXCEL, *DELIMITED):
        table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
    return table, delimiter


def tidy(table: pl.DataFrame, origin: str) -> pl.DataFrame:
    """Trim the text, make blanks null, drop an index column, and refuse a huge field."""
    table = only(table, [name for name in table.columns if not _INDEX_NAME.fullmatch(name)])
    table = table.with_columns((cs.categorical() | cs.enum()).cast(pl.String))
    for column in table.select(cs.string()):
        if (sizes := column.str.len_bytes()).gt(MAX_FIELD_BYTES).any():
            raise InputError(
                f"{origin}: in row {(sizes.arg_max() or 0) + 1:,}, {column.name!r} is above the limit of "
                f"{MAX_FIELD_BYTES >> 20} MiB for a field. Shorten it, or look for an unclosed quote."
            )
    trimmed = cs.string().str.strip_chars().str.replace_all("\r\n", "\n", literal=True)
    return table.with_columns(trimmed.replace("", None))


def _json_lines(text: str) -> pl.DataFrame:
    reader = pl.read_json if text.lstrip()[:1] == "[" else pl.read_ndjson
    return reader(io.BytesIO(text.encode()), infer_schema_length=None)


def _sheet(file: Location, options: ReadOptions, expected: IsExpected) -> pl.DataFrame:
    import fastexcel

    try:
        book = fastexcel.read_excel(_content(file))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"{file}: no sheet {options.sheet!r}. {suggestion(options.sheet, book.sheet_names)}")
        names = [options.sheet] if options.sheet else book.sheet_names
        sheets = {name: book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in names}
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file}: not a valid workbook ({str(error).splitlines()[0]}). Save it again.") from None
    tops = {name: cells.head(HEADER_ROWS).rows() for name, cells in sheets.items()}
    filled = [name for name, rows in tops.items() if any(cell and cell.strip() for row in rows for cell in row)]
    fitting = [name for name in filled if any(cell and expected(cell) for row in tops[name] for cell in row)] or filled
    if len(fitting) != 1:
        raise InputError(f"{file}: {len(fitting)} sheets hold a table {fitting}. Name one as read.sheet in the config.")
    return sheets[fitting[0]].slice(header_row(tops[fitting[0]], expected))


def _with_header(cells: pl.DataFrame, file: Location) -> pl.DataFrame:
    names = [(name or "").strip() for name in cells.row(0)]
    if len(names) == 1 and NUMBER.fullmatch(names[0]):
        return cells.select(pl.first().alias("value"))
    named = {old: new for old, new in zip(cells.columns, names, strict=True) if new}
    if repeated := [name for name, count in Counter(named.values()).items() if count > 1]:
        raise InputError(f"{file}: the header names {repeated[0]!r} twice. Rename one of them.")
    for position, column in enumerate(cells):
        if position and column.name not in named and column.str.strip_chars().str.len_bytes().gt(0).any():
            raise InputError(f"{file}: column {position + 1} holds values but has no name. Name or remove it.")
    return cells.slice(1).select(list(named)).rename(named)


def find_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column that the first of `names` to fit means, in any letter case."""
    columns = list(columns)
    for name in names:
        fitting = [name] if name in columns else [column for column in columns if column.lower() == name.lower()]
        if len(fitting) == 1:
            return fitting[0]
    return None


def need_column(columns: Iterable[str], name: str, origin: str, setting: str) -> str:
    columns = list(columns)
    if (column := find_column(columns, [name])) is None:
        raise InputError(f"{origin}: no column {name!r} for {setting}. {suggestion(name, columns)}")
    return column
