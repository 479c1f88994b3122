"""A second stage in its model's folder. It is fitted after the matcher, so it has a list of checksums of its own."""

import json
from typing import NotRequired

import numpy as np
from pydantic import FiniteFloat
from typing_extensions import TypedDict

from rayem.errors import DamagedFileError, InputError
from rayem.matchers.classic.small_model import SmallModel
from rayem.matchers.classic.trees import Trees
from rayem.migrations.models import upgraded_stage
from rayem.resolution.second_stage import VERSION, SecondStage
from rayem.storage import Location
from rayem.storage.schemas import Checksums, checked, read_checked

_FOLDER, _FILE = "second-stage", "second-stage.json"


class _Versioned(TypedDict):
    version: int


class _Stored(TypedDict):
    calibration: list[list[FiniteFloat]]
    trees: str | None
    features: list[str]
    is_small: NotRequired[bool]


def has_stage(model: Location) -> bool:
    return (model / _FILE).exists()


def save_stage(stage: SecondStage, model: Location) -> None:
    trees = stage.trees.text if stage.trees else None
    stored = {"version": VERSION, "calibration": stage.calibration.tolist(), "trees": trees, "features": stage.features}
    stored["is_small"] = isinstance(stage.trees, SmallModel)
    file = model / _FOLDER / _FILE
    file.write(json.dumps(stored).encode())
    (model / _FILE).write(json.dumps({_FILE: file.checksum()}, indent=2).encode())


def load_stage(model: Location) -> SecondStage:
    if not has_stage(model):
        raise DamagedFileError.of(model / _FILE, "the command that trained this model may not have finished")
    checksum = read_checked(model / _FILE, Checksums).get(_FILE)
    file = model / _FOLDER / _FILE
    if not file.exists() or file.checksum() != checksum:
        raise DamagedFileError.of(file, f"it does not have the checksum in {model / _FILE}")
    stored = read_checked(file, _Versioned)
    if stored["version"] > VERSION:
        raise InputError(
            f"{file}: it has version {stored['version']}, and this rayem reads up to {VERSION}. Upgrade rayem."
        )
    stored = checked(upgraded_stage(stored), _Stored, file)
    read = SmallModel.read if stored.get("is_small") else Trees
    trees = read(stored["trees"]) if stored["trees"] else None
    return SecondStage(np.array(stored["calibration"]), trees, tuple(stored["features"]))
