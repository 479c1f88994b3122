"""Apply a stored model to given pairs: in this process where they are few, and otherwise on Ray."""

import os
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import polars as pl

from rayem import keys
from rayem.compute.cluster_paths import check_shared, reaches
from rayem.compute.pictures import CheckedPictures
from rayem.compute.vectors import TEXTS_IN_PROCESS, text_vectors
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.pictures import folder_near
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import RecordSet
from rayem.invocation.config import Config
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Needs
from rayem.matchers.encoders import Embedder, TextEncoder, as_matrix
from rayem.matchers.paid.notices import unreadable
from rayem.matchers.stored import StoredModel
from rayem.scoring.engine import run_jobs
from rayem.scoring.given_pairs import GivenPairs, loaded
from rayem.scoring.prepared import PreparedTable, has_steps, has_table_steps, is_worth_preparing
from rayem.storage import Location
from rayem.training.trial import ship

_TASKS_IN_PROCESS, PICTURES_IN_PROCESS = 20, 300
"""Up to this many tasks, and pictures, are done sooner than Ray could start and share them out."""


def records_for(model: StoredModel, tables: list[Input], invocation: Invocation) -> RecordSet:
    """The records as the model's training read them, and without their entities."""
    config = invocation.config
    columns = config.columns.model_copy(update={"aliases": config.columns.aliases or model.manifest.get("aliases", {})})
    return RecordFiles(tables).read(columns, config.read, invocation.notices, "ignored", model.text_columns)


def images_for(table: Input, config: Config) -> Location | None:
    """The folder of the pictures: as named, or beside the table."""
    if config.build.images:
        return Location.of(config.build.images)
    return folder_near(table) if isinstance(table, Location) else None


def scored_chunks(
    given: GivenPairs, parts: Location, invocation: Invocation, log: Location | None = None
) -> Generator[pl.DataFrame, None, None]:
    """The pairs with their scores, in their own order. Finished work is kept in `parts`, and used again from there."""
    model, table, checked = given.model, given.record_table(), None
    pictures, tasks = table.records.known_pictures, given.chunks.height / model.matcher_class.pairs_per_task
    capacity, preparing, kind = None, None, model.matcher_class
    is_large = tasks > _TASKS_IN_PROCESS or (has_table_steps(kind) and is_worth_preparing(len(table.ids), kind))
    with ExitStack() as cluster:
        many_texts = isinstance(model.encoder, TextEncoder) and len(table.ids) > TEXTS_IN_PROCESS
        if is_large or many_texts or len(pictures or ()) > PICTURES_IN_PROCESS or "RAY_ADDRESS" in os.environ:
            capacity = cluster.enter_context(invocation.cluster(log or parts.parent))
            needed = {"The model": model.folder, "--images": pictures.folder if pictures else None}
            check_shared(capacity, invocation.config, needed)
            ship(model.matcher_class)
            if is_worth_preparing(len(table.ids), kind) and reaches(capacity, invocation.config, parts):
                preparing = invocation.workers.cpu_mapper(capacity)
        mapper, device = invocation.workers.scorers(capacity, replace(model.untrained.needs, workers=None))
        if model.encoder:
            embedding, on = invocation.workers.scorers(capacity, Needs(gpu=True))
            if isinstance(model.encoder, TextEncoder):
                vectors = text_vectors(table.records.table, model.encoder, embedding, on, invocation.terminal)
            else:
                checked = CheckedPictures.of(table.records.pictures, None, invocation)
                vectors = checked.vectors(Embedder(model.encoder, on), embedding)
            table = given.record_table(as_matrix(vectors))
        load = partial(loaded, model, cluster.enter_context(invocation.workers.broker(capacity, [model.untrained])))
        key = keys.given_records_key(model, table, checked.checksum if checked else None)
        prepared = preparing and PreparedTable(parts / key, len(table.ids), pictures.folder if pictures else None, key)
        if prepared and preparing:
            if not prepared.is_stored:
                prepared.store(table)
            table = prepared.mapped()
            if has_table_steps(kind):
                prepared.run_table_steps(model.load(), preparing)
        cost = Counter[str]()
        for chunks in given.rounds():
            job = given.job(chunks, table, load)
            job = replace(job, folder=parts / keys.given_scores_key(key, table, job))
            if prepared:
                job = replace(job, records=prepared.mapped, prepared=prepared if has_steps(kind) else None)
            yield from given.decisions(chunks, job, run_jobs([job], mapper, device, preparing=preparing or mapper))
            cost.update(job.cost)
        invocation.notices.add(*unreadable(model.manifest["matcher"], cost))
