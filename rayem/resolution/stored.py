"""A resolution in a folder. An earlier one stays whole until the new one is written, and other files are left alone.

The new one is first written in full beside it, and then moved into place. If those moves are cut short, the next
command into the folder finishes them.
"""

from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column
from rayem.datasets.record_keys import rows_among, with_own_ids
from rayem.errors import DamagedFileError, InputError
from rayem.matchers.stored import StoredModel
from rayem.resolution.confidence import confidence
from rayem.resolution.lasting_ids import Previous
from rayem.resolution.resolution import Resolution
from rayem.resolution.table import Table
from rayem.resolution.taught import TAUGHT, taught_records
from rayem.schema import IMAGE, PREDICTED_ENTITY, RECORD_ID, SOURCE, only
from rayem.storage import MANIFEST, Location, finished, read_manifest, write_manifest
from rayem.storage.shards import part_files

CLUSTERS, LINKS, CHANGES = "clusters.parquet", "links", "changes.parquet"
RECORDS, OBEYED, CONFIDENCES = "resolved-records.parquet", "obeyed.parquet", "confidence.parquet"
FILES = (CLUSTERS, LINKS, CHANGES, RECORDS, OBEYED, CONFIDENCES, TAUGHT)
_STAGED, _LAST_ENTITY = "result", "last_entity"


def store_resolution(
    resolution: Resolution, model: StoredModel, previous: Previous | None, out: Location, about: dict[str, Any]
) -> None:
    table, clusters = resolution.table, resolution.clusters()
    tables = {
        TAUGHT: taught_records(table, model),
        RECORDS: _compared_records(table, model),
        CONFIDENCES: clusters.drop(PREDICTED_ENTITY).with_columns(confidence(resolution)),
    }
    if resolution.answers is not None:
        tables[OBEYED] = with_own_ids(table.with_ids(resolution.answers))
    if previous:
        clusters = previous.renumbered(clusters)
        tables[CHANGES] = previous.changes(clusters[PREDICTED_ENTITY])
    last_entity = clusters[PREDICTED_ENTITY].to_numpy().max(initial=previous.last_entity if previous else 0)

    staged = table.out / _STAGED
    staged.remove()
    links = resolution.decided_links().write(staged / LINKS, table.compute.terminal.threaded_mapper)
    for name, own in tables.items():
        (staged / name).write_table(own)
    # The highest id stays in the file of the ids, so that no kill can part the two.
    (staged / CLUSTERS).write_table(clusters, {_LAST_ENTITY: str(last_entity)})
    earlier = (read_manifest(out, "resolution") or {}).get("files", [])
    about = about | {
        "model": str(model.folder),
        "model_files": model.manifest.get("files"),
        "images": str(table.images) if table.images and model.reads_pictures else None,
        "records": table.height,
        "candidates": resolution.links.height if resolution.links else 0,
        "bridge_pairs": resolution.bridge_pairs,
        "threshold": resolution.threshold,
        "files": [*tables, CLUSTERS],
        "dropped_files": sorted({*earlier} - {*tables, CLUSTERS}),
        "link_parts": len(links.loaders),
    }
    write_manifest(staged, "resolution", about)
    finish_storing(table.out, out)


def _compared_records(table: Table, model: StoredModel) -> pl.DataFrame:
    """Return the records as the model read them, without the columns that it does not read."""
    records = table.given.table
    others = [table.source, IMAGE if model.reads_pictures else None]
    names = [RECORD_ID, *model.manifest["attributes"], *(find_column(records.columns, [name]) for name in others)]
    return with_own_ids(only(records, list(dict.fromkeys(filter(None, names)))))


def finish_storing(work: Location, out: Location) -> None:
    """Move a resolution that was written in full under `work` into its folder."""
    staged = work / _STAGED
    if (about := finished(staged, "resolution")) is None:
        return
    write_manifest(out, "resolution", about, complete=False)
    for part in part_files(staged / LINKS):
        part.move_to(out / LINKS / part.name)
    for stale in part_files(out / LINKS)[about["link_parts"] :]:
        stale.remove()
    for name in {*about["dropped_files"]} & {*FILES}:
        (out / name).remove()
    for name in about["files"]:
        if (staged / name).exists():
            (staged / name).move_to(out / name)
    (staged / MANIFEST).move_to(out / MANIFEST)


def refuse_users_files(out: Location) -> None:
    """A folder of an earlier release may hold a user's file under a name that a resolution now has."""
    held = read_manifest(out, "resolution") or {}
    for name in sorted({CHANGES, RECORDS, OBEYED, CONFIDENCES} - {*held.get("files", ())}):
        if (out / name).exists():
            raise InputError(f"{out / name}: rayem did not write this, and has a file of that name. Move it.")


def stored_beside(outputs: list[Input], name: str) -> list[pl.DataFrame]:
    """Return the table of this name from each resolution that has one, and in whose folder one of these files lies."""
    folders = dict.fromkeys(each.parent for each in outputs if isinstance(each, Location))
    files = [folder / name for folder in folders if (folder / name).exists() and finished(folder, "resolution")]
    return [file.read_table() for file in files]


def clusters_file(folder: Location) -> Location:
    """Return the file of clusters in a folder from `rayem resolve` or `rayem label`, if its records had ids."""
    if folder.name == CLUSTERS:
        folder = folder.parent
    manifest = read_manifest(folder, "resolution") or read_manifest(folder, "run")
    if manifest is None or not (folder / CLUSTERS).exists():
        raise InputError(f"{folder}: it holds no clusters. Give the --out folder of `rayem resolve` or `rayem label`.")
    if any(reading.get("id") == "the row number" for reading in manifest.get("read", ())):
        raise InputError(
            f"{folder}: its records had no ids, and were numbered by row, so they cannot be found in another table. "
            "Resolve them again with --id."
        )
    return folder / CLUSTERS


def read_previous(file: Location, table: Table) -> Previous:
    folder = file.parent
    clusters = file.read_table()
    if clusters.schema.get(PREDICTED_ENTITY) != pl.Int64 or RECORD_ID not in clusters.columns:
        raise DamagedFileError.of(file, f"it needs the columns {RECORD_ID} and {PREDICTED_ENTITY}")
    today = with_own_ids(table.given.table[[RECORD_ID]])
    rows = rows_among(clusters.select(pl.col(f"^({RECORD_ID}|{SOURCE})$")), str(folder), today, table.origin)
    entities = clusters[PREDICTED_ENTITY]
    is_deleted = np.ones(clusters.height, bool)
    is_deleted[rows.drop_nulls()] = False
    last_entity = entities.to_numpy().max(initial=int(file.read_notes().get(_LAST_ENTITY, 0)))
    added = rows.null_count()
    table.compute.notices.read(folder, records_kept=len(rows) - added, new=added, deleted=int(is_deleted.sum()))
    return Previous(entities.gather(rows), entities.filter(is_deleted), int(last_entity))
