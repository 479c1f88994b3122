"""`embedding`: the cosine of two records' sentence embeddings, from a frozen model or one fine-tuned by entity."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import expit

from rayem.matchers.base import Needs, Pairs
from rayem.matchers.context import Context
from rayem.matchers.deep.neural_matcher import NeuralMatcher, NeuralSettings
from rayem.matchers.deep.picture_metric import evidence_line, log_odds
from rayem.matchers.encoders import Content, TextEncoder, cosines
from rayem.matchers.hub import Pretrained, is_static
from rayem.settings import Settings
from rayem.storage import Location

if TYPE_CHECKING:
    from torch import nn

    from rayem.matchers.deep.networks.sentences import Matches, SentenceEncoder, TextPairs

_LINE = "line.json"
_STATIC_RATE = 0.1
"""The learning rate of a static model. At a transformer's, its token vectors hardly move."""
_CALIBRATED_ON = 1000
"""The validation pairs whose cosines place the line from a cosine to a probability."""


class EmbeddingSettings(NeuralSettings):
    max_length: int = Field(128, ge=8)
    prefix: str | None = None
    """What goes before each text. By default it is what the model expects, such as `query: ` for E5."""
    fine_tune: bool = False
    freeze_embeddings: bool = True
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 1e-4


class Embedding(NeuralMatcher):
    settings_type = EmbeddingSettings
    settings: EmbeddingSettings
    version = 2
    validates_on_unseen = True
    may_stay_untrained = True
    pairs_per_task = 100_000
    tuned: SentenceEncoder | None = None

    @property
    def text_encoder(self) -> TextEncoder:
        own = self.settings
        return TextEncoder(own.model, own.revision, not own.fine_tune, own.columns, own.max_length, own.prefix)

    def pinned_settings(self) -> Settings:
        encoder = self.text_encoder.checked()
        pins: dict[str, Any] = {"revision": encoder.revision, "prefix": encoder.prefix}
        has_own_rate = "learning_rate" in self.settings.model_fields_set
        if not has_own_rate and is_static(Pretrained(encoder.model, encoder.revision)):
            pins["learning_rate"] = _STATIC_RATE
        return self.settings.model_copy(update=pins)

    @property
    def needs(self) -> Needs:
        """A record's non-matches are the rest of its worker's share of the batch, so one worker is the default."""
        return replace(super().needs, workers=1, gpu_workers=1) if self.settings.fine_tune else Needs()

    def check(self, attributes: pl.Schema) -> list[str]:
        self.text_encoder.checked()
        return super().check(attributes)

    def create(self, train: Pairs) -> nn.Module:
        from rayem.matchers.deep.networks.sentences import BiEncoderNetwork

        self.tuned = encoder = self.text_encoder.load()
        if self.settings.freeze_embeddings:
            encoder.freeze_embeddings()
        return BiEncoderNetwork(encoder)

    def examples(self, pairs: Pairs) -> TextPairs:
        from rayem.matchers.deep.networks.sentences import TextPairs

        assert self.tuned is not None
        return TextPairs(self.tuned, pairs.records.derive(self.text_encoder.texts), pairs.left_rows, pairs.right_rows)

    def training_examples(self, train: Pairs) -> tuple[Matches, np.ndarray]:
        from rayem.matchers.deep.networks.sentences import Matches

        entities = train.entities
        matches = self.examples(train[train.labels == 1])
        apart = train[train.labels == 0]
        rows = np.stack([apart.left_rows, apart.right_rows])
        known = pl.DataFrame({"entity": entities[rows.ravel()], "other": rows[::-1].ravel()}).group_by("entity").all()
        others = {entity: np.array(listed) for entity, listed in known.iter_rows()}
        examples = Matches(matches.encoder, matches.texts, matches.left, matches.right, entities, others)
        return examples, np.ones(len(matches.left))

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        sample = valid[:_CALIBRATED_ON]
        if self.settings.fine_tune:
            super().fit(train, valid, context)
            rows, sides = sample.distinct_rows
            similarity = cosines(self.embed(sample.records.table[rows]), *sides)
        else:
            similarity = self._cosines(sample)
        slope, intercept = evidence_line(similarity, sample.labels)
        self.line = slope, intercept + log_odds(sample.labels)

    def embed(self, content: Content) -> np.ndarray:
        return self.text_encoder.embed(self.tuned, content) if self.tuned else super().embed(content)

    def _cosines(self, pairs: Pairs) -> np.ndarray:
        return cosines(self.vectors(pairs.records), pairs.left_rows, pairs.right_rows).astype(np.float64)

    def score(self, pairs: Pairs) -> np.ndarray:
        return expit(self.line[0] * self._cosines(pairs) + self.line[1])

    def save(self, folder: Path) -> None:
        (folder / _LINE).write_text(json.dumps(self.line))
        if self.tuned:
            self.text_encoder.save(self.tuned, folder)

    def load(self, folder: Path, device: str) -> None:
        self.line = json.loads((folder / _LINE).read_text())
        if self.settings.fine_tune:
            self.tuned = self.text_encoder.tuned_in(Location.of(folder)).load().to(device)
