"""A large table as its workers read it: stored once with the results of matchers' steps, and mapped on each node."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from rayem.datasets.pictures import Pictures
from rayem.matchers.base import Matcher, Records
from rayem.matchers.steps import SHARD, Arrays, Step, TableStep
from rayem.scoring.records import RecordTable
from rayem.storage import Location, fingerprint, finished, write_manifest
from rayem.storage.flat_arrays import FlatArrays, on_this_node
from rayem.work import Mapper

_RECORDS = "records.arrow"
_IDS, _PICTURES = "(record id)", "(picture)"
_FEWEST_FOR_TABLE_STEPS = 8000
"""Work on a whole table of up to this many records is one piece, and cannot be shared out."""


def is_worth_preparing(records: int, kind: type[Matcher]) -> bool:
    return records > (_FEWEST_FOR_TABLE_STEPS if has_table_steps(kind) else SHARD)


def has_table_steps(kind: type[Matcher]) -> bool:
    return kind.table_steps is not Matcher.table_steps


def has_steps(kind: type[Matcher]) -> bool:
    return kind.steps is not Matcher.steps


@dataclass(frozen=True)
class PreparedTable:
    """Its `folder` is named by a hash of the records. Everything in it can be made again."""

    folder: Location
    height: int
    images: Location | None = None
    model: str = ""
    """The key of the trained model that reads it, for the steps whose results are that model's alone."""

    @property
    def shards(self) -> int:
        return -(-self.height // SHARD)

    @property
    def is_stored(self) -> bool:
        return finished(self.folder, "prepared") is not None and (self.folder / _RECORDS).exists()

    def store(self, table: RecordTable) -> None:
        pictures = table.records.known_pictures
        columns = [
            table.ids.alias(_IDS),
            *table.records.table,
            *([pictures.values.alias(_PICTURES)] if pictures else []),
        ]
        (self.folder / _RECORDS).write_mappable(pl.DataFrame(columns))
        if (vectors := table.records.known_vectors) is not None:
            self._vectors.write(0, {"vectors": vectors})
        write_manifest(self.folder, "prepared", {"records": self.height})

    @property
    def _vectors(self) -> FlatArrays:
        return FlatArrays(self.folder / "vectors", 1)

    def _copy(self, folder: Path) -> None:
        (self.folder / _RECORDS).copy_to(Location.of(folder / _RECORDS))

    def mapped(self) -> RecordTable:
        """The table, of which this process reads only the pages that it touches."""
        table = (Location.of(on_this_node(self.folder, self._copy)) / _RECORDS).mapped_table()
        pictures = Pictures(table[_PICTURES], self.images) if _PICTURES in table.columns else None
        vectors: np.ndarray | None = self._vectors.mapped()["vectors"] if self._vectors.is_whole else None
        attributes = table.drop(_IDS, _PICTURES, strict=False)
        return RecordTable(table[_IDS], Records(attributes, pictures, vectors, self._result))

    def _arrays(self, step: Step | TableStep) -> FlatArrays:
        key = fingerprint(step.name, step.depends_on or self.model, SHARD)
        return FlatArrays(self.folder / f"step-{key}", self.shards if isinstance(step, Step) else 1)

    def _result(self, step: Step | TableStep) -> Arrays | None:
        arrays = self._arrays(step)
        return arrays.mapped() if (step.depends_on or self.model) and arrays.is_whole else None

    def run_step(self, step: Step, shard: int, records: pl.DataFrame) -> None:
        """Store the step's result for one shard of the `records`, unless it is there."""
        if not (arrays := self._arrays(step)).has(shard):
            own = records.slice(shard * SHARD, SHARD)
            results = step.compute(own)
            if wrong := [name for name, array in results.items() if len(array) != own.height]:
                raise ValueError(f"the step {step.name!r} must give a row for each record, and {wrong[0]!r} has not")
            arrays.write(shard, results)

    def run_table_steps(self, matcher: Matcher, mapper: Mapper) -> None:
        records = self.mapped().records.table
        for step in matcher.table_steps(records.schema):
            if not (arrays := self._arrays(step)).is_whole:
                arrays.write(0, step.compute(records, mapper))
