"""`rayem score`."""

import os
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from pyarrow import parquet

from rayem.datasets.pairs import read_pair_table
from rayem.datasets.pictures import folder_near
from rayem.datasets.records import read_records
from rayem.errors import InputError
from rayem.matchers.applying import StoredModel
from rayem.matchers.base import Pairs
from rayem.matchers.picture_encoders import Embedder, as_matrix
from rayem.pipeline.cluster_paths import check_shared
from rayem.pipeline.config import Config
from rayem.pipeline.outputs import lasting, ray_log
from rayem.pipeline.pictures import Album
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.resources import place
from rayem.runtime.trial import ship
from rayem.schema import RECORD_ID
from rayem.storage import FORMAT_VERSIONS, Location
from rayem.work import Mapper

_MARK = "rayem.scores"
_TASKS_IN_PROCESS = 20
"""Up to this many of a matcher's tasks are done sooner than Ray could start and share them out."""
_PICTURES_IN_PROCESS = 300


@dataclass(frozen=True)
class _Slices:
    model: StoredModel
    pairs: Pairs
    size: int

    def __call__(self, start: int) -> tuple[int, np.ndarray]:
        return start, self.model.scores(self.pairs[start : start + self.size])


def _scores(model: StoredModel, pairs: Pairs, size: int, mapper: Mapper, terminal: Terminal) -> np.ndarray:
    if encoder := model.picture_encoder:
        vectors = Album.of(pairs.records.pictures, None, terminal).vectors(Embedder(encoder, model.device), mapper)
        pairs = replace(pairs, records=replace(pairs.records, known_vectors=as_matrix(vectors)))
    found = dict(mapper(_Slices(model, pairs, size), range(0, len(pairs), size), "Scoring"))
    return np.concatenate([found[start] for start in sorted(found)])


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


def score_file(
    folder: Location, file: Location, records_file: Location | None, config: Config, terminal: Terminal
) -> pl.DataFrame:
    """A row for each row of the file, in its order, with its ids and label where it has them."""
    out, model = lasting(config.out, terminal) if config.out else None, StoredModel(folder)
    found = model.found
    if out:
        _check_target(out)
    table = read_pair_table(file, config.columns, config.read)
    records = None
    if records_file is not None:
        records = read_records(
            records_file, config.columns, config.read, need_entities=False, keep_text=model.text_columns
        )
    images = Location.of(config.build.images) if config.build.images else folder_near(records_file or file)
    pairs, labels = model.pairs(table, records, images), table.labels(config.columns)
    size, pictures = len(pairs) if found.needs_candidates else found.pairs_per_task, pairs.records.known_pictures
    small = len(pairs) <= _TASKS_IN_PROCESS * size and (pictures is None or len(pictures) <= _PICTURES_IN_PROCESS)
    if small and "RAY_ADDRESS" not in os.environ:
        scores = _scores(model, pairs, size, terminal.mapper, terminal)
    else:
        with connected(config.resources, ray_log((out or folder).parent, terminal), terminal.say) as capacity:
            from rayem.runtime.ray_mapper import RayMapper

            check_shared(capacity, config, {"The model": folder, "--images": pictures.folder if pictures else None})
            ship(found)
            pool = place(capacity, config.resources, 1, 1 if found.distributed else None)
            mapper = RayMapper.of_scorers(pool, terminal.progress)
            scores = _scores(model.on(pool.device), pairs, size, mapper, terminal)
    ids = [table.left[RECORD_ID].alias("left_id"), table.right[RECORD_ID].alias("right_id")] if table.has_ids else []
    result = pl.DataFrame([*ids, *([] if labels is None else [labels]), *model.decisions(scores)])
    if out:
        out.write_table(result, {_MARK: str(FORMAT_VERSIONS["scores"]), "threshold": repr(model.threshold)})
    return result
