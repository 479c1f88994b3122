"""Work that a matcher does once for each record, named so that rayem can share it out and keep its result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from rayem.ragged import joined_arrays
from rayem.work import Mapper, in_process

SHARD = 25_000
"""The most records that a step is given at once. A table up to this size is prepared wherever it is needed."""
Arrays = Mapping[str, Any]
"""What a step gives: by name, NumPy arrays of numbers or `Ragged` lists, each with a row for every record."""


@dataclass(frozen=True)
class Step:
    """`compute` is given some of the records. A record's result must not depend on which others come with it."""

    name: str
    compute: Callable[[pl.DataFrame], Arrays]
    depends_on: str | None = None
    """Everything but the records that the result depends on. Models that give the same text then share the result.

    Without it, the result is kept for this trained model alone.
    """

    def run(self, table: pl.DataFrame) -> Arrays:
        """The result for a whole table, in this process."""
        shards = [self.compute(table.slice(start, SHARD)) for start in range(0, max(table.height, 1), SHARD)]
        return joined_arrays(shards)


@dataclass(frozen=True)
class TableStep:
    """Work on all records together, which needs no training. `compute` spreads it with the mapper that it is given."""

    name: str
    compute: Callable[[pl.DataFrame, Mapper], Arrays]
    depends_on: str

    def run(self, table: pl.DataFrame) -> Arrays:
        return self.compute(table, in_process)
