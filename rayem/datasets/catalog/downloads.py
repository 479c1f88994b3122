"""Public data sets, pinned by commit and checksum."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import yaml

from rayem.errors import InputError, cause
from rayem.storage import cache_folder


@dataclass(frozen=True)
class Download:
    name: str
    credit: str
    licence: str
    repository: str
    commit: str
    files: dict[str, list[str]]
    """For each local name, the file's path in the repository and its SHA-256."""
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
    return {name: Download(name, **about) for name, about in declared.items()}


def fetch(download: Download) -> Path:
    """The cached folder, after getting whatever it lacks. `RAYEM_DATA_URL` names a mirror of GitHub's raw files."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    base = os.environ.get("RAYEM_DATA_URL", "https://raw.githubusercontent.com").rstrip("/")
    for name, (path, checksum) in download.files.items():
        url = f"{base}/{download.repository}/{download.commit}/{quote(path)}"
        try:
            pooch.retrieve(url, checksum, name, download.folder)
        except OSError as error:
            raise InputError(
                f"{download.name}: the download into {download.folder} failed ({cause(error)}). Run the command again "
                "to resume, or give the path of a copy."
            ) from None
        except ValueError as error:
            raise InputError(
                f"{download.name}: no {name} with the pinned checksum could be had ({cause(error)}). Check the mirror."
            ) from None
    return download.folder
