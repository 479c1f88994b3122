"""Pretrained models, from the Hugging Face hub or a local folder. This module imports no torch."""

import json
import os
import re
import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rayem.errors import InputError, cause
from rayem.storage import Location, fingerprint

TRUSTED_MODELS = "RAYEM_TRUSTED_MODELS"
"""It lists, as `NAME@COMMIT` with spaces between, the models whose own code may run."""
_MODULES = "modules.json"
_IN_A_JOBS_COPY = re.compile(r".*/working_dir_files/[^/]+/(.+)")
_DEPTH_NAMES = ("num_hidden_layers", "n_layers", "n_layer", "num_layers", "encoder_layers")


class Pretrained(NamedTuple):
    model: str
    """A name on the hub, or a folder."""
    revision: str | None = None


class _NoSuchFileError(InputError):
    """The model lacks this file, or the hub cannot be reached to fetch it."""


def trusted_revisions() -> list[tuple[str, str]]:
    entries = os.environ.get(TRUSTED_MODELS, "").split()
    for entry in entries:
        if not re.fullmatch(r"[^@]+@[0-9a-f]{40,64}", entry):
            raise InputError(f"{TRUSTED_MODELS}: write {entry!r} as NAME@COMMIT, with the commit's whole hash.")
    return [(name, commit) for name, _, commit in (entry.partition("@") for entry in entries)]


def _file(pretrained: Pretrained, name: str) -> Path:
    """A model whose code is allowed means the allowed commit, unless another is named."""
    model, revision = pretrained
    if Path(model).is_dir():
        return Path(model) / name
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    revision = revision or dict(trusted_revisions()).get(model)
    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:
        kind = _NoSuchFileError if isinstance(error, EntryNotFoundError) else InputError
        raise kind(
            f"The model {model!r} is neither a folder nor on the Hugging Face hub, as seen from {socket.gethostname()} "
            f"({cause(error)}). Check the name and the connection. A private or gated model needs HF_TOKEN on every "
            "node."
        ) from None


def config_file(model: str, revision: str | None = None) -> Path:
    """The model's config.json on this machine, or a static model's list of modules in its place.

    Raise `InputError` if this machine cannot reach the model.
    """
    try:
        return _file(Pretrained(model, revision), "config.json")
    except _NoSuchFileError:
        return _file(Pretrained(model, revision), _MODULES)


def read_json(pretrained: Pretrained, name: str, default: Any) -> Any:
    """One of the model's files, or the default if it has no such file."""
    try:
        return json.loads(_file(pretrained, name).read_bytes())
    except (_NoSuchFileError, FileNotFoundError):
        return default
    except ValueError as error:
        raise InputError(f"{pretrained.model}: its {name} is damaged ({cause(error)}). Restore it.") from None


def sentence_modules(pretrained: Pretrained) -> list[dict[str, Any]]:
    """The layers of a model that sentence-transformers saved, each with its `type` and `path`."""
    modules: list[dict[str, Any]] = read_json(pretrained, _MODULES, [])
    return modules


def is_static(pretrained: Pretrained) -> bool:
    """Whether the model is a table of token vectors, of which it takes the mean."""
    return any(each["type"].endswith(".StaticEmbedding") for each in sentence_modules(pretrained))


def model_revision(model: str, revision: str | None = None) -> str:
    """The commit that the name means today, or a checksum of the folder."""
    if Path(model).is_dir():
        return fingerprint([(each.name, each.checksum()) for each in Location.of(model).children()])
    return config_file(model, revision).parent.name


def check_text_model(pretrained: Pretrained, layers: int | None) -> None:
    """Refuse a model that reads no text, or that has fewer layers than are to be kept."""
    config_file(*pretrained)
    if is_static(pretrained):
        raise InputError(f"{pretrained.model} is a static embedding model. Give it to `embedding`, or as a text_model.")
    config = read_json(pretrained, "config.json", None)
    if config is None:
        raise InputError(f"{pretrained.model}: no config.json here. Give a folder that `save_pretrained` wrote.")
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


def without_folders(settings: Any, models: Collection[str | None]) -> Any:
    """The settings without the paths of those `models` that are folders. A key holds their checksums instead."""
    if isinstance(settings, dict):
        return {name: without_folders(value, models) for name, value in settings.items()}
    # Not every text can be a path, as where it is a long prompt.
    with suppress(OSError, RuntimeError, ValueError):
        if isinstance(settings, str) and (path := absolute_if_local(settings)) in models and Path(path).is_dir():
            return "a folder"
    return settings


def without_job_folder(settings: Any) -> Any:
    """The settings with each path into a job's copy of `--working-dir` made relative to that copy.

    The copy has another name on each cluster, while a matcher's `check` gives a checksum of what it reads there.
    """
    if isinstance(settings, dict):
        return {name: without_job_folder(value) for name, value in settings.items()}
    return _IN_A_JOBS_COPY.sub(r"\1", settings) if isinstance(settings, str) else settings
