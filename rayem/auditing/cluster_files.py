"""Another tool's clusters: columns of cluster ids, beside the records or in files that are joined to them by id."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import fspath
from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.entities import pairs_within
from rayem.datasets.formats.in_memory import INDEX, Input
from rayem.datasets.formats.tables import find_column, need_column, read_chunks
from rayem.datasets.record_keys import SEPARATOR, SOURCE_NAMES, IdDirectory
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import ENTITY_NAMES, ID_NAMES, RecordSet
from rayem.datasets.values import as_text, readable
from rayem.errors import InputError, suggestion
from rayem.invocation.invocation import Invocation
from rayem.invocation.tables import source_column
from rayem.notices import Notices
from rayem.schema import ENSEMBLE, ENTITY_ID, RECORD_ID, SOURCE, only
from rayem.storage import Location, fingerprint

_USUAL_NAMES = ("predicted_entity", "cluster_id", "cluster id", "z_cluster")
"""What rayem, Splink, dedupe and Zingg call their clusters."""


@dataclass(frozen=True)
class Predicted:
    """One system's cluster ids: a column of one table, or of each of several sources' tables."""

    name: str
    tables: list[Input]
    column: str


class ClusterFiles:
    """`find` says where each system's clusters are, and `read` joins them to the records."""

    records: RecordSet
    """The records, and any that only the clusters list. They are there once `read` has run."""

    def __init__(self, invocation: Invocation, *, keeps_all: bool = False) -> None:
        """With `keeps_all`, the records and the clusters may differ freely in what they list, and nothing is said."""
        self._keeps_all = keeps_all
        self._config = invocation.config
        self._notices = invocation.notices
        self._headers: dict[Input, list[str]] = {}
        self.predicted: list[Predicted] = []
        self.listed: dict[str, pl.DataFrame] = {}
        """For each system, the `record_id` of each record that it lists, and its cluster as `entity_id`."""

    def find(self, predicted: Any, places: list[list[Input]]) -> list[Predicted]:
        """A column is sought in each of the `places` in turn. A place is one table, or one for each source."""
        listed = predicted if isinstance(predicted, list | tuple) else [predicted]
        named = predicted.items() if isinstance(predicted, Mapping) else [(None, each) for each in listed]
        self.predicted = [self._find(name, fspath(each), places) for name, each in named]
        for place, each in enumerate(self.predicted):
            if each.name in (ENSEMBLE, "", *(earlier.name for earlier in self.predicted[:place])):
                raise InputError(f"--predicted: the name {each.name!r} is taken. Give each its own, as NAME=COLUMN.")
        return self.predicted

    def add(self, name: str, text: str, places: list[list[Input]]) -> Predicted:
        """Add one system, given as COLUMN or as FILE[:COLUMN]."""
        self.predicted.append(self._find(name, text, places))
        return self.predicted[-1]

    def take_if_clusters(self, name: str, file: Input) -> bool:
        """Add a file that was given in place of scores, if it has a tool's usual column of clusters."""
        column = find_column(self._header(file), _USUAL_NAMES)
        if column and find_column(self._header(file), [self._config.columns.id, *ID_NAMES]):
            self.predicted.append(Predicted(name, [file], column))
            return True
        return False

    def read(self, records: RecordSet, tables: list[Input]) -> None:
        """The `records` were read from these `tables`. They lose any column of theirs that holds clusters."""
        self.records = records
        self.tables = tables
        self.labelled_height = records.table.height
        own = [each.column for each in self.predicted if each.tables is self.tables]
        if self.records.entity_column in own:
            raise InputError(
                f"{self.records.origin}: {self.records.entity_column!r} would be both the truth and the prediction. "
                "Name the true entity with --entity, or list the matching pairs with --truth."
            )
        self.listed = {each.name: self._read(each) for each in self.predicted}
        self.records = replace(self.records, table=self.records.table.drop(own, strict=False))

    def numbers(self, name: str, ids: pl.Series) -> np.ndarray:
        """Return this system's cluster of each of these records. A record that it does not list is alone."""
        listed = self.listed[name]
        ranks = listed[ENTITY_ID].rank("dense").cast(pl.Int64)
        alone = listed.height + 1 + pl.int_range(len(ids), eager=True)
        return ids.replace_strict(listed[RECORD_ID], ranks, default=None).fill_null(alone).to_numpy()

    def counted_source(self) -> str | None:
        """The records' column whose values a pair must differ in to count, or None if all pairs count.

        A tool that only links tables makes no cluster within one source. So such a cluster shows that it deduplicates.
        """
        table = self.records.table
        columns = self._config.columns
        if columns.source and not find_column(table.columns, [columns.source]):
            headers = (self._header(each.tables[0]) for each in self.predicted)
            if any(find_column(header, [columns.source]) for header in headers):
                columns = columns.model_copy(update={"source": None})
        if (source := source_column(self.records, columns)) is None:
            return None
        sources = table[need_column(table.columns, source, self.records.origin, "--source")]
        records = table.select(source=sources, entity=ENTITY_ID)
        clustered = {name: records.with_columns(cluster=self.numbers(name, table[RECORD_ID])) for name in self.listed}
        for name, own in clustered.items():
            clusters = own.group_by("cluster").agg(records=pl.len(), sources=pl.n_unique("source"))
            if within := clusters.filter(pl.col("records") > 1, sources=1).height:
                self._notices.add(
                    f"{name}: {within:,} clusters merge records of one source alone, so pairs within a source count "
                    "too, as with --within-sources."
                )
                return None
        for name, own in clustered.items():
            self._notices.add(*_left_out(name, own))
        return source

    @property
    def checksums(self) -> dict[str, str]:
        """Those of the records, and of each system's clusters with the column that they are in."""
        own = {f"clusters of {each.name}": (each.tables, each.column) for each in self.predicted}
        return {
            name: fingerprint([table.checksum() for table in tables], column)
            for name, (tables, column) in (own | {"all records": (self.tables, "")}).items()
        }

    def _header(self, table: Input) -> list[str]:
        if table not in self._headers:
            columns = self._config.columns
            known = {
                name.lower() for name in (*ID_NAMES, *ENTITY_NAMES, *_USUAL_NAMES, columns.id, columns.entity) if name
            }
            first = next(read_chunks(table, self._config.read, lambda name: name.lower() in known)).table
            self._headers[table] = [name for name in first.columns if name != INDEX]
        return self._headers[table]

    def _find(self, name: str | None, text: str, places: list[list[Input]]) -> Predicted:
        """`text` is [NAME=]COLUMN, or [NAME=]FILE[:COLUMN]."""
        for tables in places:
            if all(columns := [find_column(self._header(table), [text]) for table in tables]):
                return Predicted(name or text, tables, str(columns[0]))
        before, mark, after = text.partition("=")
        if mark and name is None and "/" not in before:
            return self._find(before, after, places)
        for path, names in ((text, _USUAL_NAMES), (text.rpartition(":")[0], [text.rpartition(":")[2]])):
            if path and (file := Location.of(path)).exists():
                if (column := find_column(header := self._header(file), names)) is None:
                    raise InputError(
                        f"{file}: no column {names[0]!r}. Give FILE:COLUMN. {suggestion(names[0], header)}"
                    )
                return Predicted(name or file.name.partition(".")[0], [file], column)
        if not places:
            raise InputError(f"{text}: no such file or folder. For a column of the records, give those with --records.")
        known = dict.fromkeys(column for tables in places for column in self._header(tables[0]))
        raise InputError(
            f"{places[0][0]}: no column {text!r} for --predicted, and no such file. {suggestion(text, known)}"
        )

    def _read(self, predicted: Predicted) -> pl.DataFrame:
        """Each listed record's `record_id` as the records have it, and its cluster as `entity_id`."""
        columns, own = self._config.columns, Notices()
        named = columns.id and find_column(self._header(predicted.tables[0]), [columns.id])
        columns = columns.model_copy(update={"id": named or None, "entity": predicted.column, "blank_entity": "alone"})
        clusters = RecordFiles(predicted.tables, repeats=True).read(columns, self._config.read, own)
        self._notices.add(
            *(f"In the predicted clusters, {each}" for each in own if "entit" in each.removeprefix(clusters.origin))
        )
        ids, how = clusters.table[RECORD_ID], None
        if predicted.tables is not self.tables:
            ids, how = self._joined(clusters)
        self._notices.read(clusters.origin, matcher=predicted.name, predicted=predicted.column, joined=how)
        absent = self.records.table.height - len(ids)
        if absent and not self._keeps_all:
            self._notices.add(f"{clusters.origin}: {absent:,} records are not in it, and are taken as left alone.")
        return pl.DataFrame([ids, clusters.table[ENTITY_ID]])

    def _joined(self, clusters: RecordSet) -> tuple[pl.Series, str]:
        """Records that only the clusters list join the table, if --blank-entity says what they are."""
        why = "joining the clusters to the records needs"
        records = self.records
        columns = self._config.columns
        meaning = "unknown" if self._keeps_all else columns.blank_entity
        directory = records.need_ids(why)
        side = clusters.need_ids(why).ids.to_frame(RECORD_ID)
        source = find_column(clusters.table.columns, (clusters.sourced, columns.source, *SOURCE_NAMES, records.sourced))
        if directory.sources is not None and source:
            side = side.with_columns(clusters.table[source])
            directory = replace(directory, source_column=source)
        elif side[RECORD_ID].is_duplicated().any() or directory.ids.is_duplicated().any():
            raise InputError(
                f"{clusters.origin}: ids repeat between sources, so it and {records.origin} must both name each "
                "record's source. Name that column with --source, or give a table for each source."
            )
        (rows, _), how = directory.find(side, side, clusters.origin)
        if source and len(directory.tables) == 2:
            self._refuse_swapped(clusters, side, directory, rows)
        ids, new = records.table[RECORD_ID].gather(rows), side.filter(rows.is_null())
        if not new.height:
            return ids, how
        if meaning is None or new.height == side.height or (directory.sources is not None and not source):
            remedy = "Check the ids." if meaning else "If nobody has reviewed them, give --blank-entity unknown."
            raise InputError(
                f"{clusters.origin}: {new.height:,} of its {side.height:,} records, such as {new[0, 0]!r}, are not in "
                f"{records.origin}. They were sought {how}. {remedy}"
            )
        if directory.sources is not None:
            sources = directory.source_names(new[str(source)], clusters.origin)
            new = pl.DataFrame({RECORD_ID: sources + SEPARATOR + new[RECORD_ID], SOURCE: sources})
        new = new.with_columns(*[("(alone) " + new[RECORD_ID]).alias(ENTITY_ID)] * (meaning == "alone"))
        self.records = replace(records, table=pl.concat([records.table, new], how="diagonal_relaxed"))
        taken = "not reviewed" if meaning == "unknown" else "matching nothing"
        if not self._keeps_all:
            self._notices.add(f"{clusters.origin}: {new.height:,} records are only there, and are taken as {taken}.")
        return ids.scatter(rows.is_null().arg_true(), new[RECORD_ID]), how

    def _refuse_swapped(self, clusters: RecordSet, side: pl.DataFrame, directory: IdDirectory, rows: pl.Series) -> None:
        """A tool may know the tables only by their order. The values that it copied from them show if that differs."""
        shared = [name for name in clusters.attribute_names if name in self.records.attribute_names]
        copied = readable(only(clusters.table, [name for name in shared if name not in (SOURCE, *side.columns)]))

        def equal_values(found: pl.Series) -> int:
            own = readable(only(self.records.table, copied.columns))
            return sum(int((as_text(column) == as_text(own[column.name]).gather(found)).sum()) for column in copied)

        first, second = directory.tables
        swapped, _ = replace(directory, tables=(second, first)).guess(side, side, clusters.origin)
        if equal_values(swapped) > equal_values(rows):
            raise InputError(
                f"{clusters.origin}: its values are those of the records only if {directory.source_column!r} counts "
                f"{second} as the first table. Give {second} before {first}."
            )


def _left_out(name: str, records: pl.DataFrame) -> Iterator[str]:
    """Say which errors lie within a source, given each record's `source`, `entity` and `cluster`."""
    reviewed = records.drop_nulls("entity")

    def pairs(*alike: str) -> int:
        return pairs_within(reviewed.group_by("source", *alike).len()["len"])

    right = pairs("cluster", "entity")
    false = pairs("cluster") - right
    missed = pairs("entity") - right
    if false or missed:
        yield (
            f"{name}: no cluster lies within one source, so only pairs across sources count. Within a source, it makes "
            f"{false:,} false matches and misses {missed:,} true ones. --within-sources counts those too."
        )
