"""`rayem candidates`: each record's nearest neighbours, found without labels."""

import json
from typing import Unpack

import polars as pl

from rayem.benchmarks.giveaways import offered_attributes
from rayem.commands.arguments import check_target, invoke, scratch_folder
from rayem.commands.keywords import CandidatesKeywords, Tables, shows
from rayem.datasets.defaults import without_defaults
from rayem.datasets.formats.in_memory import as_inputs
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.record_sets import RecordFiles
from rayem.errors import InputError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import storage_faults
from rayem.invocation.tables import compared_columns, images_for, open_table
from rayem.resolution.blocking import blocker_for, find_candidates
from rayem.storage import FORMAT_VERSIONS

_MARK = "rayem.candidates"


@shows(CandidatesKeywords)
def candidates(records: Tables, *, config: ConfigSource = None, **keywords: Unpack[CandidatesKeywords]) -> pl.DataFrame:
    """Find each record's nearest neighbours: within one table, or across several. No label is read.

    The result has each pair once, as `left_id`, `right_id` and `similarity`. With `out`, it is also written to that
    Parquet file.
    """
    invocation = invoke(config, keywords, CandidatesKeywords)
    settings, notices = invocation.config, invocation.notices
    if len(settings.resolution.neighbours or ()) > 1:
        raise InputError("`rayem candidates` takes one number of --neighbours. A sweep can compare several.")
    out = invocation.out if settings.out else None
    if out:
        check_target(out, _MARK)
    files = as_inputs(records, "records")
    given = RecordFiles(files).read(settings.columns, settings.read, notices, "ignored")
    given = without_defaults(given, settings.columns, notices)
    images = images_for(files[0], invocation)
    columns = compared_columns(given, settings.columns, images)
    with scratch_folder() as scratch, invocation.compute:
        table = open_table(given, scratch, invocation, columns.source, images)
        blocker = blocker_for(table, offered_attributes(given.table, columns, given.origin), settings.resolution)
        notices.read("the whole table", candidates=str(blocker))
        notices.announce()
        pairs = with_own_ids(table.with_ids(find_candidates(table, blocker).gathered()))
    if out:
        notes = {_MARK: str(FORMAT_VERSIONS["candidates"]), "read": json.dumps(notices.readings)}
        with storage_faults(out):
            out.write_chunks(iter([pairs]), notes)
    return pairs
