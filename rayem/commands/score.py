"""`rayem score`: a stored model's scores for a table of pairs."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Unpack

import polars as pl

from rayem import keys
from rayem.commands.arguments import check_target, invoke, model_of, refuse_to_replace, scratch_folder
from rayem.commands.keywords import Path, ScoreKeywords, Table, Tables, shows
from rayem.datasets.formats.in_memory import as_input, as_inputs
from rayem.datasets.pairs import read_pair_chunks
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.records import RecordSet
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation, storage_faults
from rayem.invocation.tables import images_for, open_table, records_for
from rayem.matchers.paid.notices import unreadable
from rayem.matchers.stored import StoredModel
from rayem.schema import RECORD_ID
from rayem.scoring.engine import Part
from rayem.scoring.given_pairs import GivenPairs
from rayem.storage import FORMAT_VERSIONS, Location

_MARK = "rayem.scores"


class Written(NamedTuple):
    file: Location
    pairs: int
    matches: int
    threshold: float


@shows(ScoreKeywords)
def score(
    model: Path | StoredModel,
    pairs: Table,
    *,
    records: Tables | None = None,
    config: ConfigSource = None,
    **keywords: Unpack[ScoreKeywords],
) -> pl.DataFrame:
    """Score pairs with a stored model, row for row, keeping their ids and labels.

    With `out`, the scores are also written to that Parquet file, and a call that was cut short resumes.
    """
    invocation = invoke(config, keywords, ScoreKeywords)
    if invocation.config.out:
        return write_scores(model, pairs, records, invocation).file.read_table()
    with scratch_folder() as scratch, invocation.compute:
        given = _read(model, pairs, records, scratch, invocation)
        return pl.concat(_scored(given, scratch / "parts", invocation))


def write_scores(model: Path | StoredModel, pairs: Table, records: Tables | None, invocation: Invocation) -> Written:
    """Write the scores to `out`, without ever holding them all."""
    out, matches = invocation.out, []
    check_target(out, _MARK)
    refuse_to_replace([as_input(pairs, "pairs")], out)

    def counted(chunk: pl.DataFrame) -> pl.DataFrame:
        matches.append(int(chunk["match"].sum()))
        return chunk

    with scratch_folder() as scratch, storage_faults(out), invocation.compute:
        given = _read(model, pairs, records, scratch, invocation)
        parts, threshold = out.parent / f".{out.name}.parts", given.model.pair_threshold
        notes = {
            _MARK: str(FORMAT_VERSIONS["scores"]),
            "threshold": repr(threshold),
            "read": json.dumps(invocation.notices.readings),
        }
        out.write_chunks(map(counted, _scored(given, parts, invocation)), notes)
        parts.remove()
    return Written(out, given.chunks.height, sum(matches), threshold)


def _read(
    model: Path | StoredModel, pairs: Table, records: Tables | None, scratch: Location, invocation: Invocation
) -> GivenPairs:
    stored, config = model_of(model), invocation.config
    file = as_input(pairs, "pairs")
    tables = [] if records is None else as_inputs(records, "records")
    known = records_for(stored, tables, invocation) if tables else None
    images = images_for([*tables, file][0], invocation)
    chunks = read_pair_chunks(file, config.columns, config.read)
    given = GivenPairs(stored, chunks, scratch, known, images, config.columns, invocation.notices)
    if stored.manifest.get("resolution"):
        invocation.notices.add(
            "These are the matcher's own scores for each pair. `rayem resolve` applies the second stage and the "
            "clustering that this model was tested with."
        )
    invocation.notices.announce()
    return given


def _scored(given: GivenPairs, work: Location, invocation: Invocation) -> Iterator[pl.DataFrame]:
    """The pairs with their scores, in their own order. Finished work is kept in `work`, and used again from there."""
    model, cost = given.model, Counter[str]()
    table = open_table(RecordSet(given.table, "The records"), work, invocation, None, given.images)
    table.runner.expect_pairs(model.matcher_class, given.chunks.height)
    matcher = table.runner.bind_stored(model)
    for chunks in given.rounds():
        listed = given.listed(chunks, table.column(RECORD_ID))
        key = keys.listed_scores_key(
            (keys.pairs_checksum(pairs.keys) for pairs in listed.values()), model.matcher_class.pairs_per_task
        )
        job = matcher.job("given", key, [Part(name, pairs) for name, pairs in listed.items()])
        table.runner.score_or_raise([job], model.folder)
        yield from map(with_own_ids, given.decisions(chunks, job))
        cost.update(job.cost)
    invocation.notices.add(*unreadable(model.manifest["matcher"], cost))
