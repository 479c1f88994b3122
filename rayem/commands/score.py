"""`rayem score`: a stored model's scores for a table of pairs."""

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Unpack

import polars as pl
from pyarrow import parquet

from rayem.commands.arguments import folder_of, invoke
from rayem.commands.keywords import Path, ScoreKeywords, Table, shows
from rayem.datasets.formats.in_memory import as_input
from rayem.datasets.pairs import read_pair_table
from rayem.datasets.pictures import folder_near
from rayem.datasets.records import read_records
from rayem.errors import InputError
from rayem.matchers.picture_encoders import Embedder, as_matrix
from rayem.matchers.stored import StoredModel
from rayem.pipeline import keys
from rayem.pipeline.cluster_paths import check_shared
from rayem.pipeline.config import ConfigSource
from rayem.pipeline.invocation import Invocation, storage_faults
from rayem.pipeline.pictures import CheckedPictures
from rayem.runtime.resources import place
from rayem.runtime.trial import ship
from rayem.schema import RECORD_ID
from rayem.scoring.engine import run_jobs
from rayem.scoring.given_pairs import GivenPairs
from rayem.storage import FORMAT_VERSIONS, Location
from rayem.work import Mapper

_MARK = "rayem.scores"
_TASKS_IN_PROCESS, _PICTURES_IN_PROCESS = 20, 300
"""Up to this many tasks, and pictures, are done sooner than Ray could start and share them out."""


@shows(ScoreKeywords)
def score(
    model: Path | StoredModel,
    pairs: Table,
    *,
    records: Table | None = None,
    config: ConfigSource = None,
    **keywords: Unpack[ScoreKeywords],
) -> pl.DataFrame:
    """Score pairs with a stored model, row for row, keeping their ids and labels.

    With `out`, the scores are also written to that Parquet file, and a call that was cut short resumes.
    """
    invocation = invoke(config, keywords, ScoreKeywords, "", "columns", "build")
    settings, out = invocation.config, invocation.out if invocation.config.out else None
    stored = model if isinstance(model, StoredModel) else StoredModel(folder_of(model))
    if out:
        _check_target(out)
    table, known = read_pair_table(near := as_input(pairs, "pairs"), settings.columns, settings.read), None
    if records is not None:
        near = as_input(records, "records")
        known = read_records(near, settings.columns, settings.read, need_entities=False, keep_text=stored.text_columns)
    images = Location.of(settings.build.images) if settings.build.images else None
    images = images or (folder_near(near) if isinstance(near, Location) else None)
    ids = [table.left[RECORD_ID].alias("left_id"), table.right[RECORD_ID].alias("right_id")] if table.has_ids else []
    labels, parts = table.labels(settings.columns), out and out.parent / f".{out.name}.parts"
    with storage_faults(out or stored.folder):
        decisions = _decisions(GivenPairs(stored, table, known, images, invocation.notices), parts, invocation)
        result = pl.DataFrame([*ids, *([] if labels is None else [labels]), *decisions])
        if out and parts:
            out.write_table(result, {_MARK: str(FORMAT_VERSIONS["scores"]), "threshold": repr(stored.threshold)})
            parts.remove()
    return result


def _decisions(given: GivenPairs, parts: Location | None, invocation: Invocation) -> pl.DataFrame:
    model, table, device, checked = given.model, given.record_table(), "cpu", None
    job, pictures = given.job(table), table.records.known_pictures
    mapper: Mapper = invocation.terminal.mapper
    with ExitStack() as cluster:
        if (
            len(job.parts) > _TASKS_IN_PROCESS
            or len(pictures or ()) > _PICTURES_IN_PROCESS
            or "RAY_ADDRESS" in os.environ
        ):
            capacity = cluster.enter_context(invocation.cluster((parts or model.folder).parent))
            from rayem.runtime.ray_mapper import RayMapper

            check_shared(
                capacity,
                invocation.config,
                {"The model": model.folder, "--images": pictures.folder if pictures else None},
            )
            ship(model.matcher_class)
            pool = place(capacity, invocation.config.resources, 1, replace(model.untrained.needs, workers=None))
            mapper, device = RayMapper.of_scorers(pool, invocation.terminal.progress), pool.device
        if pictures and model.picture_encoder:
            checked = CheckedPictures.of(pictures, None, invocation)
            job = given.job(
                given.record_table(as_matrix(checked.vectors(Embedder(model.picture_encoder, device), mapper)))
            )
        if parts:
            job = replace(
                job, folder=parts / keys.given_scores_key(model, table, job, checked.checksum if checked else None)
            )
        return given.decisions(job, run_jobs([job], mapper, device))


def _check_target(out: Location) -> None:
    try:
        ours = not out.exists() or _MARK.encode() in (parquet.read_metadata(out.open()).metadata or {})
    except (OSError, ValueError):
        ours = False
    if not ours:
        raise InputError(f"{out}: it holds something else, which rayem will not overwrite. Choose another --out.")
    if not out.name.endswith(".parquet"):
        raise InputError(f"{out}: scores are written as Parquet. Give --out a name that ends in .parquet.")
    try:
        (out.parent / f".{out.name}.probe").write(b"")
        (out.parent / f".{out.name}.probe").remove()
    except OSError as error:
        raise InputError(f"{out}: cannot write here ({error}). Choose another --out.") from None
