"""`rayem score`."""

import os
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from pyarrow import parquet

from rayem.datasets.pairs import read_pair_table
from rayem.datasets.records import read_records
from rayem.errors import InputError
from rayem.matchers.applying import StoredModel
from rayem.matchers.base import Pairs
from rayem.pipeline.building import need_out
from rayem.pipeline.config import Config
from rayem.pipeline.outputs import ray_log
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


@dataclass(frozen=True)
class _Slices:
    model: StoredModel
    pairs: Pairs
    size: int

    def __call__(self, start: int) -> tuple[int, np.ndarray]:
        return start, self.model.scores(self.pairs[start : start + self.size])

    def through(self, mapper: Mapper) -> np.ndarray:
        found = dict(mapper(self, range(0, len(self.pairs), self.size), "Scoring"))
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
    out, model = need_out(config, terminal), StoredModel(folder)
    found = model.found
    _check_target(out)
    table = read_pair_table(file, config.columns, config.read)
    records = None
    if records_file is not None:
        records = read_records(
            records_file, config.columns, config.read, need_entities=False, keep_text=model.text_columns
        )
    pairs, labels = model.pairs(table, records), table.labels(config.columns)
    slices = _Slices(model, pairs, len(pairs) if found.needs_candidates else found.pairs_per_task)
    if len(pairs) <= _TASKS_IN_PROCESS * slices.size and "RAY_ADDRESS" not in os.environ:
        scores = slices.through(terminal.mapper)
    else:
        with connected(config.resources, ray_log(out.parent, terminal)) as capacity:
            from rayem.runtime.blocks import RayMapper

            ship(found)
            placement = place(capacity, config.resources, 1, 1 if found.distributed else None)
            slices = replace(slices, model=model.on("cuda" if placement.scorer.gpus else "cpu"))
            scores = slices.through(RayMapper(placement.scorer, placement.scorers, terminal.progress))
    ids = [table.left[RECORD_ID].alias("left_id"), table.right[RECORD_ID].alias("right_id")] if table.has_ids else []
    result = pl.DataFrame([*ids, *([] if labels is None else [labels]), *model.decisions(scores)])
    out.write_table(result, {_MARK: str(FORMAT_VERSIONS["scores"]), "threshold": repr(model.threshold)})
    return result
