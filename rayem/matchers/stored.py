"""A trained matcher in a folder."""

import tempfile
from pathlib import Path
from typing import Any

from rayem.errors import InputError
from rayem.matchers.base import Matcher
from rayem.matchers.picture_encoders import FINE_TUNED, Encoder
from rayem.matchers.registry import matcher_class
from rayem.storage import Location, finished, write_manifest


def save_model(matcher: Matcher, name: str, folder: Location, about: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        matcher.save(Path(scratch))
        (folder / "files").remove()
        Location.of(scratch).copy_folder_to(folder / "files")
    settings = matcher.settings.model_dump(mode="json")
    write_manifest(folder, "model", {"matcher": name, "settings": settings, **about})


def model_manifest(folder: Location) -> dict[str, Any]:
    if (manifest := finished(folder, "model")) is None:
        raise InputError(f"{folder}: not a finished rayem model. Give a folder from `rayem train` or a run's models/.")
    return manifest


def unloaded_model(folder: Location, found: type[Matcher] | None = None) -> Matcher:
    """With its settings, and nothing that it learned."""
    manifest = model_manifest(folder)
    found = found or matcher_class(manifest["matcher"])
    return found(found.settings_type.parse(manifest["settings"], str(folder)))


def trained_encoder(encoder: Encoder, folder: Location) -> Encoder:
    """The one that the model in `folder` scores with."""
    return encoder if encoder.frozen else Encoder(str(folder / "files" / FINE_TUNED), frozen=False)


def load_model(folder: Location, device: str = "cpu", found: type[Matcher] | None = None) -> Matcher:
    """`found` is the class where the caller has it: a user's may not be importable on a worker."""
    matcher = unloaded_model(folder, found)
    with (folder / "files").on_disk() as files:
        matcher.load(files, device)
    return matcher


def store_thresholds(folder: Location, thresholds: list[dict[str, Any]]) -> None:
    """One per scenario and ratio. The last is the headline, and the one that the model decides by."""
    manifest = model_manifest(folder) | {"threshold": thresholds[-1]["threshold"], "thresholds": thresholds}
    write_manifest(folder, "model", manifest)
