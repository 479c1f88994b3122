"""Read two clusterings, from rayem or from any other tool, and find the records that both have."""

from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Any

import polars as pl

from rayem.auditing.cluster_files import ClusterFiles, Predicted
from rayem.datasets.formats.in_memory import Input, as_input
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import RecordSet
from rayem.errors import InputError
from rayem.evaluation.clusters.changes import NEW, OLD
from rayem.invocation.invocation import Invocation
from rayem.resolution.stored import CLUSTERS, RECORDS, clusters_file
from rayem.schema import ENTITY_ID, PREDICTED_ENTITY, RECORD_ID
from rayem.storage import MANIFEST, Location, finished


@dataclass(frozen=True)
class TwoClusterings:
    records: RecordSet
    """Those that both clusterings have."""
    names: pl.DataFrame
    """Each record's `OLD` and `NEW` cluster, as its tool calls it."""
    origins: tuple[str, str]
    added: int
    removed: int
    """The records that only the new clustering has, and those that only the old one has."""
    checksums: dict[str, str]

    @classmethod
    def read(cls, old: Any, new: Any, tables: list[Input], invocation: Invocation) -> "TwoClusterings":
        """Without `tables`, the records are those that came with the new clustering."""
        config, notices = invocation.config, invocation.notices
        files = ClusterFiles(invocation, keeps_all=True)
        earlier, later = _found(files, "old", old, tables), _found(files, "new", new, tables)
        tables = tables or _records_beside(later)
        has_clusters = tables == later.tables
        columns = config.columns.model_copy(update={"entity": later.column}) if has_clusters else config.columns
        given = RecordFiles(tables, repeats=has_clusters)
        records = given.read(columns, config.read, notices, "ignored", config.group_columns)
        files.read(replace(records, entity_column=None), tables)
        table = files.records.table.drop(
            [each.column for each in (earlier, later) if each.tables == tables], strict=False
        )
        ids = table[RECORD_ID]
        in_old, in_new = (_names(files.listed[each.name], ids) for each in (earlier, later))
        is_listed = in_old.is_not_null() | in_new.is_not_null()
        has_old, has_new = (
            names.is_not_null() | _omits_singles(each, names, invocation)
            for each, names in ((earlier, in_old), (later, in_new))
        )
        is_shared = has_old & has_new
        if not (is_shared & is_listed).any():
            raise InputError(f"{_origin(earlier)} and {_origin(later)} have no record in common. Check their ids.")
        alone = "(alone) " + ids
        names = pl.DataFrame({OLD: in_old.fill_null(alone), NEW: in_new.fill_null(alone)}).filter(is_shared)
        return cls(
            replace(files.records, table=table.filter(is_shared)),
            names,
            (_origin(earlier), _origin(later)),
            int((in_new.is_not_null() & ~has_old).sum()),
            int((in_old.is_not_null() & ~has_new).sum()),
            files.checksums,
        )


def _found(files: ClusterFiles, name: str, given: Any, tables: list[Input]) -> Predicted:
    """`given` is a folder of rayem's, a table, a FILE, FILE:COLUMN, or a column of the `tables`."""
    if not isinstance(given, str | PathLike):
        if not files.take_if_clusters(name, as_input(given, name)):
            raise InputError(f"The {name} table needs the columns {RECORD_ID!r} and {PREDICTED_ENTITY!r}.")
        return files.predicted[-1]
    path = Location.of(given)
    if path.is_folder() and (path / MANIFEST).exists():
        given = clusters_file(path)
    return files.add(name, fspath(given), [tables] if tables else [])


def _records_beside(clusters: Predicted) -> list[Input]:
    (file,) = clusters.tables
    if isinstance(file, Location) and file.name == CLUSTERS:
        held = finished(file.parent, "resolution") or {}
        return [file.parent / RECORDS if RECORDS in held.get("files", ()) else file]
    return [file]


def _origin(clusters: Predicted) -> str:
    return f"{' and '.join(map(str, clusters.tables))}:{clusters.column}"


def _names(listed: pl.DataFrame, ids: pl.Series) -> pl.Series:
    if ids.equals(listed[RECORD_ID]):
        return listed[ENTITY_ID]
    return ids.to_frame().join(listed, on=RECORD_ID, how="left", maintain_order="left")[ENTITY_ID]


def _omits_singles(clusters: Predicted, names: pl.Series, invocation: Invocation) -> bool:
    """Some tools list only the records that they find a match for. One that lists any other is taken to list all."""
    if not names.has_nulls() or clusters.column == PREDICTED_ENTITY or names.drop_nulls().is_unique().any():
        return False
    invocation.notices.add(
        f"{_origin(clusters)}: it lists no record that is alone, so the {names.null_count():,} records that it lacks "
        "are taken as left alone."
    )
    return True
