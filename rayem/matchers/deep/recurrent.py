"""`deepmatcher`, `hiermatcher` and `mcan`, which compare records attribute by attribute over frozen word vectors."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs
from rayem.matchers.columns import chosen_columns
from rayem.matchers.deep import word_vectors
from rayem.matchers.deep.neural_matcher import NeuralMatcher, NeuralSettings
from rayem.matchers.encoders import ModelName
from rayem.matchers.hub import Pretrained, check_text_model
from rayem.matchers.remote_code import refuse_code
from rayem.matchers.steps import Arrays, Step
from rayem.storage import Location

if TYPE_CHECKING:
    import torch

    from rayem.matchers.deep.networks.examples import Examples


class RecurrentSettings(NeuralSettings):
    fasttext: ModelName | None = None
    max_words: PositiveInt = 200_000
    max_length: PositiveInt = 64
    """The most tokens that are read of each attribute."""
    width: int = Field(128, ge=2, multiple_of=2)
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-3


class RecurrentMatcher(NeuralMatcher):
    settings_type = RecurrentSettings
    settings: RecurrentSettings
    pairs_per_task = 10_000
    architecture: ClassVar[str]
    """The name of the network's class in `rayem.matchers.deep.networks.recurrent`."""

    @property
    def pretrained(self) -> list[Pretrained]:
        return [] if self.settings.fasttext else [Pretrained(self.settings.model, self.settings.revision)]

    def check(self, attributes: pl.Schema) -> list[str]:
        versions = super().check(attributes)
        if self.settings.fasttext is None:
            refuse_code(self.pretrained[0], "token vectors")
            check_text_model(self.pretrained[0], None)
            return versions
        word_vectors.fasttext_width(Path(self.settings.fasttext))
        return [Location.of(self.settings.fasttext).checksum()]

    def create(self, train: Pairs) -> torch.nn.Module:
        import torch

        if self.settings.fasttext:
            self.tokenizer, table = word_vectors.from_fasttext(Path(self.settings.fasttext), self.settings.max_words)
        else:
            self.tokenizer, table = word_vectors.from_transformer(self.settings.model, self.settings.revision)
        self.columns = chosen_columns(train.records.table.schema, self.settings.columns)
        self.shape = table.shape
        return self._assemble(torch.from_numpy(word_vectors.standardised(table)))

    def restore(self, folder: Path) -> torch.nn.Module:
        import torch
        from transformers import PreTrainedTokenizerFast

        self.tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
        self.columns, self.shape = json.loads((folder / "inputs.json").read_text())
        return self._assemble(torch.empty(self.shape, dtype=torch.float16))

    def _assemble(self, table: torch.Tensor) -> torch.nn.Module:
        from rayem.matchers.deep.networks import recurrent

        model = getattr(recurrent, self.architecture)(table.shape[1], self.settings.width, len(self.columns))
        return recurrent.Recurrent(table, model)

    @property
    def steps(self) -> list[Step]:
        return [Step("token ids", self.tokens)]

    def tokens(self, records: pl.DataFrame) -> Arrays:
        """Return the token ids of every value, by attribute."""
        from rayem.matchers.deep.networks.transformer import token_ids

        limit = self.settings.max_length
        texts = records.select(pl.col(name).cast(pl.String).fill_null("").str.head(20 * limit) for name in self.columns)
        return {column.name: token_ids(self.tokenizer, column.str.to_lowercase().to_list(), limit) for column in texts}

    def examples(self, pairs: Pairs) -> Examples:
        from rayem.matchers.deep.networks.recurrent import AttributePairs

        tokens = pairs.records.prepared(self.steps[0])
        return AttributePairs([tokens[name] for name in self.columns], pairs.left_rows, pairs.right_rows)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "inputs.json").write_text(json.dumps([self.columns, self.shape]))


class DeepMatcher(RecurrentMatcher):
    architecture = "Hybrid"


class HierMatcher(RecurrentMatcher):
    architecture = "Hierarchical"


class Mcan(RecurrentMatcher):
    architecture = "MultiContext"
