"""`ditto`: a cross-encoder over `COL name VAL value` text, with MixDA, summarisation and domain knowledge."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs
from rayem.matchers.columns import chosen_columns
from rayem.matchers.deep.cross_encoder import SMALL_ENGLISH, CrossEncoder, CrossEncoderSettings
from rayem.matchers.encoders import ModelName
from rayem.matchers.steps import Arrays
from rayem.ragged import Ragged
from rayem.text import Text

if TYPE_CHECKING:
    from torch import nn

    from rayem.matchers.deep.networks.augmentation import MixingNetwork, Record, SerialisedPairs
    from rayem.matchers.deep.networks.transformer import PairEncoder

_KNOWLEDGE = (
    (r"\b(\d{1,3}),(\d{3}),(\d{3})\b", "${1}${2}${3}"),
    (r"\b(\d{1,3}),(\d{3})\b", "${1}${2}"),
    (r"\b(\d+\.\d\d)\d+\b", "${1}"),
    (r"\b(\d+)\.0+\b", "${1}"),
    (r"\b(\d+\.[1-9])0\b", "${1}"),
    (r"(^|\s)((?:19|20)\d\d)\b", "${1}DATE ${2}"),
    (r"([$€£¥]\s?\d)", "MONEY ${1}"),
    (r"(?i)\b(\d+(?:\.\d+)?)\s?(gb|tb|mb|mp|mm|cm|kg|ml|oz|ghz|mhz|inch)\b", "QUANTITY ${1} ${2}"),
    (r"\b((?:[A-Za-z]{1,8}-?){1,2}\d{2}[A-Za-z\d-]+|\d+[A-Za-z]+\d[A-Za-z\d-]{2,}|\d{7,})\b", "ID ${1}"),
)
"""Ditto's domain knowledge, as patterns and their replacements.

They apply in order: numbers lose separators and spare decimals, and then typed spans and identifiers are tagged.
"""


def with_domain_knowledge(text: Text) -> Text:
    for pattern, replacement in _KNOWLEDGE:
        text = text.str.replace_all(pattern, replacement)
    return text


class DittoSettings(CrossEncoderSettings):
    model: ModelName = SMALL_ENGLISH
    max_length: int = Field(256, ge=16)
    pooling: Literal["mean", "first"] = "first"
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-4
    mixda: bool = True
    summarise: bool = True
    domain_knowledge: bool = True


class Ditto(CrossEncoder):
    settings_type = DittoSettings
    settings: DittoSettings
    network: MixingNetwork

    def around(self, pair: PairEncoder) -> MixingNetwork:
        from rayem.matchers.deep.networks.augmentation import MixingNetwork

        return MixingNetwork(pair)

    def create(self, train: Pairs) -> nn.Module:
        """Build the network with the IDF of the training records alone, which is stored with the weights."""
        import torch

        network = super().create(train)
        idf = network.get_buffer("idf")
        records = self._tokenised(train.distinct_records)[0]
        counts = np.bincount(np.concatenate([np.unique(np.concatenate(each)) for each in records]), minlength=len(idf))
        idf.copy_(torch.from_numpy(np.log((len(records) + 1) / (counts + 1))))
        return network

    def _tokenised(self, records: pl.DataFrame) -> tuple[list[Record], list[Record]]:
        """Return two lists by record and attribute: the tokens, and the number of the word that each belongs to."""
        tokens = []
        words = []
        for name in chosen_columns(records.schema, self.settings.columns):
            text = records[name].cast(pl.String).fill_null("").str.head(10_000)
            if self.settings.domain_knowledge:
                text = with_domain_knowledge(text)
            encoded = self.tokenizer(text.to_list(), add_special_tokens=False, split_special_tokens=True, verbose=False)
            tokens.append([np.array(each.ids, np.int32) for each in encoded.encodings])
            words.append([np.array(each.word_ids, np.int32) for each in encoded.encodings])
        return list(map(list, zip(*tokens, strict=True))), list(map(list, zip(*words, strict=True)))

    def _headers(self, attributes: pl.Schema) -> Record:
        """Return the tokens of each attribute's `COL name VAL`."""
        from rayem.matchers.deep.networks.transformer import token_ids

        names = chosen_columns(attributes, self.settings.columns)
        return list(token_ids(self.tokenizer, [f"COL {name} VAL" for name in names], 16))

    def tokens(self, records: pl.DataFrame) -> Arrays:
        """Return the token ids of every value, by the attribute's number. Records are summarised if so set."""
        from rayem.matchers.deep.networks.augmentation import summarised

        tokens, words = self._tokenised(records)
        if self.settings.summarise:
            half = self.template.budget // 2
            headers = self._headers(records.schema)
            idf = self.network.idf.cpu().numpy()
            budget = max(half - sum(map(len, headers)), half // 2)
            tokens = [summarised(*record, idf, budget) for record in zip(tokens, words, strict=True)]
        return {str(number): Ragged.of(values) for number, values in enumerate(zip(*tokens, strict=True))}

    def examples(self, pairs: Pairs) -> SerialisedPairs:
        from rayem.matchers.deep.networks.augmentation import SerialisedPairs

        headers = self._headers(pairs.records.table.schema)
        tokens = pairs.records.prepared(self.steps[0])
        values = [tokens[str(number)] for number in range(len(headers))]
        return SerialisedPairs(self.template, headers, values, pairs.left_rows, pairs.right_rows, self.settings.mixda)
