"""A sentence-embedding model as a bi-encoder, and its contrastive training by entity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model
from torch import nn
from torch.nn.functional import normalize

from rayem.matchers.deep.networks.examples import Examples, Inputs
from rayem.matchers.deep.networks.weights import save_weights

_BATCH = 64
_WEIGHTS = "weights.safetensors"
_SCALE = 20
"""The inverse of InfoNCE's temperature."""


class SentenceEncoder(nn.Module):
    """Any model that sentence-transformers loads, with its own pooling. A plain encoder gets mean pooling.

    Training and scoring both give it the model's default prompt, then the prefix, and then the text.
    """

    def __init__(self, model: str, options: dict[str, Any], max_length: int, prefix: str) -> None:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import StaticEmbedding

        super().__init__()
        self.model = SentenceTransformer(model, device="cpu", **options).float()
        first = self.model[0]
        self._is_static = isinstance(first, StaticEmbedding)
        if isinstance(first, StaticEmbedding):
            first.tokenizer.enable_truncation(max_length)
        else:
            self.model.max_seq_length = min(max_length, self.model.max_seq_length or max_length)
        self._prompt = self.model.prompts.get(self.model.default_prompt_name or "", "")
        self._prefix = prefix
        # Some models leave their own prompts out of the mean, and so must be told where one ends.
        if not self._prompt and prefix in self.model.prompts.values():
            self._prompt = prefix
            self._prefix = ""

    def freeze_embeddings(self) -> None:
        """A static model has nothing but its token vectors to train."""
        if not self._is_static:
            first: Any = self.model[0]
            first.auto_model.get_input_embeddings().requires_grad_(False)

    def tokens(self, texts: Sequence[str]) -> Inputs:
        features = self.model.preprocess([self._prefix + text for text in texts], prompt=self._prompt)
        if "prompt_length" in features:
            features["prompt_length"] = torch.tensor([features["prompt_length"]])
        return {name: each for name, each in features.items() if torch.is_tensor(each)}

    def forward(self, tokens: Inputs) -> torch.Tensor:
        return normalize(self.model(tokens)["sentence_embedding"].float())

    def embed(self, texts: list[str]) -> np.ndarray:
        """Return a vector of unit length for each text. A static model gives zeros for a text without tokens."""
        texts = [self._prefix + text for text in texts]
        return self.model.encode(
            texts, prompt=self._prompt, batch_size=_BATCH, normalize_embeddings=True, show_progress_bar=False
        )

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)

    def save_weights(self, folder: Path) -> None:
        folder.mkdir()
        save_weights(self.model, folder / _WEIGHTS)

    def load_weights(self, folder: Path) -> None:
        load_model(self.model, folder / _WEIGHTS)


@dataclass(frozen=True)
class TextPairs(Examples):
    """The `Examples` of a bi-encoder. `texts` holds each record's text, and `left` and `right` index it."""

    encoder: SentenceEncoder
    texts: list[str]
    left: np.ndarray
    right: np.ndarray

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([len(self.texts[row]) for row in self.left])

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        return self._of_rows(np.stack([self.left[chosen], self.right[chosen]]))[1]

    def _of_rows(self, sides: np.ndarray) -> tuple[np.ndarray, Inputs]:
        """Each distinct record is encoded once. `sides` then says which of them make each example."""
        rows, places = np.unique(sides, return_inverse=True)
        return rows, self.encoder.tokens([self.texts[row] for row in rows]) | {"sides": torch.from_numpy(places)}


@dataclass(frozen=True)
class Matches(TextPairs):
    """Training matches. Each comes with a record that is known not to match its entity, drawn anew in each epoch."""

    entities: np.ndarray
    """The entity of each record."""
    others: dict[int, np.ndarray]
    """For an entity, the records that its training non-matches pair it with."""

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        assert augment is not None
        sides = augment.permuted(np.stack([self.left[chosen], self.right[chosen]]), axis=0)
        hard = [augment.choice(self.others.get(self.entities[row], [row])) for row in sides[0]]
        rows, inputs = self._of_rows(np.vstack([sides, hard]))
        return inputs | {"entities": torch.from_numpy(self.entities[rows])}


class BiEncoderNetwork(nn.Module):
    def __init__(self, encoder: SentenceEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(
        self, sides: torch.Tensor, entities: torch.Tensor | None = None, **tokens: torch.Tensor
    ) -> torch.Tensor:
        """Return a logit for each pair. With `entities`, its log loss is InfoNCE (van den Oord et al., 2018).

        That logit is s₊ − log Σ exp(s₋), where s₊ is the pair's scaled cosine, and s₋ are those of its first record
        with each record of another entity in the batch.
        """
        vectors = self.encoder(tokens)
        with torch.autocast(vectors.device.type, enabled=False):
            similarity = _SCALE * vectors[sides[0]] @ vectors.T
        own = similarity.gather(1, sides[1, :, None])[:, 0]
        if entities is None:
            return own - _SCALE / 2
        return own - similarity.masked_fill(entities[sides[0], None] == entities, -1e4).logsumexp(1)
