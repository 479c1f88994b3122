"""The versions of a tool that a sheet is drawn from: their scored candidates, or their clusters."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rayem.auditing.cluster_files import ClusterFiles
from rayem.auditing.pair_files import PairFile
from rayem.auditing.settling import sample_arguments
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.record_keys import SPLINK_SOURCE
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import RecordSet
from rayem.datasets.scores import ScoreColumn
from rayem.datasets.values import as_text
from rayem.errors import InputError
from rayem.evaluation.versions import ClusteredVersion, ScoredVersion, Version
from rayem.invocation.invocation import Invocation
from rayem.packing import unordered, unpacked
from rayem.resolution.table import Table
from rayem.schema import ENTITY_ID, RECORD_ID, SOURCE
from rayem.storage import Location


@dataclass(frozen=True)
class DrawnVersions:
    """The versions number the records in their given order."""

    records: RecordSet
    versions: list[Version]
    source: str | None
    """The column whose values differ in every pair, if there is one."""
    goes_beyond: bool
    """Whether the sheet also has near neighbours that no version proposes."""
    arguments: dict
    spellings: pl.DataFrame
    """The ids of some records, with their `row`, and with their sources if the scores name any."""
    turned: np.ndarray
    """The pairs that a file lists with its later record on the left."""


def read_versions(
    named: dict[str, Input], tables: list[Input], scratch: Location, invocation: Invocation
) -> DrawnVersions:
    config, files = invocation.config, ClusterFiles(invocation)
    records = RecordFiles(tables).read(config.columns, config.read, invocation.notices, "ignored", config.group_columns)
    if invocation.predicted:
        files.find(invocation.predicted, [tables])
    scored = {name: file for name, file in named.items() if not files.take_if_clusters(name, file)}
    if bool(scored) == bool(files.predicted):
        raise InputError("`rayem sample` draws from scored candidates or from clusters. Give files of one kind.")
    if files.predicted:
        return _clustered(files, records, tables, scratch, invocation)
    if not config.sample.beyond_blocking:
        invocation.refuse(("neighbours", "text_model"), "is for --beyond-blocking. Give that too, or leave it out.")
    versions, spellings, turned = zip(
        *(_scored(file, records, scratch, invocation) for file in scored.values()), strict=True
    )
    return DrawnVersions(
        records,
        list(versions),
        _source_that_no_pair_lies_in(np.concatenate([each.pairs for each in versions]), records, invocation),
        config.sample.beyond_blocking,
        sample_arguments(scored, tables, config),
        pl.concat(spellings, how="diagonal").select(spellings[0].columns).drop_nulls(),
        np.concatenate(turned),
    )


def _clustered(
    files: ClusterFiles, records: RecordSet, tables: list[Input], scratch: Location, invocation: Invocation
) -> DrawnVersions:
    """Clusters reject no pair of their own, so their misses are always sought among near neighbours."""
    invocation.refuse(("score", "threshold"), "is for scored candidates, and these are clusters. Leave it out.")
    unknown = records.table.with_columns(pl.lit(None, pl.String).alias(ENTITY_ID))
    files.read(replace(records, table=unknown, entity_column=None), tables)
    table = Table(files.records, scratch, invocation.compute, files.counted_source(), shuffled=False)
    ids = table.column(RECORD_ID)
    versions: list[Version] = [ClusteredVersion(files.numbers(name, ids), table.sources) for name in files.listed]
    spellings = pl.DataFrame({RECORD_ID: files.records.directory.ids})
    if (sources := files.records.directory.sources) is not None:
        spellings = spellings.with_columns(sources.alias(SOURCE))
    arguments = sample_arguments(files.predicted, tables, invocation.config)
    spellings = spellings.with_row_index("row")
    return DrawnVersions(files.records, versions, table.source, True, arguments, spellings, np.zeros(0, int))


def _scored(
    scores: Input, records: RecordSet, scratch: Location, invocation: Invocation
) -> tuple[ScoredVersion, pl.DataFrame, np.ndarray]:
    """Return the version, the spellings of its ids, and its turned pairs."""
    config, notices = invocation.config, invocation.notices
    file = PairFile(scores, config)
    file.score = ScoreColumn.find(file.first, config.columns, config.audit.threshold, scores_only=True)
    names = (find_column(file.first.left.columns, [name]) for name in (RECORD_ID, SPLINK_SOURCE, records.sourced))
    file.read(list(dict.fromkeys(filter(None, names))), scratch, notices, by_row=False)
    rows, how = records.need_ids("the pairs' ids could name").need(file.sides[0], file.sides[1], file.origin)
    spellings = pl.concat(
        side.with_columns(*map(as_text, side), row=own) for side, own in zip(file.sides, rows, strict=True)
    )
    listed = pl.concat(file.chunks)
    left, right = rows[0].gather(listed["left"]).to_numpy(), rows[1].gather(listed["right"]).to_numpy()
    version = ScoredVersion.of(records.table.height, left, right, listed["score"].to_numpy())
    if not len(version.pairs):
        raise InputError(f"{file.origin}: it has no pair of two records. Check the ids.")
    ids = file.first.id_columns
    notices.read(file.origin, candidates=len(version.pairs), ids=ids, score=str(file.score), records_found=how)
    pairs = unordered(left, right)
    return version, spellings, np.setdiff1d(pairs[left > right], pairs[left < right])


def _source_that_no_pair_lies_in(pairs: np.ndarray, records: RecordSet, invocation: Invocation) -> str | None:
    columns, table = invocation.config.columns, records.table
    source = columns.source or (records.sourced and SOURCE)
    if columns.within_sources or not source:
        return None
    sources = table[need_column(table.columns, source, records.origin, "--source")]
    left, right = unpacked(pairs)
    return None if (sources.gather(left) == sources.gather(right)).any() else source
