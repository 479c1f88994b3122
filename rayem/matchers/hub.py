"""Pretrained models, from the Hugging Face hub or a local folder. This module imports no torch."""

import json
import re
import socket
from pathlib import Path
from typing import Any, NamedTuple

from rayem.errors import InputError, cause
from rayem.storage import Location, fingerprint

_IN_A_JOBS_COPY = re.compile(r".*/working_dir_files/[^/]+/(.+)")
_DEPTH_NAMES = ("num_hidden_layers", "n_layers", "n_layer", "num_layers", "encoder_layers")


class Pretrained(NamedTuple):
    model: str
    """A name on the hub, or a folder."""
    revision: str | None = None


def config_file(model: str, revision: str | None = None) -> Path:
    """The model's config.json on this machine. Raise `InputError` if this machine cannot reach the model."""
    if Path(model).is_dir():
        return Path(model) / "config.json"
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json", revision=revision))
    except Exception as error:
        raise InputError(
            f"The model {model!r} is neither a folder nor on the Hugging Face hub, as seen from {socket.gethostname()} "
            f"({cause(error)}). Check the name and the connection. A private or gated model needs HF_TOKEN on every "
            "node."
        ) from None


def model_revision(model: str, revision: str | None = None) -> str:
    """The commit that the name means today, or a checksum of the folder."""
    if Path(model).is_dir():
        return fingerprint([(each.name, each.checksum()) for each in Location.of(model).children()])
    return config_file(model, revision).parent.name


def check_text_model(pretrained: Pretrained, layers: int | None) -> None:
    """Refuse a model that reads no text, or that has fewer layers than are to be kept."""
    file = config_file(*pretrained)
    if not file.exists():
        raise InputError(f"{pretrained.model}: no config.json here. Give a folder that `save_pretrained` wrote.")
    config: dict[str, Any] = json.loads(file.read_bytes())
    if "vocab_size" not in config:
        raise InputError(f"{pretrained.model} is not a model of text alone. Name a text model, such as a BERT.")
    depth = next((config[name] for name in _DEPTH_NAMES if name in config), None)
    if layers and layers > (depth or 0):
        has = f"has only {depth}" if depth else "does not say how many it has"
        raise InputError(f"The setting `layers` is {layers}, but {pretrained.model} {has}. Lower it, or leave it out.")


def absolute_if_local(model: str) -> str:
    """Workers run in other folders than the user does.

    A path into an earlier job's copy of `--working-dir`, as a stored model may hold, is sought in this job's.
    """
    shipped = _IN_A_JOBS_COPY.fullmatch(model)
    places = [Path(model).expanduser(), *([Path(shipped[1])] if shipped else [])]
    return next((str(place.resolve()) for place in places if place.exists()), model)


def without_job_folder(settings: Any) -> Any:
    """The settings with each path into a job's copy of `--working-dir` made relative to that copy.

    The copy has another name on each cluster, while a matcher's `check` gives a checksum of what it reads there.
    """
    if isinstance(settings, dict):
        return {name: without_job_folder(value) for name, value in settings.items()}
    return _IN_A_JOBS_COPY.sub(r"\1", settings) if isinstance(settings, str) else settings
