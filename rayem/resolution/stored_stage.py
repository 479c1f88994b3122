"""A second stage in its model's folder. It is fitted after the matcher, so it has a list of files of its own."""

import json
import tempfile
from pathlib import Path

from rayem.errors import DamagedFileError
from rayem.resolution.second_stage import SecondStage
from rayem.storage import Location

_FOLDER, _CHECKSUMS = "second-stage", "second-stage.json"


def has_stage(model: Location) -> bool:
    return (model / _CHECKSUMS).exists()


def save_stage(stage: SecondStage, model: Location) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        stage.save(Path(scratch))
        Location.of(scratch).copy_folder_to(model / _FOLDER)
        checksums = {file.name: file.checksum() for file in Location.of(scratch).children()}
    (model / _CHECKSUMS).write(json.dumps(checksums, indent=2).encode())


def load_stage(model: Location) -> SecondStage:
    if not has_stage(model):
        raise DamagedFileError.of(model / _CHECKSUMS, "the command that trained this model may not have finished")
    for name, checksum in (model / _CHECKSUMS).read_json().items():
        if not (file := model / _FOLDER / name).exists() or file.checksum() != checksum:
            raise DamagedFileError.of(file, "it is not as training wrote it")
    with (model / _FOLDER).on_disk() as folder:
        return SecondStage.load(folder)
