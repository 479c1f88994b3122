"""Which encoder turns a matcher's pictures, or its records' text, into vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import AfterValidator

from rayem.datasets.pictures import Pictures
from rayem.errors import InputError
from rayem.matchers.columns import joined_text
from rayem.matchers.hub import Pretrained, absolute_if_local, config_file, model_revision
from rayem.matchers.remote_code import loading_options, refuse_code
from rayem.matchers.sentence_models import Tuning, base_of, check_sentence_model, expected_prefix
from rayem.settings import Settings
from rayem.storage import Location

Content = Pictures | pl.DataFrame
"""What an encoder is given: the pictures of some records, or their attributes."""


def _full_name(model: str) -> str:
    model = absolute_if_local(model)
    return model if "/" in model else f"timm/{model}"


PictureModel = Annotated[str, AfterValidator(_full_name)]
ModelName = Annotated[str, AfterValidator(absolute_if_local)]


class PinnedPictureSettings(Settings):
    """A stored model does not hold a frozen encoder, so a sweep records here the very one that it was trained on."""

    picture_revision: str | None = None


@dataclass(frozen=True)
class Encoder:
    """An encoder of pictures."""

    model: str
    """A name on the hub, or a folder."""
    revision: str | None = None
    frozen: bool = True
    fine_tuned: ClassVar[str] = "picture-encoder"
    """The folder, among a model's files, of an encoder that training changed."""

    @property
    def options(self) -> tuple:
        """What else than the model decides the vector of a given picture or text."""
        return ()

    def pinned(self) -> Self:
        """This encoder at the commit that the name means today. A folder must still have its pinned checksum."""
        revision = model_revision(self.model, self.revision)
        if Path(self.model).is_dir() and self.revision not in (None, revision):
            raise InputError(f"{self.model}: this encoder has changed since training. Restore it, or retrain.")
        return replace(self, revision=revision)

    def checked(self) -> Self:
        """Refuse a model that cannot serve, and pin it as it is to be trained with."""
        pinned = self.pinned()
        refuse_code(Pretrained(self.model, pinned.revision), "pictures")
        return pinned

    @property
    def as_settings(self) -> dict[str, Any]:
        """The settings, where a matcher has them, in which a sweep records what `checked` pinned."""
        return {"picture_revision": self.revision}

    def tuned_in(self, files: Location) -> Self:
        """This encoder as training left it among a model's files."""
        return replace(self, model=str(files / self.fine_tuned), revision=None)

    def load(self) -> Any:
        if "://" not in self.model:
            config_file(self.model, self.revision)
            return self._network(self.model, self.revision)
        with Location(self.model).on_disk() as folder:
            return self._network(str(folder), None)

    def _network(self, model: str, revision: str | None) -> Any:
        from rayem.matchers.deep.networks.vision import PictureEncoder

        return PictureEncoder(model, revision)

    def embed(self, network: Any, content: Any) -> np.ndarray:
        return network.embed(content.decoded, len(content))


@dataclass(frozen=True)
class TextEncoder(Encoder):
    """A sentence-embedding model, which reads a record's columns as one text."""

    columns: tuple[str, ...] | None = None
    max_length: int = 128
    prefix: str | None = None
    """None lets `checked` choose. It otherwise means no prefix, as in a model that was stored without one."""
    fine_tuned = "text-encoder"

    @property
    def options(self) -> tuple:
        return ("text", self.max_length, *filter(None, [self.prefix]))

    def checked(self) -> Self:
        pinned = self.pinned()
        pretrained = Pretrained(self.model, pinned.revision)
        check_sentence_model(pretrained)
        return replace(pinned, prefix=expected_prefix(pretrained)) if self.prefix is None else pinned

    @property
    def as_settings(self) -> dict[str, Any]:
        return {"text_revision": self.revision, "text_prefix": self.prefix}

    def texts(self, records: pl.DataFrame) -> list[str]:
        return joined_text(records, self.columns, self.max_length).to_list()

    def _network(self, model: str, revision: str | None) -> Any:
        from rayem.matchers.deep.networks.sentences import SentenceEncoder

        base = base_of(Pretrained(model, revision))
        network = SentenceEncoder(base.model, loading_options(base), self.max_length, self.prefix or "")
        if base.model != model:
            network.load_weights(Path(model))
        return network

    def save(self, network: Any, files: Path) -> None:
        """Store the fine-tuned network among a model's files. Code that it needs stays where it was allowed."""
        folder = files / self.fine_tuned
        base = base_of(Pretrained(self.model, self.revision))
        needs_code = loading_options(base)["trust_remote_code"]
        if needs_code:
            network.save_weights(folder)
        else:
            network.save(folder)
        Tuning(self.prefix or "", base if needs_code else None).write(folder)

    def embed(self, network: Any, content: Any) -> np.ndarray:
        return network.embed(self.texts(content))


@dataclass(frozen=True, eq=False)
class Embedder:
    """Loads its encoder on first use, so that it can be sent to an actor."""

    encoder: Encoder
    device: str = "cpu"

    @cached_property
    def network(self) -> Any:
        return self.encoder.load().to(self.device)

    def __call__(self, content: Content) -> np.ndarray:
        return self.encoder.embed(self.network, content)


def as_matrix(vectors: pl.DataFrame) -> np.ndarray:
    """Stored vectors as a matrix. A null row becomes NaN."""
    return vectors["vector"].to_numpy().astype(np.float32)


def cosines(vectors: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The cosine of each pair's two vectors, or NaN where a side has no picture."""
    a, b = vectors[left], vectors[right]
    return np.einsum("ij,ij->i", a, b) / np.sqrt(np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b) + 1e-24)
