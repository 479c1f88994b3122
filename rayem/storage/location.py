"""Files and folders at any path or URI that PyArrow opens."""

import hashlib
import io
import json
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import polars as pl
import pyarrow as pa
from pyarrow import fs, parquet

from rayem.errors import DamagedFileError, InputError, StorageError, cause, may_hold_credential, without_credentials

_REMOVALS = 5
"""How often a folder's removal is tried while it meets files that are not there."""
_LARGEST_S3_COPY = 5 << 30
"""Arrow moves an object with one copy, which S3 refuses above this size."""
_filesystem = cache(fs.FileSystem.from_uri)
"""One filesystem serves a whole bucket, because making one looks up credentials and a region."""


@dataclass(frozen=True, order=True)
class Location:
    """An absolute local path or a URI. It is only a name, so workers can be sent one."""

    uri: str

    @classmethod
    def of(cls, where: str | PathLike[str]) -> "Location":
        text = os.fspath(where)
        if may_hold_credential(text):
            raise InputError(
                f"{without_credentials(text)}: this URI holds a credential or an unknown option, which would be stored "
                "with the run. Leave it out, and give a credential to every node through a role or the environment, "
                "as in AWS_ACCESS_KEY_ID."
            )
        if text.startswith("file://"):
            text = fs.FileSystem.from_uri(text)[1]
        return cls(text if "://" in text else str(Path(text).expanduser().resolve()))

    def __str__(self) -> str:
        return self.uri

    def __fspath__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> "Location":
        base, mark, options = self._parts
        return Location(f"{base.rstrip('/')}/{name if self.is_local else quote(name)}{mark}{options}")

    @property
    def _parts(self) -> tuple[str, str, str]:
        return (self.uri, "", "") if self.is_local else self.uri.partition("?")

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def name(self) -> str:
        last = self._parts[0].rstrip("/").rpartition("/")[2]
        return last if self.is_local else unquote(last)

    @property
    def parent(self) -> "Location":
        base, mark, options = self._parts
        return Location((base.rstrip("/").rpartition("/")[0] or "/") + mark + options)

    def resolve(self) -> tuple[fs.FileSystem, str]:
        if self.is_local:
            return fs.LocalFileSystem(), self.uri
        try:
            parts = urlsplit(self.uri)
            filesystem, top = _filesystem(parts._replace(path="/").geturl())
            return filesystem, top.rstrip("/") + unquote(parts.path).rstrip("/")
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f"{self}: cannot open this URI ({error}). Give a path, or s3://, gs://, ...") from None

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"{self}: {error}") from error

    def _info(self) -> fs.FileInfo:
        filesystem, path = self.resolve()
        return filesystem.get_file_info(path)

    def exists(self) -> bool:
        return self._info().type != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self._info().type == fs.FileType.Directory

    def size(self) -> int:
        return self._info().size

    def modified(self) -> float | None:
        """In seconds, by the store's clock. None where there is no such file."""
        nanoseconds = self._info().mtime_ns
        return None if nanoseconds is None else nanoseconds / 1e9

    def children(self) -> list["Location"]:
        """What the folder holds, by name, without hidden and half-written files. Empty if it does not exist."""
        filesystem, path = self.resolve()
        # In Google Cloud Storage, Arrow shows a subfolder only by the files in it, unless a marker was made for it.
        selector = fs.FileSelector(path, allow_not_found=True, recursive=filesystem.type_name == "gcs")
        entries = filesystem.get_file_info(selector)
        inner = (info.path[len(path) :].lstrip("/") if selector.recursive else info.base_name for info in entries)
        names = {each.partition("/")[0] for each in inner}
        return [self / name for name in sorted(names) if name and not name.startswith(".")]

    def make_folder(self) -> None:
        """Other stores make a file's folders along with it."""
        if self.is_local:
            Path(self.uri).mkdir(parents=True, exist_ok=True)

    def remove(self) -> None:
        filesystem, path = self.resolve()
        if not self.is_folder():
            if self.exists():
                filesystem.delete_file(path)
            return
        # In Google Cloud Storage, Arrow fails on a marker that never was, and stops at a file that has just gone.
        for _ in range(_REMOVALS):
            with suppress(FileNotFoundError):
                filesystem.delete_dir(path)
            if not self.exists():
                return
        filesystem.delete_dir(path)

    def move_to(self, target: "Location") -> None:
        """Move this file within its store, in place of any file there."""
        with target._named_in_errors():
            target.parent.make_folder()
            self._rename(target)

    def _rename(self, target: "Location") -> None:
        filesystem, path = self.resolve()
        if filesystem.type_name != "s3" or self.size() <= _LARGEST_S3_COPY:
            filesystem.move(path, target.resolve()[1])
            return
        # Arrow completes an upload even if its source fails halfway, so the source is fetched whole first.
        with tempfile.TemporaryDirectory() as scratch:
            whole = str(Path(scratch, "whole"))
            fs.copy_files(path, whole, filesystem, fs.LocalFileSystem())
            fs.copy_files(whole, target.resolve()[1], fs.LocalFileSystem(), filesystem)
        filesystem.delete_file(path)

    def open(self) -> pa.NativeFile:
        filesystem, path = self.resolve()
        return filesystem.open_input_file(path)

    def stream(self) -> pa.NativeFile:
        """The content from its start, decompressed where the name ends in `.gz`, `.bz2` or `.zst`."""
        filesystem, path = self.resolve()
        return filesystem.open_input_stream(path)

    def read(self, limit: int | None = None) -> bytes:
        """The decompressed content; at most about `limit` bytes of it."""
        content = io.BytesIO()
        with self._named_in_errors(), self.stream() as stream:
            while (limit is None or content.tell() <= limit) and (chunk := stream.read(1 << 24)):
                content.write(chunk)
        return content.getvalue()

    def write(self, content: bytes) -> None:
        with self._writing(atomic_in_stores=True) as stream:
            stream.write(content)

    def write_chunks(self, chunks: Iterator[pl.DataFrame], notes: dict[str, str]) -> None:
        """Write a Parquet file that need not fit in memory."""
        first = next(chunks).to_arrow()
        with self._writing() as stream, parquet.ParquetWriter(stream, first.schema, compression="zstd") as writer:
            writer.add_key_value_metadata(notes)
            writer.write_table(first)
            for chunk in chunks:
                writer.write_table(chunk.to_arrow())

    @contextmanager
    def _writing(self, *, atomic_in_stores: bool = False) -> Iterator[pa.NativeFile]:
        """Readers see the old content or the new, never a part. An object store does that for a single write."""
        target = self if atomic_in_stores and not self.is_local else self.parent / f".{uuid.uuid4().hex}.partial"
        filesystem, path = target.resolve()
        with self._named_in_errors():
            self.parent.make_folder()
            try:
                with filesystem.open_output_stream(path, compression=None) as stream:
                    yield stream
                if target != self:
                    target._rename(self)
            finally:
                if target != self:
                    target.remove()

    def read_table(self, columns: list[str] | None = None) -> pl.DataFrame:
        """Read a Parquet file that rayem stored."""
        with self._named_in_errors():
            try:
                with self.open() as file:
                    return pl.read_parquet(file.read(), columns=columns)
            except (FileNotFoundError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise DamagedFileError.of(self, cause(error)[:200]) from None

    def write_batches(self, table: pl.DataFrame, cut: Sequence[tuple[int, int]]) -> None:
        """Write an Arrow file with a batch for the rows from each start to its end. It can be read without a copy."""
        columns = {each.name: each.to_arrow(compat_level=pl.CompatLevel.oldest()) for each in table}
        whole = pa.record_batch(columns)
        with self._writing(atomic_in_stores=True) as stream, pa.ipc.new_file(stream, whole.schema) as writer:
            for start, end in cut:
                writer.write_batch(whole[start:end])

    def write_mappable(self, table: pl.DataFrame) -> None:
        """Write an Arrow file of one batch, whose text is also read without a copy."""
        with self._writing() as stream:
            table.write_ipc(stream, compat_level=pl.CompatLevel.newest(), record_batch_size=max(table.height, 1))

    def mapped_table(self) -> pl.DataFrame:
        """Map a local file that `write_mappable` wrote."""
        with self._named_in_errors(), pa.memory_map(self.uri) as file:
            return pl.DataFrame(pa.ipc.open_file(file).read_all())

    def read_batch(self, number: int) -> pl.DataFrame:
        with self._named_in_errors(), pa.memory_map(self.uri) if self.is_local else self.open() as file:
            return pl.DataFrame(pa.ipc.open_file(file).get_batch(number))

    def read_json(self) -> Any:
        """Read a JSON file that rayem stored."""
        try:
            return json.loads(self.read())
        except ValueError as error:
            raise DamagedFileError.of(self, cause(error)) from None

    def read_notes(self) -> dict[str, str]:
        """The notes that a Parquet file was written with."""
        with self._named_in_errors(), self.open() as file:
            return {name.decode(): note.decode() for name, note in (parquet.read_metadata(file).metadata or {}).items()}

    def write_table(self, table: pl.DataFrame, notes: dict[str, str] | None = None) -> None:
        content = io.BytesIO()
        table.write_parquet(content, compression_level=1, metadata=notes)
        self.write(content.getvalue())

    def checksum(self) -> str:
        """The SHA-256 of a file's bytes, or of the names and checksums of all that a folder holds."""
        if self.is_folder():
            return hashlib.sha256(str([(each.name, each.checksum()) for each in self.children()]).encode()).hexdigest()
        with self.open() as file:
            return hashlib.file_digest(io.BufferedReader(file, 1 << 22), "sha256").hexdigest()

    def copy_folder_to(self, target: "Location", but: str = "") -> None:
        target.make_folder()
        for child in self.children():
            copy = target / child.name
            if child.name == but:
                continue
            if child.is_folder():
                child.copy_folder_to(copy)
            else:
                child.copy_to(copy)

    def copy_to(self, target: "Location") -> None:
        (source_system, source), (target_system, path) = self.resolve(), target.resolve()
        with target._named_in_errors():
            fs.copy_files(source, path, source_system, target_system)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """This folder as a local one, for libraries that take only paths."""
        if self.is_local:
            yield Path(self.uri)
            return
        with tempfile.TemporaryDirectory() as scratch:
            self.copy_folder_to(Location.of(scratch))
            yield Path(scratch)


def cache_folder() -> Path:
    """What runs share: downloads and pictures' vectors. It can be removed at any time."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "rayem"
    return Path(os.environ.get("RAYEM_CACHE", default)).expanduser()
