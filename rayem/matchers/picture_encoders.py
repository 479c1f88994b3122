"""Which encoder turns a matcher's pictures into vectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import polars as pl
from pydantic import AfterValidator

from rayem.datasets.pictures import Pictures
from rayem.errors import InputError
from rayem.matchers.hub import absolute_if_local, config_file, model_revision
from rayem.settings import Settings
from rayem.storage import Location

if TYPE_CHECKING:
    from rayem.matchers.deep.networks.vision import PictureEncoder

FINE_TUNED = "picture-encoder"
"""The folder, among a model's files, of an encoder that training changed."""


def _full_name(model: str) -> str:
    model = absolute_if_local(model)
    return model if "/" in model else f"timm/{model}"


PictureModel = Annotated[str, AfterValidator(_full_name)]


class PinnedPictureSettings(Settings):
    """A stored model does not hold a frozen encoder, so a sweep records here the very one that it was trained on."""

    picture_revision: str | None = None


@dataclass(frozen=True)
class Encoder:
    model: str
    """A name on the hub, or a folder."""
    revision: str | None = None
    frozen: bool = True

    def pinned(self) -> Encoder:
        """This encoder at the commit that the name means today. A folder must still have its pinned checksum."""
        revision = model_revision(self.model, self.revision)
        if Path(self.model).is_dir() and self.revision not in (None, revision):
            raise InputError(f"{self.model}: this picture encoder has changed since training. Restore it, or retrain.")
        return Encoder(self.model, revision, self.frozen)

    def load(self) -> PictureEncoder:
        from rayem.matchers.deep.networks.vision import PictureEncoder

        if "://" not in self.model:
            config_file(self.model, self.revision)
            return PictureEncoder(self.model, self.revision)
        with Location(self.model).on_disk() as folder:
            return PictureEncoder(folder)


@dataclass(frozen=True, eq=False)
class Embedder:
    """Loads its encoder on first use, so that it can be sent to an actor."""

    encoder: Encoder
    device: str = "cpu"

    @cached_property
    def network(self) -> PictureEncoder:
        return self.encoder.load().to(self.device)

    def __call__(self, pictures: Pictures) -> np.ndarray:
        return self.network.embed(pictures.decoded, len(pictures))


def as_matrix(vectors: pl.DataFrame) -> np.ndarray:
    """Stored vectors as a matrix. A null row becomes NaN."""
    return vectors["vector"].to_numpy().astype(np.float32)


def cosines(vectors: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The cosine of each pair's two vectors, or NaN where a side has no picture."""
    a, b = vectors[left], vectors[right]
    return np.einsum("ij,ij->i", a, b) / np.sqrt(np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b) + 1e-24)
