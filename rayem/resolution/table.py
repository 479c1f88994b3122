"""A whole table of records, read and typed once. Inside rayem a record is its row, and ids appear only at the edges."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks.stored import rows_of, shuffled_order
from rayem.compute.compute import Compute
from rayem.compute.runner import Runner
from rayem.datasets.formats.tables import need_column
from rayem.datasets.record_keys import keyed, with_own_ids
from rayem.datasets.records import RecordSet
from rayem.datasets.values import as_text, readable, refuse_rows
from rayem.errors import InputError
from rayem.schema import RECORD_ID, only
from rayem.storage import Location, finished, write_manifest
from rayem.storage.shards import Shards
from rayem.storage.spill import mapped_if_long
from rayem.text import stable_hashes
from rayem.workspace import Workspace


@dataclass(eq=False)
class Table:
    """Making one writes nothing. Its shards, and all that is worked out from them, are kept under `out`."""

    given: RecordSet
    out: Location
    compute: Compute
    source: str | None = None
    """The column whose values each pair must differ in."""
    source_order: tuple[str, ...] = ()
    """Its values in order. A pair has the earlier one on its left."""
    images: Location | None = None
    own_pairs: pl.DataFrame | None = None
    """The candidates of the user's own blocker, as sorted rows."""
    shuffled: bool = True
    """Whether the rows are in an order that the ids decide, so that the order of a file tells a matcher nothing."""

    @property
    def height(self) -> int:
        return self.given.table.height

    @property
    def origin(self) -> str:
        return self.given.origin

    @cached_property
    def given_rows(self) -> np.ndarray:
        """Where each row stood among the records as they were given."""
        order = shuffled_order(self.given.table[RECORD_ID]) if self.shuffled else np.arange(self.height)
        return order.astype(np.int32)

    @cached_property
    def row_of(self) -> np.ndarray:
        """The row of each record, in the order in which they were given."""
        return np.argsort(self.given_rows).astype(np.int32)

    @cached_property
    def _records(self) -> pl.DataFrame:
        return mapped_if_long(self.given.table[self.given_rows])

    @cached_property
    def id_hashes(self) -> np.ndarray:
        """A hash of each row's id, by which a sample names the clusters that it was drawn from."""
        return stable_hashes(self.given.directory.ids)[self.given_rows]

    def column(self, name: str) -> pl.Series:
        return self._records[name]

    def attributes(self, names: Iterable[str]) -> pl.DataFrame:
        """These columns as text and numbers."""
        return readable(only(self._records, list(names)))

    @cached_property
    def sources(self) -> np.ndarray | None:
        """Each record's source as a number, if pairs must join two: in `source_order`, and then by their names."""
        if self.source is None:
            return None
        names = as_text(self.given.table[need_column(self.given.table.columns, self.source, self.origin, "--source")])
        refuse_rows(names.is_null(), names, self.origin, "no source", "Fill it in, or leave out --source.")
        if names.n_unique() < 2:
            raise InputError(f"{self.origin}: {names.name!r} has one value, so no pair could join two sources.")
        order = pl.Series([*self.source_order, *names.unique().sort()]).unique(maintain_order=True)
        return rows_of(names, order)[self.given_rows]

    def need_sources(self) -> np.ndarray:
        if self.sources is None:
            raise InputError("--one-to-one needs sources. Give a table for each, or name their column with --source.")
        return self.sources

    def with_ids(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The pairs with `left_id` and `right_id` in place of their rows, and without their rank."""
        ids = [self.column(RECORD_ID).gather(pairs[side]).alias(f"{side}_id") for side in ("left", "right")]
        return pl.DataFrame([*ids, *pairs.drop("left", "right", "rank", strict=False)])

    @cached_property
    def workspace(self) -> Workspace:
        """Where the steps that touch the whole table run."""
        return self.compute.workspace(self.height, self.out / "scratch")

    @cached_property
    def folder(self) -> Location:
        return self.out / "tables" / keys.table_key(self._records)

    @cached_property
    def shards(self) -> Shards:
        """The records as workers read them. They are stored when they are first asked for."""
        stored = with_own_ids(self._records)
        sourced = not stored[RECORD_ID].equals(self.column(RECORD_ID))
        if not finished(self.folder, "table"):
            Shards.of(stored).write(self.folder / "records.parquet")
            write_manifest(self.folder, "table", {"records": self.height, "sourced": sourced})
        shards = Shards.at(self.folder / "records.parquet")
        return shards.map(keyed) if sourced else shards

    @cached_property
    def runner(self) -> Runner:
        """What trains and scores matchers on this table."""
        return Runner(self._records, self.shards.gathered, self.images, self.origin, self.out, self.compute)
