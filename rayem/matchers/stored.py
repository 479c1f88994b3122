"""A trained matcher in a folder."""

import json
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from rayem.datasets.options import TableReading
from rayem.errors import DamagedFileError, InputError, cause
from rayem.matchers.base import Matcher
from rayem.matchers.encoders import Encoder
from rayem.matchers.registry import BUILT_IN, configured, matcher_class
from rayem.migrations.models import upgraded_manifest
from rayem.storage import MANIFEST, Location, finished, write_manifest
from rayem.storage.schemas import Thresholds, checked, read_checked

THRESHOLDS = "thresholds.json"
"""The thresholds that evaluation chose. They have a file of their own, so what training stored never changes."""
RECORDS = "records.parquet"
"""The unlabelled table that a transductive matcher read in training."""


def save_model(matcher: Matcher, name: str, folder: Location, about: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        matcher.save(Path(scratch))
        checksums = {name: file.checksum() for name, file in _files(Path(scratch)).items()}
        (folder / "files").remove()
        Location.of(scratch).copy_folder_to(folder / "files")
    settings = matcher.settings.model_dump(mode="json")
    write_manifest(folder, "model", {"matcher": name, "settings": settings, **about, "files": checksums})


def save_thresholds(folder: Location, thresholds: list[dict[str, Any]], **more: float) -> None:
    """There is one for each test. The last is the headline's, and the one that the model decides by."""
    content = json.dumps(
        {"threshold": thresholds[-1]["threshold"], **more, "thresholds": thresholds}, indent=2
    ).encode()
    if not (folder / THRESHOLDS).exists() or (folder / THRESHOLDS).read() != content:
        (folder / THRESHOLDS).write(content)


def _read_thresholds(folder: Location, manifest: dict[str, Any]) -> dict[str, Any]:
    """Format version 1 has them in the manifest. A model that was never evaluated has none."""
    file = folder / THRESHOLDS
    if file.exists():
        chosen: dict[str, Any] = read_checked(file, Thresholds)
    elif "threshold" in manifest:
        file = folder / MANIFEST
        chosen = checked(manifest, Thresholds, file)
    else:
        return {}
    are_probabilities = all(0 <= each["threshold"] <= 1 for each in chosen["thresholds"])
    if are_probabilities and not 0 <= chosen["threshold"] <= 1:
        raise DamagedFileError.of(file, f"the threshold is {chosen['threshold']}, and the tuned ones lie from 0 to 1")
    return {name: chosen[name] for name in Thresholds.__annotations__ if name in chosen}


class StoredModel:
    """A model's folder. It takes its matcher's class along to workers, where a user's may not be importable."""

    def __init__(self, folder: Location, kind: type[Matcher] | None = None) -> None:
        if (manifest := finished(folder, "model")) is None:
            raise InputError(f"{folder}: not a finished model. Give a folder from `rayem train` or a run's models/.")
        self.folder = folder
        self.manifest = upgraded_manifest(manifest) | _read_thresholds(folder, manifest)
        self.reading = TableReading.parse(self.manifest["reading"], str(folder / MANIFEST))
        named = kind or matcher_class(manifest["matcher"])
        self.matcher_class = type(configured(named, manifest["settings"], str(folder)))

    def __repr__(self) -> str:
        return f"StoredModel({self.folder})"

    @property
    def threshold(self) -> float:
        """The one tuned on validation for the least familiar scenario at the largest ratio; 0.5 before any is."""
        return float(self.manifest.get("threshold", 0.5))

    @property
    def pair_threshold(self) -> float:
        """The threshold for the matcher's own scores. A whole-table model's `threshold` is for its clusters."""
        return float(self.manifest.get("pair_threshold", self.threshold))

    @property
    def images(self) -> Location | None:
        """The folder that the pictures were in during training."""
        return Location(self.manifest["images"]) if self.manifest["images"] else None

    @property
    def untrained(self) -> Matcher:
        """The matcher with its settings, and nothing that it learned."""
        return configured(self.matcher_class, self.manifest["settings"], str(self.folder))

    @cached_property
    def encoder(self) -> Encoder | None:
        """The encoder that the model scores with: its own where training changed that, and else the pretrained one."""
        if (encoder := self.untrained.encoder) is None:
            return None
        return encoder.pinned() if encoder.frozen else encoder.tuned_in(self.folder / "files")

    @property
    def reads_pictures(self) -> bool:
        return self.untrained.picture_encoder is not None

    @property
    def wants_gpu(self) -> bool:
        return self.untrained.needs.gpu or self.untrained.encoder is not None

    @cached_property
    def training_records(self) -> pl.DataFrame | None:
        """The table that a transductive matcher read. Other models keep none, nor do those of format version 1."""
        return (self.folder / RECORDS).read_table() if (self.folder / RECORDS).exists() else None

    def load(self, device: str = "cpu") -> Matcher:
        matcher = self.untrained
        matcher.embeds_on = device
        with (self.folder / "files").on_disk() as files:
            present = _files(files)
            for name, checksum in self.manifest.get("files", {}).items():
                if name not in present or present[name].checksum() != checksum:
                    raise DamagedFileError.of(self.folder / "files" / name, "it is not as training wrote it")
            try:
                matcher.load(files, device)
            except Exception as error:
                if "files" in self.manifest or self.manifest["matcher"] not in BUILT_IN:
                    raise
                # Format version 1 has no checksums, so the file that was being read is known only by the error.
                raise DamagedFileError.of(
                    f"{self.folder / 'files'}, one of {', '.join(present)}", cause(error)
                ) from None
        return matcher


def _files(folder: Path) -> dict[str, Location]:
    """The files that are stored with a model, by their paths within `folder`."""
    files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}
    return {name: Location.of(file) for name, file in files.items() if "/." not in f"/{name}"}
