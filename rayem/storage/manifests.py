"""The manifests that mark a folder whole, and the checksums that name what it was made from."""

import hashlib
import json
from functools import cache
from importlib import metadata
from itertools import islice
from typing import Any

import polars as pl

from rayem.errors import InputError
from rayem.storage.location import Location
from rayem.storage.schemas import FINISHED, Manifest, Versioned, checked

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {
    "benchmark": 2,
    "model": 3,
    "scores": 2,
    "run": 3,
    "records": 1,
    "table": 2,
    "resolution": 2,
    "candidates": 1,
    "prepared": 1,
    "answers": 2,
    "spending": 1,
}
_PACKAGES = ("rayem", "ray", "mlflow", "polars", "pyarrow", "numpy", "lightgbm", "torch", "transformers")


def fingerprint(*parts: Any) -> str:
    """A short name for a step's inputs: the same for equal JSON values, in every process and release."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def table_checksum(table: pl.DataFrame) -> str:
    """A checksum of the values alone, whatever file they came from."""
    as_text = table.with_columns(pl.col(pl.Binary).bin.encode("base64"))
    digest = hashlib.sha256()
    for rows in as_text.iter_slices(100_000):
        digest.update(rows.write_ndjson().encode())
    return digest.hexdigest()


@cache
def package_versions() -> dict[str, str]:
    """Of two installed versions of a package, the first on the path is the one that is imported."""
    return {name: package.version for name in _PACKAGES for package in islice(metadata.distributions(name=name), 1)}


def write_manifest(folder: Location, kind: str, body: dict[str, Any], *, complete: bool = True) -> None:
    head = {"format": f"rayem.{kind}", "format_version": FORMAT_VERSIONS[kind], "complete": complete}
    manifest = {**head, **body, **head, "packages": package_versions()}
    (folder / MANIFEST).write(json.dumps(manifest, indent=2, ensure_ascii=False).encode())


def read_manifest(folder: Location, kind: str) -> dict[str, Any] | None:
    """The folder's manifest, whole or not; None where the folder is not rayem's, or is of another kind."""
    if not folder.is_folder() or not (folder / MANIFEST).exists():
        return None
    manifest = (folder / MANIFEST).read_json()
    if not isinstance(manifest, dict) or manifest.get("format") != f"rayem.{kind}":
        return None
    checked(manifest, Versioned, folder / MANIFEST)
    if manifest["format_version"] > FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{folder}: this {kind} has format version {manifest['format_version']}, and this rayem reads up to "
            f"{FORMAT_VERSIONS[kind]}. Upgrade rayem."
        )
    checked(manifest, Manifest, folder / MANIFEST)
    if manifest["complete"] and kind in FINISHED:
        checked(manifest, FINISHED[kind], folder / MANIFEST)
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


def check_writable(file: Location, flag: str) -> None:
    """Refuse a place where no file can be written, before any work is done for it. `flag` is what named it."""
    probe = file.parent / f".{file.name}.probe"
    try:
        probe.write(b"")
        probe.remove()
    except OSError as error:
        raise InputError(f"{file}: cannot write here ({error}). Choose another {flag}.") from None


def claim_output(folder: Location, kind: str, identity: dict[str, Any]) -> None:
    """Check the folder, then mark it as unfinished work of this kind, so that the same command may resume it."""
    check_output(folder, kind, identity)
    try:
        write_manifest(folder, kind, identity, complete=False)
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({error}). Choose another --out.") from None
