"""Columns that the user derives from others, by Polars SQL expressions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

import polars as pl
from polars.exceptions import PolarsError

from rayem.datasets.formats.tables import find_column
from rayem.datasets.options import Columns, TableReading
from rayem.datasets.records import RecordSet, attributes
from rayem.datasets.values import as_attributes, as_text
from rayem.errors import InputError, suggestion
from rayem.schema import ENTITY_ID, RECORD_ID, SOURCE, only

_MOST_READINGS = 64
_ROW = "(row)"


def with_derived(parts: list[RecordSet], names: list[str], columns: Columns, trained: TableReading) -> list[RecordSet]:
    """Add the derived columns to untyped tables, whose sources are `names`. An expression may read earlier results."""
    derived = columns.derived or trained.derived
    if not derived:
        return parts
    sources = [pl.repeat(name, part.table.height, eager=True) for name, part in zip(names, parts, strict=True)]
    named = (columns.source, trained.source, parts[0].sourced, SOURCE)
    if len(parts) == 1 and (column := find_column(parts[0].table.columns, named)):
        sources = [as_text(parts[0].table[column])]
    present = pl.concat(sources).drop_nulls().unique(maintain_order=True).to_list()
    origin = " and ".join(part.origin for part in parts)
    if any(isinstance(expressions, dict) for expressions in derived.values()):
        if columns.derived:
            _refuse_unknown_sources(columns, present, origin)
        else:
            renamed = _trained_names(present, trained, len(parts) > 1, origin)
            sources = [own.replace(renamed) for own in sources]
    for name, expressions in derived.items():
        parts = [_with_column(part, own, name, expressions) for part, own in zip(parts, sources, strict=True)]
    return [replace(part, derived_for=tuple(present)) for part in parts]


def _refuse_unknown_sources(columns: Columns, present: list[str], origin: str) -> None:
    for name, expressions in columns.derived.items():
        for source in expressions if isinstance(expressions, dict) else ():
            if not find_column(present, [source]):
                raise InputError(
                    f"{origin}: columns.derived.{name} is for the source {source!r}, and there is none of that name. "
                    f"{suggestion(source, present)}"
                )


def _trained_names(present: list[str], trained: TableReading, are_files: bool, origin: str) -> dict[str, str]:
    """Return the name in training of each source that has another. Files are told apart by their order."""
    new = [name for name in present if not find_column(trained.derived_for, [name])]
    absent = [name for name in trained.derived_for if not find_column(present, [name])]
    if new and absent and not (are_files and len(new) == len(absent)):
        raise InputError(
            f"{origin}: the model derives columns for the sources {', '.join(trained.derived_for)}, and {new[0]!r} is "
            "none of them. Rename it, or give columns.derived for these sources."
        )
    return dict(zip(new, absent, strict=False))


def _with_column(part: RecordSet, sources: pl.Series, name: str, expressions: str | dict[str, str]) -> RecordSet:
    """A source without an expression keeps its own column of that name, if it has one."""
    if find_column(filter(None, (RECORD_ID, ENTITY_ID, part.entity_column, part.sourced)), [name]):
        raise InputError(
            f"{part.origin}: columns.derived makes attributes, and {name!r} holds ids. Choose another name."
        )
    own = attributes(part.table)
    name = find_column(own.columns, [name]) or name
    setting = f"{part.origin}: columns.derived.{name}"
    if isinstance(expressions, str):
        column = _evaluated(expressions, own, part.table.height, bool(part.decimal_comma), setting)
        return replace(part, table=part.table.with_columns(column.alias(name)))
    table = part.table
    for source, expression in expressions.items():
        rows = (sources.str.to_lowercase() == source.lower()).arg_true()
        if len(rows):
            values = _evaluated(expression, own[rows], len(rows), bool(part.decimal_comma), setting)
            column = as_text(table.get_column(name, default=sources.clear(table.height))).clone()
            table = table.with_columns(column.scatter(rows, as_text(values)).alias(name))
    return replace(part, table=table)


def _readings(table: pl.DataFrame, decimal_comma: bool) -> Iterator[list[pl.Series]]:
    """Yield the ways to type these columns. Digits are numbers first, and text for a function that needs text."""
    ways = []
    for column, typed in zip(table, as_attributes(table, decimal_comma), strict=True):
        if not column.count():
            ways.append([column.cast(pl.Int64), column.cast(pl.String)])
        elif column.dtype.is_temporal() or typed.dtype.is_numeric():
            ways.append([column if column.dtype.is_temporal() else typed, as_text(column)])
        else:
            ways.append([column if column.dtype == pl.Boolean else typed])
    return map(list, islice(product(*ways), _MOST_READINGS))


def _evaluated(expression: str, table: pl.DataFrame, height: int, decimal_comma: bool, setting: str) -> pl.Series:
    """`table` holds attributes alone, so no expression can read an entity id."""
    mentioned = [name for name in table.columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", expression)]
    errors = []
    for columns in _readings(only(table, mentioned), decimal_comma):
        typed = pl.DataFrame([pl.zeros(height, eager=True).alias(_ROW), *columns])
        try:
            values = _selected(expression, typed)
        except PolarsError as error:
            errors.append(error)
            continue
        with suppress(PolarsError):
            # A pair's score must not depend on which other records were read with it.
            if len(values) == height and _selected(expression, typed[1::2]).equals(values[1::2]):
                return values
        raise InputError(f"{setting} looks at other rows than its own. Write it for one record at a time.")
    reason = str(errors[0]).splitlines()[0].partition("; valid columns")[0]
    raise InputError(
        f"{setting} failed: {reason}. It can read {', '.join(table.columns)}, but no id of a record or an entity. "
        "TRY_CAST(name AS INT) makes numbers of text, and null of the rest."
    )


def _selected(expression: str, table: pl.DataFrame) -> pl.Series:
    """The first column keeps a row for each record where the expression is a constant."""
    return table.sql(f'SELECT "{_ROW}", ({expression}\n) AS "(value)" FROM self')["(value)"]
