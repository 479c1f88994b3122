"""A table of records, with ids as text."""

from collections.abc import Collection

import polars as pl

from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column, read_table
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.values import as_attributes, as_ids, refuse_rows
from rayem.errors import InputError, suggestion
from rayem.schema import ENTITY_ID, RECORD_ID

ID_NAMES = (RECORD_ID, "id", "unique_id")
ENTITY_NAMES = (ENTITY_ID, "cluster_id")
SPLINK_SOURCE = "source_dataset"


def key_columns(names: list[str], columns: Columns, origin: str) -> tuple[str | None, str | None]:
    """The record id and entity id columns. One that the user named must exist."""
    record = need_column(names, columns.id, origin, "--id") if columns.id else find_column(names, ID_NAMES)
    entity = (
        need_column(names, columns.entity, origin, "--entity") if columns.entity else find_column(names, ENTITY_NAMES)
    )
    return record, entity


def with_keys(table: pl.DataFrame, record: str | None, entity: str | None, origin: str) -> pl.DataFrame:
    """The ids first, as text and under rayem's names. Another column that has one of those names is renamed."""
    keys = [
        as_ids(table[name], origin, what).alias(alias)
        for name, alias, what in ((record, RECORD_ID, "record id"), (entity, ENTITY_ID, "entity id"))
        if name is not None
    ]
    rest = [column for column in table if column.name not in (record, entity)]
    rest = [column.alias(f"{column.name}_") if column.name in (RECORD_ID, ENTITY_ID) else column for column in rest]
    return pl.DataFrame(keys + rest)


def attributes(records: pl.DataFrame) -> pl.DataFrame:
    return records.drop(RECORD_ID, ENTITY_ID, strict=False)


def typed(records: pl.DataFrame, decimal_comma: bool, keep_text: Collection[str]) -> pl.DataFrame:
    return records.with_columns(as_attributes(attributes(records), decimal_comma, keep_text))


def qualified_ids(records: pl.DataFrame) -> pl.DataFrame:
    """Splink's ids are unique only within their `source_dataset`, so that becomes a part of them."""
    if SPLINK_SOURCE not in records.columns or RECORD_ID not in records.columns:
        return records
    return records.with_columns(pl.concat_str(SPLINK_SOURCE, RECORD_ID, separator=":").alias(RECORD_ID))


def read_records(
    file: Input,
    columns: Columns,
    options: ReadOptions,
    *,
    need_entities: bool = True,
    keep_text: Collection[str] = (),
    by_source: bool = False,
) -> pl.DataFrame:
    """`record_id`, `entity_id` (where there is one) and the attributes. Columns in `keep_text` are never numbers."""
    expected = {name.lower() for name in (*ID_NAMES, *ENTITY_NAMES, columns.id, columns.entity) if name}
    table, decimal_comma = read_table(file, options, lambda name: name.lower() in expected)
    origin = str(file)
    record, entity = key_columns(table.columns, columns, origin)
    if record is None:
        raise InputError(f"{file}: no column {RECORD_ID!r}. Name it with --id. {suggestion('id', table.columns)}")
    if entity is None and need_entities:
        choices = suggestion(ENTITY_ID, (name for name in table.columns if name != record))
        raise InputError(f"{file}: no column {ENTITY_ID!r}. Name it with --entity. {choices}")
    records = with_keys(table, record, entity, origin)
    records = qualified_ids(records) if by_source else records
    ids = records[RECORD_ID].alias(record)
    refuse_rows(~ids.is_first_distinct(), ids, origin, "a repeated record id", "Give each record an id of its own.")
    return typed(records, decimal_comma, keep_text)
