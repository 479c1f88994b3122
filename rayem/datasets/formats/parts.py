"""A table that Spark, Dask or Arrow wrote as a folder of parts."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from rayem.datasets.formats.delta import is_delta
from rayem.errors import InputError
from rayem.storage import Location

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson", ".json")
EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".part")
SUFFIXES = (*PARQUET, *JSON_LINES, *EXCEL, *DELIMITED)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def suffix(file: Location) -> str:
    return PurePosixPath(re.sub(r"\.(gz|bz2|zst)$", "", file.name.lower())).suffix


def require(file: Location) -> None:
    if not file.exists():
        raise InputError(f"{file}: no such file or folder. Check the path.")


@dataclass(frozen=True)
class TablePart:
    file: Location
    values: dict[str, str | None]
    """The columns that the part's folders stand for, as `country=Spain` does."""


def parts_of(where: Location) -> list[TablePart]:
    """The file or Delta table itself, or a folder's parts, `part-2` before `part-10`. If any is Parquet, only those."""
    require(where)
    if not where.is_folder() or is_delta(where):
        return [TablePart(where, {})]
    _refuse_old_versions(where)
    parts = _parts_under(where, {})
    kinds = (PARQUET, DELIMITED, JSON_LINES)
    return next(filter(None, ([part for part in parts if suffix(part.file) in kind] for kind in kinds)), [])


def _refuse_old_versions(folder: Location) -> None:
    """A table with a log keeps the files of its earlier versions beside those of today's."""
    top = folder
    while "=" in top.name:
        top = top.parent
    if top != folder and is_delta(top):
        raise InputError(f"{folder}: this is a part of a Delta table, and holds deleted rows too. Name {top}.")
    metadata = (
        (top.parent / "metadata").children() if top.name == "data" and (top.parent / "metadata").is_folder() else []
    )
    if (top / ".hoodie").exists() or any(each.name.endswith(".metadata.json") for each in metadata):
        raise InputError(f"{folder}: a Hudi or Iceberg table holds deleted rows too. Export it as Parquet or Delta.")


def _parts_under(folder: Location, values: dict[str, str | None]) -> list[TablePart]:
    parts = []
    for child in sorted(folder.children(), key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), each.name)):
        if child.name.startswith("_") and "=" not in child.name:
            continue
        if not child.is_folder():
            parts += [TablePart(child, values)] if suffix(child) in SUFFIXES and child.size() else []
        elif "=" in child.name:
            name, _, value = unquote(child.name).partition("=")
            parts += _parts_under(child, values | {name: None if value == _NO_VALUE else value})
        elif any(suffix(each) in SUFFIXES or "=" in each.name for each in child.children()):
            raise InputError(
                f"{folder}: its folder {child.name!r} holds more tables, and is not named like a partition, as in "
                "country=Spain. Name one table's file or folder."
            )
    return parts


def has_an_order(where: Location) -> bool:
    """Whether the rows have an order: the parts' names differ only in their numbers, and none is in a partition."""
    if is_delta(where):
        return False
    parts = parts_of(where)
    return len({re.sub(r"\d+", "", part.file.name) for part in parts}) == 1 and not (parts[1:] and parts[-1].values)
