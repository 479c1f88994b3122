"""An audit of clusters: columns of predicted cluster ids, beside the records or in files that are joined by id."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import fspath
from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.formats.in_memory import INDEX, Input
from rayem.datasets.formats.tables import find_column, read_chunks
from rayem.datasets.record_keys import SEPARATOR, SPLINK_SOURCE
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import ENTITY_NAMES, ID_NAMES, RecordSet, attributes
from rayem.datasets.values import readable
from rayem.errors import InputError, suggestion
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores, Population, Test
from rayem.evaluation.whole_table.sets import ClusterSet
from rayem.evaluation.whole_table.truth import TableTruth, sampling_weights
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.resolution.blocking import source_numbers
from rayem.schema import ENSEMBLE, ENTITY_ID, GIVEN_CLUSTERS, RECORD_ID, SOURCE, TABLE_CLUSTERS
from rayem.storage import Location, fingerprint

_USUAL_NAMES = ("predicted_entity", "cluster_id", "cluster id", "z_cluster")
"""What rayem, Splink, dedupe and Zingg call their clusters."""


@dataclass(frozen=True)
class Predicted:
    """One system's cluster ids: a column of one table, or of each of several sources' tables."""

    name: str
    tables: list[Input]
    column: str


class ClusterAudit:
    def __init__(
        self,
        given: list[Input],
        records: list[Input],
        others: list[Input],
        predicted: Any,
        truth: Input | None,
        config: Config,
        notices: Notices,
    ) -> None:
        """A column is sought in the `given` tables, then in the `records`, and then in each of the `others`."""
        self._config, self._notices, self._headers = config, notices, dict[Input, list[str]]()
        places = [tables for tables in (given, records, *([each] for each in others)) if tables]
        listed = predicted if isinstance(predicted, list | tuple) else [predicted]
        named = predicted.items() if isinstance(predicted, Mapping) else [(None, each) for each in listed]
        self.predicted = [self._find(name, fspath(each), places) for name, each in named]
        for place, each in enumerate(self.predicted):
            if each.name in (ENSEMBLE, "", *(earlier.name for earlier in self.predicted[:place])):
                raise InputError(f"--predicted: the name {each.name!r} is taken. Give each its own, as NAME=COLUMN.")
        # The truth is in --records, unless the clusters alone are there.
        self.tables = records if records and any(each.tables is not records for each in self.predicted) else given
        if records and self.tables is records and all(each.tables is not given for each in self.predicted):
            raise InputError(f"{given[0]}: it would not be read, since the clusters and the records are elsewhere.")
        self.records = RecordFiles(self.tables, truth).read(
            config.columns, config.read, notices, keep_text=config.group_columns
        )
        own = [each.column for each in self.predicted if each.tables is self.tables]
        if self.records.entity_column in own:
            raise InputError(
                f"{self.records.origin}: {self.records.entity_column!r} would be both the truth and the prediction. "
                "Name the true entity with --entity, or list the matching pairs with --truth."
            )
        self._unread = own
        self._clusters = {each.name: self._read(each) for each in self.predicted}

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
        known = dict.fromkeys(column for tables in places for column in self._header(tables[0]))
        raise InputError(
            f"{places[0][0]}: no column {text!r} for --predicted, and no such file. {suggestion(text, known)}"
        )

    def _read(self, predicted: Predicted) -> pl.DataFrame:
        """Each listed record's `record_id` as the records have it, and its cluster as `entity_id`."""
        columns, own = self._config.columns, Notices()
        named = columns.id and find_column(self._header(predicted.tables[0]), [columns.id])
        columns = columns.model_copy(update={"id": named or None, "entity": predicted.column, "blank_entity": "alone"})
        clusters = RecordFiles(predicted.tables).read(columns, self._config.read, own)
        self._notices.add(
            *(f"In the predicted clusters, {each}" for each in own if "entit" in each.removeprefix(clusters.origin))
        )
        ids, how = clusters.table[RECORD_ID], None
        if predicted.tables is not self.tables:
            ids, how = self._joined(clusters)
        self._notices.read(clusters.origin, matcher=predicted.name, predicted=predicted.column, joined=how)
        if absent := self.records.table.height - len(ids):
            self._notices.add(f"{clusters.origin}: {absent:,} records are not in it, and are taken as left alone.")
        return pl.DataFrame([ids, clusters.table[ENTITY_ID]])

    def _joined(self, clusters: RecordSet) -> tuple[pl.Series, str]:
        """Records that only the clusters list join the table, if --blank-entity says what they are."""
        why, records, meaning = (
            "joining the clusters to the records needs",
            self.records,
            self._config.columns.blank_entity,
        )
        directory, side = records.need_ids(why), clusters.need_ids(why).ids.to_frame(RECORD_ID)
        names = (SOURCE if clusters.sourced else None, SPLINK_SOURCE, records.sourced, SOURCE)
        source = find_column(clusters.table.columns, filter(None, names))
        if directory.sources is not None and source:
            side = side.with_columns(clusters.table[source].alias(SPLINK_SOURCE))
        elif side[RECORD_ID].is_duplicated().any() or directory.ids.is_duplicated().any():
            raise InputError(
                f"{clusters.origin}: ids repeat between sources, so it and {records.origin} must both name each "
                "record's source. Add a column `source`, or give a table for each source."
            )
        (rows, _), how = directory.find(side, side, clusters.origin)
        ids, new = records.table[RECORD_ID].gather(rows), side.filter(rows.is_null())
        if not new.height:
            return ids, how
        if meaning is None or new.height == side.height or (directory.sources is not None and not source):
            raise InputError(
                f"{clusters.origin}: {new.height:,} of its {side.height:,} records, such as {new[0, 0]!r}, are not in "
                f"{records.origin}. They were sought {how}. If nobody has reviewed them, give --blank-entity unknown."
            )
        if directory.sources is not None:
            sources = directory.source_names(new[SPLINK_SOURCE], clusters.origin)
            new = pl.DataFrame({RECORD_ID: sources + SEPARATOR + new[RECORD_ID], SOURCE: sources})
        new = new.with_columns(*[("(alone) " + new[RECORD_ID]).alias(ENTITY_ID)] * (meaning == "alone"))
        self.records = replace(records, table=pl.concat([records.table, new], how="diagonal_relaxed"))
        taken = "not reviewed" if meaning == "unknown" else "matching nothing"
        self._notices.add(f"{clusters.origin}: {new.height:,} records are only there, and are taken as {taken}.")
        return ids.scatter(rows.is_null().arg_true(), new[RECORD_ID]), how

    def evaluate(self) -> Findings:
        table, options, origin = self.records.table, self._config.audit, self.records.origin
        source = self._config.columns.source or (SOURCE if self.records.tables else None)
        values, entities = attributes(table).drop(self._unread, strict=False), table[ENTITY_ID]
        units = entities.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        groupings = make_groupings(values, options, origin, table.height)
        population = Population(table[RECORD_ID], readable(values), units, "entity", groupings)
        sources = source_numbers(table, source, (), origin) if source else None
        truth = TableTruth(
            population, np.arange(table.height), entities, sampling_weights(entities, options.drawn), sources
        )
        self._notices.read(
            "the audit", groups=self._config.group_columns or "none", **truth.reading(source, options.drawn)
        )
        self._notices.announce()
        if not truth.sizes[0]:
            raise InputError(f"{origin}: no two reviewed records match, so there is nothing to find. Check --entity.")
        matchers = []
        for name, listed in self._clusters.items():
            ranks = listed[ENTITY_ID].rank("dense").cast(pl.Int64)
            numbers = table[RECORD_ID].replace_strict(listed[RECORD_ID], ranks, default=None)
            clusters = numbers.fill_null(table.height + 1 + pl.int_range(table.height, eager=True)).to_numpy()
            given = ClusterSet(truth, None, lambda _, clusters=clusters: clusters, np.array([options.threshold]))  # type: ignore[misc]
            matchers.append(
                MatcherScores(name, name, {Test(TABLE_CLUSTERS): given}, {}, about={"clustering": GIVEN_CLUSTERS})
            )
        return Evaluator(population, options, findings=Findings(self._notices)).run(matchers)
