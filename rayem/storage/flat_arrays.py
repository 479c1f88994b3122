"""Arrays that are written in shards, joined once on each node, and mapped read-only by all its processes."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import load, save

from rayem.errors import DamagedFileError, cause
from rayem.ragged import Ragged
from rayem.storage.location import Location
from rayem.storage.manifests import fingerprint

_WHOLE = "whole "
_VALUES = "values "
_SIZES = "sizes "
_JOINED = "joined"
_INDEX = "arrays.json"
_KEPT_SECONDS = 24 * 3600
"""A node removes its copy of something in object storage once it has gone unused for this long."""


def on_this_node(source: Location, fill: Callable[[Path], None]) -> Path:
    """Return a local folder that `fill` has made from `source`. The first process to ask makes it, and others wait."""
    if source.is_local:
        folder = Path(source.uri) / _JOINED
    else:
        name = f"{fingerprint(source.parent.uri)}-{fingerprint(source.uri)}"
        folder = Path(tempfile.gettempdir(), f"rayem-prepared-{Path.home().name}", name)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            if not source.is_local:
                _remove_unused(folder.parent, source.parent)
            partial = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    os.utime(folder)
    return folder


def _remove_unused(copies: Path, beside: Location) -> None:
    """Remove the old copies, and those of anything that was in the folder `beside` and is gone."""
    held = list(copies.glob("[!.]*/"))
    present = {fingerprint(each.uri) for each in beside.children()}
    for copy in held:
        parent, _, own = copy.name.partition("-")
        with suppress(FileNotFoundError):
            is_gone = parent == fingerprint(beside.uri) and own not in present
            if is_gone or copy.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(copy, ignore_errors=True)
                copy.with_name(f".{copy.name}.lock").unlink()


class FlatArrays:
    """A folder of `count` shards. Each has the same arrays, and they are joined along their first axis."""

    def __init__(self, folder: Location, count: int) -> None:
        self.folder = folder
        self._count = count

    def _shard(self, number: int) -> Location:
        return self.folder / f"shard-{number:05}.safetensors"

    @property
    def _shards(self) -> list[Location]:
        return list(map(self._shard, range(self._count)))

    def has(self, number: int) -> bool:
        return self._shard(number).exists() or (self.folder / _JOINED).exists()

    @property
    def is_whole(self) -> bool:
        present = set(self.folder.children())
        return present.issuperset(self._shards) or (self.folder / _JOINED).exists()

    def write(self, number: int, arrays: Mapping[str, Any]) -> None:
        flat: dict[str, np.ndarray] = {}
        for name, array in arrays.items():
            if isinstance(array, Ragged):
                flat |= {_VALUES + name: array.values, _SIZES + name: np.diff(array.starts).astype(np.int64)}
            else:
                flat[_WHOLE + name] = array
        self._shard(number).write(save({name: np.ascontiguousarray(array) for name, array in flat.items()}))

    def mapped(self) -> dict[str, Any]:
        """The joined arrays. On a disk they take the place of the shards."""
        folder = on_this_node(self.folder, self._join)
        if self.folder.is_local and self._shard(self._count - 1).exists():
            for shard in self._shards:
                Path(shard).unlink(missing_ok=True)
        index = Location.of(folder / _INDEX).read_json()
        flat = {name: _mapped(folder / f"{number}.bin", *kind) for number, (name, *kind) in enumerate(index)}
        arrays: dict[str, Any] = {}
        for stored, array in flat.items():
            if stored.startswith(_WHOLE):
                arrays[stored.removeprefix(_WHOLE)] = array
            elif (name := stored.removeprefix(_VALUES)) != stored:
                arrays[name] = Ragged(flat[_SIZES + name], array)
        return arrays

    def _join(self, folder: Path) -> None:
        """Append each array to a file of its own, so that only one shard is ever in memory.

        The sizes of a `Ragged` become its starts.
        """
        kinds: dict[str, tuple[str, list[int]]] = {}
        ends: dict[str, int] = {}
        for shard in self._shards:
            for name, array in _read(shard).items():
                if name.startswith(_SIZES):
                    array = np.cumsum(np.append(ends.get(name, 0), array))[name in ends :]
                    ends[name] = array[-1]
                dtype, shape = kinds.setdefault(name, (array.dtype.str, [0, *array.shape[1:]]))
                if array.dtype != dtype or list(array.shape[1:]) != shape[1:]:
                    raise ValueError(f"the array {name.partition(' ')[2]!r} differs in type or width between shards")
                with (folder / f"{list(kinds).index(name)}.bin").open("ab") as file:
                    file.write(array.data)
                shape[0] += len(array)
        (folder / _INDEX).write_text(json.dumps([(name, *kind) for name, kind in kinds.items()]))


def _read(shard: Location) -> dict[str, np.ndarray]:
    try:
        return load(shard.read())
    except SafetensorError as error:
        raise DamagedFileError.of(shard, cause(error)) from None


def _mapped(file: Path, dtype: str, shape: list[int]) -> np.ndarray:
    try:
        return np.asarray(np.memmap(file, dtype, "r", shape=tuple(shape))) if all(shape) else np.zeros(shape, dtype)
    except (ValueError, FileNotFoundError) as error:
        raise DamagedFileError.of(file, cause(error)) from None
