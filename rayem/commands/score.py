"""`rayem score`: a stored model's scores for a table of pairs."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Unpack

import polars as pl

from rayem.commands.arguments import check_target, folder_of, invoke
from rayem.commands.keywords import Path, ScoreKeywords, Table, Tables, shows
from rayem.compute.applying import images_for, records_for, scored_chunks
from rayem.datasets.formats.in_memory import as_input, as_inputs
from rayem.datasets.pairs import read_pair_chunks
from rayem.datasets.record_keys import with_own_ids
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation, storage_faults
from rayem.matchers.stored import StoredModel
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
    invocation = invoke(config, keywords, ScoreKeywords, "", "columns", "build")
    if invocation.config.out:
        return write_scores(model, pairs, records, invocation).file.read_table()
    with _given(model, pairs, records, invocation) as (given, scratch):
        return pl.concat(map(with_own_ids, scored_chunks(given, scratch / "parts", invocation)))


def write_scores(model: Path | StoredModel, pairs: Table, records: Tables | None, invocation: Invocation) -> Written:
    """Write the scores to `out`, without ever holding them all."""
    out, matches = invocation.out, []
    check_target(out, _MARK)

    def counted(chunk: pl.DataFrame) -> pl.DataFrame:
        matches.append(int(chunk["match"].sum()))
        return with_own_ids(chunk)

    with _given(model, pairs, records, invocation) as (given, _), storage_faults(out):
        parts, threshold = out.parent / f".{out.name}.parts", given.model.pair_threshold
        notes = {
            _MARK: str(FORMAT_VERSIONS["scores"]),
            "threshold": repr(threshold),
            "read": json.dumps(invocation.notices.readings),
        }
        with closing(scored_chunks(given, parts, invocation)) as chunks:
            out.write_chunks(map(counted, chunks), notes)
        parts.remove()
    return Written(out, given.chunks.height, sum(matches), threshold)


@contextmanager
def _given(
    model: Any, pairs: Table, records: Tables | None, invocation: Invocation
) -> Iterator[tuple[GivenPairs, Location]]:
    stored, settings = model if isinstance(model, StoredModel) else StoredModel(folder_of(model)), invocation.config
    file, tables = as_input(pairs, "pairs"), [] if records is None else as_inputs(records, "records")
    known = records_for(stored, tables, invocation) if tables else None
    with tempfile.TemporaryDirectory(prefix="rayem-") as folder, storage_faults(scratch := Location.of(folder)):
        chunks, images = (
            read_pair_chunks(file, settings.columns, settings.read),
            images_for([*tables, file][0], settings),
        )
        given = GivenPairs(stored, chunks, scratch, known, images, settings.columns, invocation.notices)
        if stored.manifest.get("resolution"):
            invocation.notices.add(
                "These are the matcher's own scores for each pair. `rayem resolve` applies the second stage and the "
                "clustering that this model was tested with."
            )
        invocation.note_no_clustering()
        invocation.notices.announce()
        yield given, scratch
