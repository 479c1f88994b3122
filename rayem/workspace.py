"""Where the steps on a whole table run, and where they keep what they hand on to each other.

For a small table that is this process and its memory. For a large one it is Ray's workers and files in the run's
folder, so that the driver sees only the files' names. The steps are the same in both.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import ceil, sqrt
from typing import Any

import numpy as np
import polars as pl

from rayem.ragged import joined_arrays
from rayem.storage import Location
from rayem.storage.flat_arrays import FlatArrays
from rayem.work import Item, Mapper, Result, in_process

Arrays = Mapping[str, Any]
Buckets = Callable[[int], pl.DataFrame]
"""It loads one bucket of a table that was kept."""

_MANY_SHARDS = 64


def shard_count(rows: int, size: int) -> int:
    """Return the number of shards of about this size. In a huge table, their size and their number both grow.

    Where rows change shards, each new shard reads a piece of each old one. This keeps those pieces from being tiny.
    """
    count = max(ceil(rows / size), 1)
    return min(count, ceil(sqrt(_MANY_SHARDS * count)))


def spans(rows: int, size: int) -> list[slice]:
    """Cut the rows into even shards of about this size."""
    count = shard_count(rows, size)
    return [slice(*ends) for ends in pairwise(rows * number // count for number in range(count + 1))]


def span_numbers(cut: Sequence[slice], rows: np.ndarray) -> np.ndarray:
    """Return the number of the span that each of these rows lies in."""
    return np.searchsorted([span.stop for span in cut[:-1]], rows, "right")


@dataclass(frozen=True)
class Store:
    """The part of a workspace that its tasks are given. Without a folder, it keeps tables in memory."""

    folder: Location | None = None

    def in_buckets(self, table: pl.DataFrame, buckets: np.ndarray, count: int) -> Buckets:
        """Keep a table so that the rows of each bucket can be loaded alone, in their order."""
        if count > 1 and np.any(buckets[1:] < buckets[:-1]):
            table = table[np.argsort(buckets.astype(np.min_scalar_type(count)), stable=True)]
        return self._kept(table, np.bincount(buckets, minlength=count))

    def in_spans(self, table: pl.DataFrame, cut: Sequence[slice]) -> Buckets:
        return self._kept(table, [span.stop - span.start for span in cut])

    def keep(self, table: pl.DataFrame) -> Callable[[], pl.DataFrame]:
        return partial(self._kept(table, [table.height]), 0)

    def _kept(self, table: pl.DataFrame, sizes: Sequence[int] | np.ndarray) -> Buckets:
        cut = list(pairwise(np.cumsum([0, *sizes]).tolist()))
        if self.folder is None:
            return [table[start:end] for start, end in cut].__getitem__
        # A task that is tried again writes under a new name, so nothing is ever read twice or in half.
        (file := self.folder / f"{uuid.uuid4().hex}.arrow").write_batches(table, cut)
        return file.read_batch


def bucket_of(tables: Sequence[Buckets], number: int) -> pl.DataFrame:
    """Return what all these tables have in one bucket."""
    return pl.concat([load(number) for load in tables], rechunk=True)


@dataclass(frozen=True, eq=False)
class Workspace:
    mapper: Mapper = in_process
    folder: Location | None = None
    """Every worker must reach it. Nothing in it outlives the command."""
    _scope: str = "kept"

    @property
    def store(self) -> Store:
        return Store(self.folder and self.folder / f"{self._scope}-tables")

    @contextmanager
    def scratch(self) -> Iterator["Workspace"]:
        """Return a workspace whose files are removed when the context ends."""
        inner = replace(self, _scope=uuid.uuid4().hex)
        yield inner
        for each in self.folder.children() if self.folder else ():
            if each.name.startswith(inner._scope):
                each.remove()

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
        """Return `function` of each item, in their order."""
        results = dict(self.mapper(partial(_numbered, function), list(enumerate(items)), title))
        return [results[number] for number in range(len(items))]

    def in_order(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        """The same as a `Mapper`."""
        return iter(self.map(function, items, title))

    def one(self, function: Callable[[], Result], title: str) -> Result:
        """Return the result of work that cannot be shared out, and that reads too much to be the driver's."""
        return self.map(_called, [function], title)[0]

    def joined(self, function: Callable[[Item], Arrays], items: Sequence[Item], title: str) -> Callable[[], Arrays]:
        """Join the arrays that `function` gives for each item. Each node maps one copy, and none may write."""
        if self.folder is None:
            return joined_arrays(self.map(function, items, title)).copy
        arrays = FlatArrays(self.folder / f"{self._scope}-{uuid.uuid4().hex}", len(items))
        self.map(partial(_write, arrays, function), list(enumerate(items)), title)
        return _Mapped(arrays)


class _Mapped:
    """It maps the arrays once in each process, since a new mapping has to find each of its pages again."""

    def __init__(self, arrays: FlatArrays) -> None:
        self._stored = arrays
        self._mapped: Arrays | None = None

    def __reduce__(self) -> tuple:
        return _Mapped, (self._stored,)

    def __call__(self) -> Arrays:
        self._mapped = self._mapped or self._stored.mapped()
        return self._mapped


def _numbered(function: Callable[[Item], Result], task: tuple[int, Item]) -> tuple[int, Result]:
    return task[0], function(task[1])


def _called(function: Callable[[], Result]) -> Result:
    return function()


def _write(arrays: FlatArrays, function: Callable[[Item], Arrays], task: tuple[int, Item]) -> None:
    arrays.write(task[0], function(task[1]))
