"""Tables too long for memory: mapped from a file, or kept on disk in chunks and joined one part at a time."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory

import polars as pl
from pyarrow import ipc

from rayem.storage.location import Location

ROWS_IN_MEMORY = 2_000_000
"""A table up to this long never touches the disk. A longer one is worked on in parts of about this size."""
_MAPPED_ABOVE = 500_000
_MOST_PARTS = 200
"""Each part is an open file while a table is cut."""


def mapped_if_long(table: pl.DataFrame) -> pl.DataFrame:
    """Return a long table as mapped from a temporary file, so that it takes no memory that the system cannot reuse."""
    if table.height <= _MAPPED_ABOVE:
        return table
    # The mapping outlives the file's name.
    with TemporaryDirectory(prefix="rayem-") as folder:
        (file := Location.of(folder) / "table.arrow").write_mappable(table)
        return file.mapped_table()


class Spill:
    """Chunks with the same columns, which can be read again and again. Those that do not fit go into `folder`."""

    def __init__(self, chunks: Iterable[pl.DataFrame], folder: Location, in_memory: int | None = None) -> None:
        self.folder = folder
        self.height = 0
        self._id = uuid.uuid4().hex
        self.loaders: list[Callable[[], pl.DataFrame]] = []
        for number, chunk in enumerate(chunks):
            self.height += chunk.height
            if self.height <= (ROWS_IN_MEMORY if in_memory is None else in_memory):
                self.loaders.append(partial(pl.DataFrame.clone, chunk))
            else:
                (file := folder / self._id / f"{number}.parquet").write_table(chunk)
                self.loaders.append(file.read_table)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (load() for load in self.loaders)

    def discard(self) -> None:
        self.loaders = []
        (self.folder / self._id).remove()


def in_parts(
    tables: list[Iterable[pl.DataFrame]], height: int, key: str, scratch: Location
) -> Iterator[list[pl.DataFrame]]:
    """Cut tables of `height` rows in all into parts, so that all rows with one `key` come together.

    This is the partition step of a grace hash join. `scratch` is a local folder.
    """
    if (count := min(-(-height // ROWS_IN_MEMORY), _MOST_PARTS)) <= 1:
        yield [pl.concat(chunks) for chunks in tables]
        return
    folder = scratch / uuid.uuid4().hex
    folder.make_folder()
    files = [[str(folder / f"{table}-{part}") for part in range(count)] for table in range(len(tables))]
    for chunks, own in zip(tables, files, strict=True):
        with ExitStack() as opened:
            writers: list[ipc.RecordBatchStreamWriter] = []
            for chunk in chunks:
                schema = chunk.clear().to_arrow().schema
                writers = writers or [opened.enter_context(ipc.new_stream(file, schema)) for file in own]
                numbered = chunk.with_columns(_part=pl.col(key).hash() % count)
                for (part,), rows in numbered.partition_by("_part", as_dict=True, include_key=False).items():
                    writers[part].write_table(rows.to_arrow())
    for names in zip(*files, strict=True):
        yield [pl.DataFrame(ipc.open_stream(name).read_all()) for name in names]
    folder.remove()
