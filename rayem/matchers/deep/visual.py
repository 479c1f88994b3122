"""`visual` and `multimodal`: matchers that read pictures."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs
from rayem.matchers.context import Context
from rayem.matchers.deep.cross_encoder import CrossEncoder, CrossEncoderSettings
from rayem.matchers.deep.neural_matcher import NeuralMatcher, TrainingSettings
from rayem.matchers.deep.picture_metric import best_metric, evidence_line, log_odds, pictured
from rayem.matchers.encoders import Content, Encoder, PictureModel, PinnedPictureSettings

if TYPE_CHECKING:
    from torch import nn

    from rayem.matchers.deep.networks.comparing import PicturePairs
    from rayem.matchers.deep.networks.transformer import PairEncoder
    from rayem.matchers.deep.networks.vision import PictureEncoder

_SHAPE = "pictures.json"
_CALIBRATED_ON = 128
"""Training pairs that an encoder embeds, before it is fine-tuned, to place the cosine's line."""


class PictureSettings(PinnedPictureSettings):
    picture_model: PictureModel = "facebook/dinov2-small"
    fine_tune: bool = False


class VisualSettings(PictureSettings, TrainingSettings):
    learning_rate: PositiveFloat = 5e-5
    score_batch_size: PositiveInt = 1024


class MultimodalSettings(PictureSettings, CrossEncoderSettings):
    withheld: float = Field(0.2, ge=0, lt=1)


class Visual(NeuralMatcher):
    settings_type: ClassVar[Any] = VisualSettings
    reads_attributes = False
    validates_on_unseen = True
    may_stay_untrained = True
    pairs_per_task = 100_000
    network: Any
    tuned: PictureEncoder | None = None

    @property
    def picture_encoder(self) -> Encoder:
        return Encoder(self.settings.picture_model, self.settings.picture_revision, not self.settings.fine_tune)

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        self._valid = valid
        self.embeds_on = context.device
        super().fit(train, valid, context)
        del self._valid
        self.network.compare.encoder = None

    def create(self, train: Pairs) -> nn.Module:
        import torch

        records = train.records
        valid = self._valid
        self.prior = log_odds(train.labels)
        if self.settings.fine_tune:
            self.tuned = self.picture_encoder.load().to(self.embeds_on)
            train = train[:_CALIBRATED_ON]
            valid = valid[:0]
            rows = train.distinct_rows[0]
            embedded = self.tuned.embed(records.pictures[rows].decoded, len(rows))
            vectors = np.full((len(records.pictures), embedded.shape[1]), np.nan, np.float32)
            vectors[rows] = embedded
        else:
            vectors = self.vectors(records)
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        self.width = vectors.shape[1]
        network = self.untrained(train)
        train = pictured(train, units)
        metric = best_metric(units, train, pictured(valid, units))
        slope, intercept = evidence_line(metric.cosines(units, train), train.labels)
        start = {
            "centre": metric.centre,
            "projection": metric.projection,
            "line.weight": [[slope]],
            "line.bias": [intercept],
        }
        network.compare.load_state_dict({name: torch.tensor(value) for name, value in start.items()}, strict=False)
        return network

    def untrained(self, train: Pairs) -> Any:
        from rayem.matchers.deep.networks.comparing import VisualNetwork

        return VisualNetwork(self.width, self.tuned, self.prior)

    def restore(self, folder: Path) -> nn.Module:
        from rayem.matchers.deep.networks.comparing import VisualNetwork

        return VisualNetwork(self.width, None, self.prior)

    def embed(self, content: Content) -> np.ndarray:
        return self.picture_encoder.embed(self.tuned, content) if self.tuned else super().embed(content)

    def examples(self, pairs: Pairs) -> PicturePairs:
        """Pixels while the encoder is being trained, and afterwards its vectors."""
        from rayem.matchers.deep.networks.comparing import PicturePairs

        encoder = self.network.compare.encoder
        records = pairs.records
        source = (records.pictures.decoded, encoder) if encoder else self.vectors(records)
        return PicturePairs(source, pairs.left_rows, pairs.right_rows)

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _SHAPE).write_text(json.dumps({"width": self.width, "prior": self.prior}))
        if self.tuned:
            self.tuned.save(folder / Encoder.fine_tuned)

    def load(self, folder: Path, device: str) -> None:
        shape = json.loads((folder / _SHAPE).read_text())
        self.width = shape["width"]
        self.prior = shape["prior"]
        super().load(folder, device)
        if self.settings.fine_tune:
            self.tuned = Encoder(str(folder / Encoder.fine_tuned)).load().to(self.device)


class Multimodal(Visual, CrossEncoder):
    settings_type = MultimodalSettings
    settings: MultimodalSettings
    reads_attributes = True
    pairs_per_task = CrossEncoder.pairs_per_task

    def around(self, pair: PairEncoder) -> nn.Module:
        from rayem.matchers.deep.networks.comparing import GatedNetwork

        return GatedNetwork(self.width, self.tuned, self.prior, pair)

    def untrained(self, train: Pairs) -> Any:
        return CrossEncoder.create(self, train)

    def restore(self, folder: Path) -> nn.Module:
        return CrossEncoder.restore(self, folder)

    def examples(self, pairs: Pairs) -> PicturePairs:
        return replace(super().examples(pairs), text=self.token_pairs(pairs), hidden=self.settings.withheld)
