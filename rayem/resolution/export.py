"""The user's own columns beside their clusters, in a file for people to read."""

import hashlib
import io
from dataclasses import dataclass

import polars as pl

from rayem.datasets.formats.column_types import bytes_as_ids
from rayem.datasets.formats.in_memory import INDEX, Input
from rayem.datasets.formats.tables import read_table
from rayem.datasets.options import Columns, ReadOptions, TableReading
from rayem.datasets.records import RecordSet, known_names
from rayem.datasets.values import as_attributes, as_text, readable
from rayem.errors import InputError
from rayem.reporting.exports import to_csv
from rayem.schema import PREDICTED_ENTITY, RECORD_ID, SOURCE
from rayem.storage import Location, check_writable

MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_575, 32_767, 15
"""What a sheet of Excel holds below its header, what a cell holds, and the digits that a number keeps."""
_SUFFIXES = (".csv", ".xlsx", ".parquet")
_SIZE = "cluster_size"
_LONGEST_ID = 32
"""Longer bytes are no id, and are left out of a file of text."""


@dataclass(frozen=True, eq=False)
class Export:
    file: Location
    columns: pl.DataFrame
    """The records as their files have them, after any id or source that rayem gave them."""

    @classmethod
    def of(
        cls,
        file: Location,
        tables: list[Input],
        given: RecordSet,
        columns: Columns,
        options: ReadOptions,
        trained: TableReading,
    ) -> "Export":
        """Read the tables again, with nothing typed or blanked, and refuse what the file could not hold."""
        _check_target(file)
        is_workbook = file.name.lower().endswith(".xlsx")
        if is_workbook and given.table.height > MOST_ROWS:
            raise InputError(
                f"{file}: a workbook holds {MOST_ROWS:,} rows, and there are {given.table.height:,} records. Export to "
                ".csv or .parquet."
            )
        known = known_names(columns, trained)
        options = trained.applied_to(options)
        parts = [read_table(each, options, lambda name: name.lower() in known, trims=False).table for each in tables]
        own = _stacked(parts).drop(INDEX, strict=False)
        added = [given.table[SOURCE]] if given.tables else [given.table[RECORD_ID]] if given.numbered else []
        own = _beside(added, own)
        if not file.name.lower().endswith(".parquet"):
            own = pl.DataFrame([each for each in map(_as_cells, own) if each is not None])
        for column in own.select(pl.col(pl.String)) if is_workbook else ():
            if column.str.len_chars().gt(_MOST_CHARACTERS).any():
                raise InputError(
                    f"{file}: a cell of a workbook holds {_MOST_CHARACTERS:,} characters, and {column.name!r} has "
                    "more. Export to .csv or .parquet."
                )
        return cls(file, own)

    def write(self, clusters: pl.DataFrame, confidence: pl.Series) -> None:
        """Both have the records in their given order."""
        size = pl.len().over(PREDICTED_ENTITY).cast(pl.Int64)
        added = clusters.select(PREDICTED_ENTITY, size.alias(_SIZE), confidence.round(3))
        table = _beside(added.get_columns(), self.columns).sort(PREDICTED_ENTITY, maintain_order=True)
        content = _content(table, self.file.name.lower())

        # Someone may have edited the earlier export while the table was resolved.
        _refuse_unless_untouched(self.file)
        # A kill between the two writes leaves the earlier export, so its checksum stays listed.
        earlier = [self.file.checksum()] if self.file.exists() else []
        checksums = [*earlier, hashlib.sha256(content).hexdigest()]
        _checksums_file(self.file).write("\n".join(checksums).encode())
        self.file.write(content)


def _checksums_file(export: Location) -> Location:
    """The hidden file that lists the checksums of what rayem wrote to this place."""
    return export.parent / f".{export.name}.sha256"


def _check_target(file: Location) -> None:
    if not file.name.lower().endswith(_SUFFIXES):
        raise InputError(f"{file}: --export writes {', '.join(_SUFFIXES)}. Give it such a name.")
    _refuse_unless_untouched(file)
    check_writable(file, "--export")


def _refuse_unless_untouched(file: Location) -> None:
    """Reviewers write their notes into an export, so only one that is still as rayem wrote it may be replaced."""
    if not file.exists():
        return
    listed = _checksums_file(file)
    if file.is_folder() or not listed.exists():
        raise InputError(f"{file}: it holds something else, which rayem will not overwrite. Choose another --export.")
    if file.checksum().encode() not in listed.read().split():
        raise InputError(
            f"{file}: it has been changed since it was exported, so rayem will not overwrite it. Move it, or choose "
            "another --export."
        )


def _stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between the tables becomes text."""
    kinds = {(name, kind) for part in parts for name, kind in part.schema.items()}
    mixed = {name for name, kind in kinds if any(name == other and kind != own for other, own in kinds)}
    alike = [part.with_columns(_text(each) for each in part if each.name in mixed) for part in parts]
    return pl.concat(alike, how="diagonal")


def _beside(added: list[pl.Series], own: pl.DataFrame) -> pl.DataFrame:
    """A column of the user's that has the name of an added one gets a `_` after it."""
    for column in added:
        name = column.name
        while name in own.columns:
            name += "_"
        own = own.rename({column.name: name}, strict=False)
    return pl.DataFrame([*added, *own])


def _text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return bytes_as_ids(column)
    return readable(as_attributes(column.to_frame(), False, [column.name])).to_series()


def _as_cells(column: pl.Series) -> pl.Series | None:
    """Return the column as text, unless it holds numbers whose every digit a spreadsheet keeps."""
    if column.dtype == pl.Binary and column.bin.size().gt(_LONGEST_ID).any():
        return None
    if column.dtype.is_integer():
        return as_text(column) if column.cast(pl.Float64).abs().ge(10**_MOST_DIGITS).any() else column
    return column.fill_nan(None) if column.dtype.is_float() and column.is_finite().all() else _text(column)


def _content(table: pl.DataFrame, name: str) -> bytes:
    if name.endswith(".xlsx"):
        return _workbook(table)
    if name.endswith(".csv"):
        # Without the mark at its start, Excel reads UTF-8 as Latin-1.
        return to_csv(table).encode("utf-8-sig")
    content = io.BytesIO()
    table.write_parquet(content)
    return content.getvalue()


def _workbook(table: pl.DataFrame) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO(), {"constant_memory": True, "use_zip64": True}) as book:
        page = book.add_worksheet("clusters")
        heading, text = book.add_format({"bold": True, "bottom": 2}), book.add_format({"num_format": "@"})
        for place, name in enumerate(table.columns):
            page.set_column(place, place, max(len(name) + 4, 14))
            page.write_string(0, place, name, heading)
        for row, values in enumerate(table.iter_rows(), 1):
            for place, value in enumerate(values):
                if isinstance(value, str):
                    page.write_string(row, place, value, text)
                elif value is not None:
                    page.write_number(row, place, value)
        page.autofilter(0, 0, table.height, table.width - 1)
        page.freeze_panes(1, 1)
    return content.getvalue()
