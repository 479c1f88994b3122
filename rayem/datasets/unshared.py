"""Columns that only some of a table's sources have, and the columns of other sources that they may be."""

from itertools import combinations

import polars as pl

from rayem.datasets.formats.tables import find_column
from rayem.datasets.options import TableReading
from rayem.datasets.records import RecordSet
from rayem.datasets.values import as_text, readable
from rayem.errors import InputError, suggestion
from rayem.schema import only
from rayem.text import folded

_LEAST_OVERLAP = 0.2
"""Two columns may be one if they share this part of the distinct values of the one that has fewer."""


def refuse_lacking_columns(parts: list[RecordSet], trained: TableReading) -> None:
    """Each table needs the columns that a model compares, but for those that a table of its training lacked too."""
    for part in parts:
        for name in (name for name in trained.types if name not in trained.optional):
            if not find_column(part.table.columns, [name]):
                others = [each for each in part.attribute_names if not find_column(trained.types, [each])]
                raise InputError(
                    f"{part.origin}: no column {name!r}, which this model compares. If it has another name there, pair "
                    f"the two up with columns.aliases. {suggestion(name, others)}"
                )


def in_one_source(records: pl.DataFrame, names: list[str], source: str) -> dict[str, str]:
    """Return those of these columns that have values in a single source, each with that source."""
    sources = as_text(records[source])
    filled_in = {name: sources.filter(records[name].is_not_null()).unique() for name in names}
    return {name: own[0] for name, own in filled_in.items() if len(own) == 1 < sources.n_unique()}


def unshared_notice(records: pl.DataFrame, unshared: dict[str, str], compared: int) -> str:
    """Name the columns that no pair can be compared by, and offer aliases for those that hold the same values."""
    aliases = ", ".join(f"{name}: [{other}]" for name, other in _likely_aliases(records, unshared).items())
    remedy = (
        "Pair up columns that differ in name with `columns.aliases`, or make one from others with `columns.derived`."
    )
    if aliases:
        remedy = f"Some hold the same values, so pair them up with `columns.aliases`, as in `{{{aliases}}}`."
    how_many = "Most" if len(unshared) > compared else "Some"
    names = ", ".join(unshared)
    return f"{how_many} columns are not compared across sources, because only one source has each: {names}. {remedy}"


def _likely_aliases(records: pl.DataFrame, unshared: dict[str, str]) -> dict[str, str]:
    values = {
        each.name: folded(as_text(each).drop_nulls()).unique() for each in readable(only(records, list(unshared)))
    }
    overlaps = {
        (one, other): values[one].is_in(values[other].implode()).sum()
        / max(min(len(values[one]), len(values[other])), 1)
        for one, other in combinations(values, 2)
        if unshared[one] != unshared[other]
    }
    aliases: dict[str, str] = {}
    for one, other in sorted(overlaps, key=lambda pair: -overlaps[pair]):
        if overlaps[one, other] >= _LEAST_OVERLAP and not {one, other} & {*aliases, *aliases.values()}:
            aliases[one] = other
    return {name: aliases[name] for name in unshared if name in aliases}
