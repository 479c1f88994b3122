"""Pretrained models, from the Hugging Face hub or a local folder."""

from pathlib import Path

from rayem.errors import InputError, cause
from rayem.storage import Location, fingerprint


def model_revision(model: str, revision: str | None = None) -> str:
    """The commit that the name means today, or a checksum of the folder. It imports no torch."""
    if Path(model).is_dir():
        return fingerprint([(each.name, each.checksum()) for each in Location.of(model).children()])
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
    except Exception as error:
        raise InputError(
            f"The model {model!r} is neither a folder nor on the Hugging Face hub ({cause(error)}). Check the name "
            "and the connection."
        ) from None


def absolute_if_local(model: str) -> str:
    """Workers run in other folders than the user does."""
    return str(Path(model).expanduser().resolve()) if Path(model).expanduser().exists() else model
