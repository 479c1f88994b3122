"""The records that a command is given: one table or several, with their entities."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from rayem.datasets.derived import with_derived
from rayem.datasets.entities import Truth, settled
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column
from rayem.datasets.options import Columns, ReadOptions, TableReading
from rayem.datasets.record_keys import SPLINK_SOURCE
from rayem.datasets.records import RecordSet, attributes, decimal_commas, read_untyped, typed, with_sources
from rayem.datasets.unshared import refuse_lacking_columns
from rayem.datasets.values import as_attributes, as_text, only_numbers, readable, typing_notices
from rayem.errors import InputError, suggestion
from rayem.notices import Notices
from rayem.schema import ENTITY_ID, RECORD_ID, SOURCE, only
from rayem.text import jaccard, word_matrix


@dataclass(frozen=True)
class RecordFiles:
    tables: list[Input]
    truth: Input | None = None
    repeats: bool = False
    """Whether a record may be listed again with the same entity, as in a tool's clusters."""

    @property
    def checksums(self) -> dict[str, str]:
        named = [(each.name, each) for each in self.tables] + ([("truth", self.truth)] if self.truth else [])
        return {name: each.checksum() for name, each in named}

    def read(
        self,
        columns: Columns,
        options: ReadOptions,
        notices: Notices,
        entities: Literal["needed", "optional", "ignored"] = "needed",
        keep_text: Collection[str] = (),
        trained: TableReading = TableReading(),  # noqa: B008
    ) -> RecordSet:
        """Stack the tables as they are, and then type each column once. Those in `keep_text` are never numbers.

        Where entities are `ignored`, the result has none, so that no label can reach a matcher. With `trained`, the
        tables are read as a model's were.
        """
        if self.truth and columns.entity:
            raise InputError("Both --truth and --entity say which records match. Give one of them.")
        parts = [read_untyped(file, columns, options, notices, trained, self.repeats) for file in self.tables]
        names = [re.sub(r"(?i)\.[a-z]+(\.(gz|bz2|zst))?$", "", file.name) for file in self.tables]
        parts = with_derived(parts, names, columns, trained)
        refuse_lacking_columns(parts, trained)
        parts = [_with_trained_numbers(part, trained, notices) for part in parts]
        untyped = parts[0] if len(parts) == 1 else _stacked(names, parts, notices)
        records = _typed(untyped, [*keep_text, *trained.text_columns], notices)
        table = records.table.drop(ENTITY_ID, strict=False)
        if entities == "ignored":
            return replace(records, table=table)
        if self.truth:
            given = _from_truth(Truth.read(self.truth, columns, options), records, notices)
        elif lacking := [part for part in parts if part.entity_column is None]:
            if entities == "optional" and len(lacking) == len(parts):
                return records
            choices = suggestion(ENTITY_ID, attributes(lacking[0].table).columns)
            raise InputError(
                f"{lacking[0].origin}: no column {ENTITY_ID!r}. Name it with --entity. {choices} Or list the matching "
                "pairs with --truth."
            )
        else:
            named = records.table[ENTITY_ID].alias(str(records.entity_column))
            given = settled(table[RECORD_ID], named, columns, records.origin, notices)
        table = table.select(RECORD_ID, given, pl.exclude(RECORD_ID))
        return replace(records, table=table, entity_column=None if self.truth else records.entity_column)


def _with_trained_numbers(part: RecordSet, trained: TableReading, notices: Notices) -> RecordSet:
    """This is done before the tables are stacked, so that a message names a file's own row."""
    names = [find_column(part.table.columns, [name]) for name in trained.types if name not in trained.text_columns]
    columns = [only_numbers(part.table[name], part.origin, notices, name_row=True) for name in names if name]
    return replace(part, table=part.table.with_columns(columns))


def _typed(records: RecordSet, keep_text: list[str], notices: Notices) -> RecordSet:
    if records.sourced:
        keep_text = [*keep_text, records.sourced, SOURCE]
    table = typed(records.table, records.decimal_comma, keep_text)
    notices.add(*typing_notices(attributes(records.table), table, keep_text, records.origin))
    return replace(records, table=table)


def _stacked(names: list[str], parts: list[RecordSet], notices: Notices) -> RecordSet:
    """Each table is a source, named by its file's stem. Columns are paired up by name, in any letter case."""
    if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise InputError(
            f"Two tables are called {twice[0]!r}, and a table's name is its source. Rename one of the files."
        )
    spelling: dict[str, str] = {}
    tables, other_names = [], {}
    for name, part in zip(names, parts, strict=True):
        if part.sourced:
            raise InputError(f"{part.origin}: its ids repeat, but each of several tables needs unique ones. Split it.")
        table = part.table.rename(lambda column: spelling.setdefault(column.lower(), column))
        if (own := find_column(table.columns, [SPLINK_SOURCE])) and table[own].n_unique() == 1:
            other_names[str(as_text(table[own])[0]).lower()] = name
        tables.append(with_sources(table, pl.repeat(name, table.height, eager=True)))
    tables_with = Counter(column for table in tables for column in attributes(table).columns if column != SOURCE)
    shared, unshared = ([name for name, count in tables_with.items() if (count > 1) == many] for many in (True, False))
    notices.read(
        "the tables together", sources=names, columns_in_common=shared or "none", columns_of_one_table=unshared
    )
    mixed = [name for name in shared if len({table[name].dtype for table in tables if name in table.columns}) > 1]
    return RecordSet(
        pl.concat([_as_text(table, mixed) for table in tables], how="diagonal_relaxed"),
        " and ".join(part.origin for part in parts),
        parts[0].entity_column,
        any(part.numbered for part in parts),
        SOURCE,
        tuple(names),
        tuple(unshared),
        other_names,
        decimal_commas(parts),
        optional=tuple(name for name in shared if tables_with[name] < len(tables)),
        derived_for=parts[0].derived_for,
    )


def _as_text(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return the table with those of these columns that it has as text."""
    present = only(table, [name for name in names if name in table.columns])
    return table.with_columns(readable(as_attributes(present, False, names)))


def _from_truth(truth: Truth, records: RecordSet, notices: Notices) -> pl.Series:
    rows, how = records.need_ids("--truth needs").need(truth.left, truth.right, truth.origin)
    if len(records.tables) == 2 and attributes(records.table).width > 1:
        _refuse_swapped(truth, records, rows)
    unused = records.entity_column and f"{records.entity_column}, of the records"
    notices.read(truth.origin, matches=truth.left.height, ids=truth.id_columns, joined=how, not_used=unused)
    return truth.entities(records.table[RECORD_ID], rows, notices)


def _refuse_swapped(truth: Truth, records: RecordSet, rows: list[pl.Series]) -> None:
    """Two tables that both number their rows accept the list's ids either way round, so the text must tell."""

    def likeness(first: pl.Series, second: pl.Series) -> float:
        both = pl.DataFrame({"first": first, "second": second}).drop_nulls().head(500)
        text = readable(attributes(records.table).drop(SOURCE))
        left, right = np.split(np.arange(2 * both.height), 2)
        words = word_matrix(text[pl.concat(both.get_columns())], 2 * both.height)
        shared = words[left].multiply(words[right]).sum(axis=1)
        return float(jaccard(shared, words[left].sum(axis=1), words[right].sum(axis=1)).sum() / max(both.height, 10))

    swapped = records.directory.guess(truth.right, truth.left, truth.origin)
    if likeness(*swapped) > 2 * likeness(*rows) + 0.05:
        first, second = records.tables
        raise InputError(
            f"{truth.origin}: its pairs are far more alike if {truth.id_columns[0]!r} is read as the ids of {second}. "
            f"The first id column must be the first table's, so give {second} before {first}."
        )
