"""`rayem candidates`: each record's nearest neighbours, found without labels."""

import json
import tempfile
from typing import Unpack

import polars as pl

from rayem.benchmarks.giveaways import offered_attributes
from rayem.commands.arguments import check_target, invoke
from rayem.commands.keywords import CandidatesKeywords, Tables, shows
from rayem.compute.applying import images_for
from rayem.datasets.formats.in_memory import as_inputs
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.record_sets import RecordFiles
from rayem.errors import InputError
from rayem.experiments.sources import compared_columns
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import storage_faults
from rayem.resolution.blocking import BlockedTable, blocker_for
from rayem.storage import FORMAT_VERSIONS, Location

_MARK = "rayem.candidates"


@shows(CandidatesKeywords)
def candidates(records: Tables, *, config: ConfigSource = None, **keywords: Unpack[CandidatesKeywords]) -> pl.DataFrame:
    """Find each record's nearest neighbours: within one table, or across several. No label is read.

    The result has each pair once, as `left_id`, `right_id` and `similarity`. With `out`, it is also written to that
    Parquet file.
    """
    invocation = invoke(config, keywords, CandidatesKeywords, "", "columns", "build", "resolution")
    settings, notices, tables = invocation.config, invocation.notices, as_inputs(records, "records")
    if len(settings.resolution.neighbours or ()) > 1:
        raise InputError("`rayem candidates` takes one number of --neighbours. A sweep can compare several.")
    if out := invocation.out if settings.out else None:
        check_target(out, _MARK)
    given, images = (
        RecordFiles(tables).read(settings.columns, settings.read, notices, "ignored"),
        images_for(tables[0], settings),
    )
    columns = compared_columns(given, settings.columns, images)
    blocker = blocker_for(
        given, offered_attributes(given.table, columns, given.origin), columns.source, images, invocation
    )
    table = BlockedTable(given, blocker, images, invocation)
    notices.read("the whole table", candidates=table.description)
    invocation.note_no_clustering()
    notices.announce()
    with tempfile.TemporaryDirectory(prefix="rayem-") as scratch:
        pairs = with_own_ids(table.with_ids(table.find(out.parent if out else Location.of(scratch))))
    if out:
        with storage_faults(out):
            out.write_chunks(
                iter([pairs]), {_MARK: str(FORMAT_VERSIONS["candidates"]), "read": json.dumps(notices.readings)}
            )
    return pairs
