"""Public data sets, pinned by commit and checksum."""

import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from rayem.errors import InputError, cause
from rayem.storage import Location, cache_folder

_REPOSITORIES = {
    "tshu-w/ember": ("26344892b923f361335a92fcaf66671785499cb1", "Wang et al., IJCAI 2022", "none stated"),
    "megagonlabs/ditto": ("52985564a93fb11308439516d3e17a033d43ec8f", "Mudgal et al., SIGMOD 2018", "Apache-2.0"),
    "UIC-InDeXLab/FairEMRepro": ("843caa5c081092d9306cd21e08d925735b1e3637", "Shahbazi et al., VLDB 2023", "MIT"),
    "UIC-InDeXLab/fair_entity_matching": ("a074f4fb795896f9d524ebbbd40a4c820e78e97c", "", "MIT"),
}
_CREDITS = {"wdc-lspc": "Primpeli et al., WWW 2019", "people/csrankings": "CSRankings", "people/compas": "ProPublica"}
_MATCHERS = {
    "brm": "rules",
    "dt": "decision-tree",
    "lg": "logistic",
    "ln": "linear",
    "nb": "naive-bayes",
    "rf": "random-forest",
}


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

    @property
    def folder(self) -> Path:
        return cache_folder() / "data" / self.name


def _local_name(path: str) -> tuple[str, str]:
    """The data set that a repository's file belongs to, and its name there."""
    match path.lower().split("/"):
        case ["data", "ali", "datasets", category, file]:
            return f"ember/{category}", file
        case ["data", "er_magellan", kind, name, file]:
            return f"magellan/{kind}-{name}", file
        case ["data", "wdc", category, file]:
            return f"wdc-lspc/{category}", file.removesuffix(".medium")
        case ["data", name, file]:
            return f"fairem/{name}", file
        case [*_, "facultymatch", _]:
            return "people/csrankings", "csrankings.csv"
        case [*_, "compas", file]:
            return "people/compas", file
        case [results, name, file]:
            matcher = results.removesuffix("_results")
            return f"fairem/{name}", f"{_MATCHERS.get(matcher, matcher)}.{file}"
    raise ValueError(f"pinned.sha256 lists {path}, which belongs to no data set")


@cache
def downloads() -> dict[str, Download]:
    remote_files: dict[tuple[str, str], list[RemoteFile]] = defaultdict(list)
    for line in files("rayem.datasets.catalog").joinpath("pinned.sha256").read_text().splitlines():
        checksum, place = line.split(maxsplit=1)
        owner, project, path = place.split("/", 2)
        repository, (name, file) = f"{owner}/{project}", _local_name(path)
        remote_files[name, repository].append(
            RemoteFile(file, f"{repository}/{_REPOSITORIES[repository][0]}/{path}", checksum)
        )
    return {
        name: Download(name, _CREDITS.get(name) or _CREDITS.get(name.split("/")[0], credit), licence, tuple(remote))
        for (name, repository), remote in sorted(remote_files.items())
        for _, credit, licence in [_REPOSITORIES[repository]]
    }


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
