"""Public data sets, pinned by commit and checksum."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import yaml
from filelock import FileLock

from rayem.errors import InputError, cause
from rayem.storage import Location, cache_folder


@dataclass(frozen=True)
class RemoteFile:
    name: str
    path: str
    """Repository, commit and path."""
    checksum: str


@dataclass(frozen=True)
class Download:
    name: str
    credit: str
    licence: str
    files: tuple[RemoteFile, ...]
    tables: Sequence[str] = ()
    """The files of records, where the data set is whole tables and not a benchmark."""
    truth: str | None = None
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return cache_folder() / "data" / self.name


@cache
def downloads() -> dict[str, Download]:
    """Every data set that downloads.yaml declares."""
    declared = yaml.load(files("rayem.datasets.catalog").joinpath("downloads.yaml").read_bytes(), yaml.BaseLoader)
    sets = {}
    for name, about in declared.items():
        place = f"{about.pop('repository')}/{about.pop('commit')}"
        remote = [
            RemoteFile(file, f"{place}/{path}", checksum) for file, (path, checksum) in about.pop("files").items()
        ]
        sets[name] = Download(name, files=tuple(remote), **about)
    return sets


def fetch(download: Download) -> Path:
    """The cached folder, after getting whatever it lacks. `RAYEM_DATA_URL` names a mirror of GitHub's raw files."""
    base = os.environ.get("RAYEM_DATA_URL", "https://raw.githubusercontent.com").rstrip("/")
    try:
        download.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(download.folder / ".lock"):
            for remote in download.files:
                target = download.folder / remote.name
                if not target.exists() or Location.of(target).checksum() != remote.checksum:
                    _get(f"{base}/{quote(remote.path)}", target, remote.checksum)
    except OSError as error:
        raise InputError(
            f"{download.name}: the download into {download.folder} failed ({cause(error)}). Run the command again to "
            "resume, or give the path of a copy."
        ) from None
    return download.folder


def _get(url: str, target: Path, checksum: str) -> None:
    import requests

    partial = target.with_name(f".{target.name}.partial")
    have = partial.stat().st_size if partial.exists() else 0
    # Ranges count the bytes as sent, so they must be sent as they are.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        if response.status_code != requests.codes.range_not_satisfiable:
            response.raise_for_status()
            with partial.open("ab" if response.status_code == requests.codes.partial_content else "wb") as file:
                file.writelines(response.iter_content(1 << 14))
    if Location.of(partial).checksum() == checksum:
        partial.replace(target)
        return
    partial.unlink()
    if not have:
        raise InputError(f"{url}: the file does not have the pinned checksum, so it was discarded. Check the mirror.")
    _get(url, target, checksum)
