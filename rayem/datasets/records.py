"""One table of records, with ids as text."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from rayem.datasets.formats.in_memory import INDEX, Input
from rayem.datasets.formats.tables import find_column, read_table
from rayem.datasets.options import Columns, ReadOptions, TableReading
from rayem.datasets.record_keys import SEPARATOR, SOURCE_NAMES, IdDirectory, with_own_ids
from rayem.datasets.values import as_attributes, as_ids, as_text, refuse_rows
from rayem.errors import InputError, suggestion
from rayem.notices import Notices
from rayem.schema import ENTITY_ID, RECORD_ID, SOURCE

ID_NAMES = (RECORD_ID, "id", "unique_id")
ENTITY_NAMES = (ENTITY_ID, "cluster_id")


@dataclass(frozen=True)
class RecordSet:
    """The records of one table or of several, with how they were read."""

    table: pl.DataFrame
    """`record_id`, `entity_id` where there is one, and the attributes. With `sourced`, the ids are keys."""
    origin: str
    entity_column: str | None = None
    numbered: bool = False
    """Whether the records had no ids, and are numbered by row."""
    sourced: str | None = None
    """Where an id is unique only within a source: the column that named the sources. `source` has them too."""
    tables: tuple[str, ...] = ()
    """The names of the sources, where each came as a table of its own."""
    unshared: tuple[str, ...] = ()
    """The columns that only one of several tables has. No pair can be compared by them."""
    other_names: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool | pl.Series = False
    """Whether the file may write 1.5 as 1,5. With several files, it has a value for each record."""
    optional: tuple[str, ...] = ()
    """The columns that some of several tables lack."""
    derived_for: tuple[str, ...] = ()
    """The names of the sources, where columns were derived."""
    blanks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that were made blank in each column."""

    @property
    def attribute_names(self) -> list[str]:
        return attributes(self.table).columns

    @cached_property
    def directory(self) -> IdDirectory:
        if not self.sourced:
            return IdDirectory(self.table[RECORD_ID])
        own = with_own_ids(self.table[[RECORD_ID]])
        return IdDirectory(own[RECORD_ID], own[SOURCE], self.sourced, self.tables, self.other_names)

    def need_ids(self, why: str) -> IdDirectory:
        if self.numbered:
            choices = suggestion("id", attributes(self.table).columns)
            raise InputError(f"{self.origin}: no column {RECORD_ID!r}, which {why}. Name it with --id. {choices}")
        return self.directory


def with_keys(table: pl.DataFrame, record: str | None, entity: str | None, origin: str) -> pl.DataFrame:
    """The ids first, as text and under rayem's names. Another column that has one of those names is renamed."""
    keys = [as_ids(table[record], origin, "record id").alias(RECORD_ID)] if record else []
    keys += [as_ids(table[entity], origin, "entity id", None).alias(ENTITY_ID)] if entity else []
    rest = [column for column in table if column.name not in (record, entity, INDEX)]
    rest = [column.alias(f"{column.name}_") if column.name in (RECORD_ID, ENTITY_ID) else column for column in rest]
    return pl.DataFrame(keys + rest)


def with_sources(records: pl.DataFrame, sources: pl.Series) -> pl.DataFrame:
    """The records with keys for ids, and the column `source`. Another column of that name is renamed."""
    if SOURCE in records.columns and sources.name != SOURCE:
        records = records.rename({SOURCE: f"{SOURCE}_"})
    return records.with_columns((sources + SEPARATOR + records[RECORD_ID]).alias(RECORD_ID), sources.alias(SOURCE))


def attributes(records: pl.DataFrame) -> pl.DataFrame:
    return records.drop(RECORD_ID, ENTITY_ID, strict=False)


def typed(records: pl.DataFrame, decimal_comma: bool | pl.Series, keep_text: Collection[str]) -> pl.DataFrame:
    return records.with_columns(as_attributes(attributes(records), decimal_comma, keep_text))


def decimal_commas(parts: list[RecordSet]) -> pl.Series:
    """For each record of these tables in turn, whether its file may write 1.5 as 1,5."""
    return pl.concat(pl.repeat(bool(part.decimal_comma), part.table.height, eager=True) for part in parts)


def known_names(columns: Columns, trained: TableReading) -> set[str]:
    """Return the names, in lower case, by which the header of a table of records is known."""
    aliases = [other for others in (columns.aliases or trained.aliases).values() for other in others]
    named = (columns.id, columns.entity, trained.id, trained.entity)
    return {name.lower() for name in (*ID_NAMES, *ENTITY_NAMES, *aliases, *named) if name}


def read_untyped(
    file: Input, columns: Columns, options: ReadOptions, notices: Notices, trained: TableReading, repeats: bool = False
) -> RecordSet:
    """Read one table, with its attributes as the file has them. Its entity ids may be missing, some or all.

    A column that `columns` does not name is sought under the name that it had when a model was `trained`. With
    `repeats`, a record that is listed again with the same entity is kept once.
    """
    aliases = {other.lower(): name for name, others in (columns.aliases or trained.aliases).items() for other in others}
    expected = known_names(columns, trained)
    table, decimal_comma = read_table(file, trained.applied_to(options), lambda name: name.lower() in expected)
    origin = str(file)
    renamed = {name: aliases.get(name.lower(), name) for name in table.columns}
    if len(set(renamed.values())) < len(renamed):
        raise InputError(f"{file}: columns.aliases gives two of its columns one name. Pair up columns of two tables.")
    table = table.rename(renamed)
    _refuse_data_for_header(table, expected, origin)

    names = [name for name in table.columns if name != INDEX]
    record = _id_column(names, columns.id, trained.id, origin)
    if columns.entity:
        entity: str | None = _named_column(names, columns.entity, origin, "--entity")
    else:
        entity = find_column(names, [trained.entity] if trained.entity else ENTITY_NAMES)
    records = with_keys(table, record, entity, origin)
    if record is None:
        records = records.select(pl.int_range(1, table.height + 1).cast(pl.String).alias(RECORD_ID), pl.all())
        notices.add(f"{file}: it has no record ids, so its records are numbered by row from 1. --id names a column.")

    source = find_column(records.columns, (columns.source, trained.source, *SOURCE_NAMES))
    sourced = None
    if records[RECORD_ID].n_unique() < records.height:
        if repeats:
            listed = [RECORD_ID, ENTITY_ID, *filter(None, [source])]
            records = records.unique(listed, keep="first", maintain_order=True)
        ids = records[RECORD_ID].alias(record or RECORD_ID)
        sourced = source if ids.is_duplicated().any() else None
        if sourced:
            records = with_sources(records, as_ids(as_text(records[sourced]), origin, "source"))
        _refuse_repeated(records, ids, sourced, repeats, origin)
    notices.read(file, records=records.height, id=record or "the row number", entity=entity, ids_unique_within=sourced)
    return RecordSet(records, origin, entity, record is None, sourced, decimal_comma=decimal_comma)


def _refuse_repeated(records: pl.DataFrame, ids: pl.Series, sourced: str | None, repeats: bool, origin: str) -> None:
    repeated = ~records[RECORD_ID].is_first_distinct()
    remedy = "List each record once, with an id of its own."
    if repeats:
        remedy = "Keep one cluster for each record, such as that of its best link."
    if sourced:
        remedy = f"They repeat within one value of {sourced!r}. {remedy}"
    else:
        remedy += " If ids are unique only within a table, name the column of tables with --source."
    if repeats and repeated.any():
        first = ids.filter(repeated)[0]
        raise InputError(f"{origin}: {repeated.sum():,} ids, such as {first!r}, are in a second cluster. {remedy}")
    refuse_rows(repeated, ids, origin, "a repeated record id", remedy)


def _named_column(names: list[str], named: str, origin: str, flag: str) -> str:
    if (column := find_column(names, [named])) is None:
        raise InputError(
            f"{origin}: no column {named!r} for {flag}. {suggestion(named, names)} Where tables name it differently, "
            f"pair the names up with columns.aliases, as in `{{{named}: [other_name]}}`."
        )
    return column


def _id_column(names: list[str], named: str | None, trained: str | None, origin: str) -> str | None:
    if named:
        return _named_column(names, named, origin, "--id")
    found = find_column(names, filter(None, (trained, *ID_NAMES)))
    if found is None and trained and trained.lower() not in ID_NAMES:
        raise InputError(
            f"{origin}: no column {trained!r}, which held the ids when the model was trained. Name the ids with --id. "
            f"{suggestion(trained, names)}"
        )
    return found


def _refuse_data_for_header(table: pl.DataFrame, expected: set[str], origin: str) -> None:
    """With no name that rayem knows, a header is in doubt if a cell is a number or stands again in its own column."""
    if expected & {name.lower() for name in table.columns}:
        return
    text = table.select(pl.col(pl.String))
    if any(re.fullmatch(r"[\d.,-]+", column.name) or column.name in column for column in text):
        raise InputError(
            f"{origin}: its first row, {', '.join(table.columns)[:120]!r}, may be data. A header is needed: add a "
            "row that names the columns, such as record_id and entity_id."
        )
