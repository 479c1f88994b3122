"""A table in parts, none of which has to be in memory beside another."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from rayem.storage.location import Location
from rayem.work import Mapper, in_process

ROWS_PER_SHARD = 500_000
_PART = re.compile(r"part-\d{5}\.parquet")
Loader = Callable[[], pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Shards:
    """There is always a first part, which may be empty. Parts in files cost nothing to send to a worker."""

    loaders: tuple[Loader, ...]

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        starts = range(0, max(table.height, 1), ROWS_PER_SHARD)
        return cls(tuple(table.slice(start, ROWS_PER_SHARD).clone for start in starts))

    @classmethod
    def at(cls, folder: Location) -> Self:
        """Open the parts that `write` left in the folder."""
        return cls(tuple(file.read_table for file in part_files(folder) or [folder / "part-00000.parquet"]))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (load() for load in self.loaders)

    @property
    def height(self) -> int:
        """It reads every part."""
        return sum(part.height for part in self)

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        """Apply `change` to each part whenever that is read."""
        return replace(self, loaders=tuple(partial(_changed, load, change) for load in self.loaders))

    def gathered(self) -> pl.DataFrame:
        """Read all parts into one table, in this process."""
        return pl.concat(self, rechunk=True)

    def write(self, folder: Location, mapper: Mapper = in_process) -> Self:
        """Replace the parts in the folder with these, and return them as stored. Any other file there is left alone."""
        list(mapper(partial(_write, self, folder), range(len(self.loaders)), "Storing"))
        for stale in part_files(folder)[len(self.loaders) :]:
            stale.remove()
        return self.at(folder)


def _write(shards: Shards, folder: Location, number: int) -> None:
    (folder / f"part-{number:05}.parquet").write_table(shards.loaders[number]())


def part_files(folder: Location) -> list[Location]:
    return [file for file in folder.children() if _PART.fullmatch(file.name)]


def _changed(load: Loader, change: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    return change(load())
