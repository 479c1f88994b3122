"""Files and folders at any path or URI that PyArrow opens, and the manifests that mark a folder whole."""

import hashlib
import io
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import polars as pl
import pyarrow as pa
from pyarrow import fs

from rayem.errors import InputError

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {"benchmark": 1, "model": 1, "scores": 1, "run": 1, "records": 1}
_PACKAGES = ("rayem", "ray", "mlflow", "polars", "pyarrow", "numpy", "lightgbm", "torch", "transformers")


@dataclass(frozen=True, order=True)
class Location:
    """An absolute local path or a URI. It is only a name, so workers can be sent one."""

    uri: str

    @classmethod
    def of(cls, where: "str | PathLike[str] | Location") -> "Location":
        text = str(where)
        if text.startswith("file://"):
            text = fs.FileSystem.from_uri(text)[1]
        return cls(text if "://" in text else str(Path(text).expanduser().resolve()))

    def __str__(self) -> str:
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
            return fs.FileSystem.from_uri(self.uri)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self}: cannot open this URI ({error}). Give a path, or s3://, gs://, ...") from None

    def _info(self) -> fs.FileInfo:
        filesystem, path = self.resolve()
        return filesystem.get_file_info(path)

    def exists(self) -> bool:
        return bool(self._info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info().type == fs.FileType.Directory)

    def size(self) -> int:
        return int(self._info().size)

    def children(self) -> list["Location"]:
        """What the folder holds, by name, without hidden and half-written files. Empty if it does not exist."""
        filesystem, path = self.resolve()
        found = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return sorted(self / info.base_name for info in found if not info.base_name.startswith("."))

    def make_folder(self) -> None:
        filesystem, path = self.resolve()
        filesystem.create_dir(path)

    def remove(self) -> None:
        filesystem, path = self.resolve()
        if self.is_folder():
            filesystem.delete_dir(path)
        elif self.exists():
            filesystem.delete_file(path)

    def open(self) -> pa.NativeFile:
        filesystem, path = self.resolve()
        return filesystem.open_input_file(path)

    def read(self, limit: int | None = None) -> bytes:
        """The content, decompressed where the name ends in `.gz`, `.bz2` or `.zst`; at most about `limit` bytes."""
        filesystem, path = self.resolve()
        content = io.BytesIO()
        with filesystem.open_input_stream(path) as stream:
            while (limit is None or content.tell() <= limit) and (chunk := stream.read(1 << 24)):
                content.write(chunk)
        return content.getvalue()

    def write(self, content: bytes) -> None:
        """Readers see the old content or the new, never a part. Object stores do that by themselves."""
        self.parent.make_folder()
        target = self.parent / f".{uuid.uuid4().hex}.partial" if self.is_local else self
        filesystem, path = target.resolve()
        with filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)
        if self.is_local:
            filesystem.move(path, self.uri)

    def read_table(self, columns: list[str] | None = None) -> pl.DataFrame:
        with self.open() as file:
            return pl.read_parquet(file.read(), columns=columns)

    def write_table(self, table: pl.DataFrame, notes: dict[str, str] | None = None) -> None:
        content = io.BytesIO()
        table.write_parquet(content, compression_level=1, metadata=notes)
        self.write(content.getvalue())

    def checksum(self) -> str:
        digest = hashlib.sha256()
        with self.open() as file:
            while chunk := file.read(1 << 22):
                digest.update(chunk)
        return digest.hexdigest()

    def copy_folder_to(self, target: "Location") -> None:
        target.make_folder()
        for child in self.children():
            if child.is_folder():
                child.copy_folder_to(target / child.name)
                continue
            (source_system, source), (target_system, path) = child.resolve(), (target / child.name).resolve()
            fs.copy_files(source, path, source_filesystem=source_system, destination_filesystem=target_system)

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


def fingerprint(*parts: Any) -> str:
    """A short name for a step's inputs: the same for equal JSON values, in every process and release."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def table_checksum(table: pl.DataFrame) -> str:
    """A checksum of the values alone, whatever file they came from."""
    as_text = table.with_columns(pl.col(pl.Binary).bin.encode("base64"))
    return hashlib.sha256(as_text.write_ndjson().encode()).hexdigest()


@cache
def package_versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)}


def write_manifest(folder: Location, kind: str, body: dict[str, Any], *, complete: bool = True) -> None:
    head = {"format": f"rayem.{kind}", "format_version": FORMAT_VERSIONS[kind], "complete": complete}
    manifest = {**head, **body, **head, "packages": package_versions()}
    (folder / MANIFEST).write(json.dumps(manifest, indent=2, ensure_ascii=False).encode())


def read_manifest(folder: Location, kind: str) -> dict[str, Any] | None:
    """The folder's manifest, whole or not; None where the folder is not rayem's, or is of another kind."""
    if not folder.is_folder() or not (folder / MANIFEST).exists():
        return None
    try:
        manifest = json.loads((folder / MANIFEST).read())
    except ValueError:
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != f"rayem.{kind}":
        return None
    if manifest["format_version"] > FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{folder}: this {kind} has format version {manifest['format_version']}, and this rayem reads up to "
            f"{FORMAT_VERSIONS[kind]}. Upgrade rayem."
        )
    return manifest


def finished(folder: Location, kind: str) -> dict[str, Any] | None:
    """The folder's manifest, if the step that writes the folder ran to its end."""
    manifest = read_manifest(folder, kind)
    return manifest if manifest and manifest["complete"] else None


def check_output(folder: Location, kind: str, identity: dict[str, Any]) -> None:
    """Refuse a folder that holds anything but earlier work of this `kind` whose manifest agrees with `identity`."""
    try:
        manifest = read_manifest(folder, kind)
        occupied = folder.exists() and (not folder.is_folder() or bool(folder.children()))
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({error}). Choose another --out.") from None
    if manifest is None and occupied:
        raise InputError(f"{folder}: it holds something else, which rayem will not overwrite. Choose another --out.")
    if manifest is not None and any(manifest.get(key) != value for key, value in identity.items()):
        raise InputError(
            f"{folder}: it holds the output of another command, input or settings, which rayem will not overwrite. "
            "Choose another --out, or remove the folder."
        )


def claim_output(folder: Location, kind: str, identity: dict[str, Any]) -> None:
    """Check the folder, then mark it as unfinished work of this kind, so that the same command may resume it."""
    check_output(folder, kind, identity)
    try:
        write_manifest(folder, kind, identity, complete=False)
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({error}). Choose another --out.") from None
