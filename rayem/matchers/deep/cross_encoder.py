"""Any Hugging Face encoder, fine-tuned to read both records at once."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
from pydantic import Field, PositiveInt

from rayem.matchers.base import Pairs
from rayem.matchers.columns import joined_text
from rayem.matchers.deep.neural_matcher import NeuralMatcher, NeuralSettings
from rayem.matchers.hub import Pretrained, check_text_model
from rayem.matchers.remote_code import loading_options
from rayem.matchers.steps import Arrays, Step

if TYPE_CHECKING:
    from torch import nn

    from rayem.matchers.deep.networks.examples import Examples
    from rayem.matchers.deep.networks.transformer import PairEncoder, TokenPairs


SMALL_ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
_INT8 = "encoder/layers.int8.onnx"
_NEEDS_CODE = "encoder/needs-code"
"""It marks a model that is rebuilt from the pretrained one, since that one's code is not stored."""


class CrossEncoderSettings(NeuralSettings):
    layers: PositiveInt | None = None
    """Keep only this many of the encoder's first layers. By default all are kept."""
    max_length: int = Field(128, ge=16)
    pooling: Literal["mean", "first"] = "mean"
    freeze_embeddings: bool = True
    mark_shared: bool = True
    int8: bool = False
    """Score with the encoder quantised to int8. This applies only on CPUs."""


class CrossEncoder(NeuralMatcher):
    settings_type = CrossEncoderSettings
    settings: CrossEncoderSettings
    _needs_code = False

    @property
    def pretrained(self) -> list[Pretrained]:
        return [Pretrained(self.settings.model, self.settings.revision)]

    def check(self, attributes: pl.Schema) -> list[str]:
        versions = super().check(attributes)
        loading_options(self.pretrained[0])
        check_text_model(self.pretrained[0], self.settings.layers)
        return versions

    def around(self, pair: PairEncoder) -> nn.Module:
        """Build the network that turns the encoder's vectors into logits."""
        from rayem.matchers.deep.networks.transformer import CrossEncoderNetwork

        return CrossEncoderNetwork(pair)

    def create(self, train: Pairs) -> nn.Module:
        return self._from_pretrained()

    def _from_pretrained(self) -> nn.Module:
        from transformers import AutoTokenizer

        from rayem.matchers.deep.networks.text_models import pretrained_encoder

        options = loading_options(self.pretrained[0])
        self._needs_code = options["trust_remote_code"]
        encoder, self.config = pretrained_encoder(self.settings.model, options, self.settings.layers)
        encoder.get_input_embeddings().requires_grad_(not self.settings.freeze_embeddings)
        return self._assemble(encoder, AutoTokenizer.from_pretrained(self.settings.model, **options))

    def restore(self, folder: Path) -> nn.Module:
        from transformers import AutoTokenizer

        from rayem.matchers.deep.networks.text_models import empty_encoder

        if (folder / _NEEDS_CODE).exists():
            return self._from_pretrained()
        encoder, self.config = empty_encoder(folder / "encoder")
        return self._assemble(encoder, AutoTokenizer.from_pretrained(folder / "encoder"))

    def _assemble(self, encoder: Any, tokenizer: Any) -> nn.Module:
        from rayem.matchers.deep.networks.transformer import PairEncoder, PairTemplate

        self.tokenizer = tokenizer
        self.template = PairTemplate(tokenizer, self.settings.max_length)
        self.pair = PairEncoder(encoder, self.template.second_type, self.settings.pooling, self.settings.mark_shared)
        return self.around(self.pair)

    @property
    def steps(self) -> list[Step]:
        return [Step("token ids", self.tokens)]

    def tokens(self, records: pl.DataFrame) -> Arrays:
        from rayem.matchers.deep.networks.transformer import token_ids

        texts = joined_text(records, self.settings.columns, self.settings.max_length).to_list()
        return {"ids": token_ids(self.tokenizer, texts, self.template.budget)}

    def examples(self, pairs: Pairs) -> Examples:
        return self.token_pairs(pairs)

    def token_pairs(self, pairs: Pairs) -> TokenPairs:
        from rayem.matchers.deep.networks.transformer import TokenPairs

        return TokenPairs(
            self.template, pairs.records.prepared(self.steps[0])["ids"], pairs.left_rows, pairs.right_rows
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self._needs_code:
            (folder / "encoder").mkdir()
            (folder / _NEEDS_CODE).touch()
        else:
            self.config.save_pretrained(folder / "encoder")
            self.tokenizer.save_pretrained(folder / "encoder")
        if self.settings.int8:
            from rayem.matchers.deep.networks.quantised import export_int8

            export_int8(self.pair.encoder, self.pair.typed, folder / _INT8)

    def load(self, folder: Path, device: str) -> None:
        from rayem.matchers.deep.networks.quantised import Int8Encoder

        super().load(folder, device)
        if self.settings.int8 and device == "cpu":
            self.pair.encoder = Int8Encoder(self.pair.encoder.get_input_embeddings(), folder / _INT8)
