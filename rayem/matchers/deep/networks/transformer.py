"""A Hugging Face encoder that reads both records of a pair at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from rayem.matchers.deep.networks.examples import Examples, Inputs, padded
from rayem.matchers.deep.networks.layers import logit_head
from rayem.matchers.deep.networks.text_models import reads_left_to_right
from rayem.ragged import Ragged


class PairTemplate:
    """Joins two records' tokens the way that the tokenizer would join two texts, learned from one example."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        probe = tokenizer("a", "b", return_token_type_ids=True)
        owners = probe.sequence_ids()
        ids = np.array(probe["input_ids"])
        types = np.array(probe["token_type_ids"])
        first, second = ([index for index, owner in enumerate(owners) if owner == side] for side in (0, 1))
        self.before = ids[: first[0]]
        self.between = ids[first[-1] + 1 : second[0]]
        self.after = ids[second[-1] + 1 :]
        self.second_type = int(types[second[0]])
        self.padding = tokenizer.pad_token_id or 0
        specials = len(self.before) + len(self.between) + len(self.after)
        self.budget = min(max_length, tokenizer.model_max_length) - specials

    def inputs(self, lefts: Sequence[np.ndarray], rights: Sequence[np.ndarray]) -> Inputs:
        """Join each pair's tokens, padded to the batch's longest pair.

        If they are too many, the longer record is cut.
        """
        rows = []
        starts = []
        for left, right in zip(lefts, rights, strict=True):
            left = left[: max(self.budget // 2, self.budget - len(right))]
            rows.append(np.concatenate([self.before, left, self.between, right[: self.budget - len(left)], self.after]))
            starts.append(len(self.before) + len(left) + len(self.between))
        ids = padded(rows, self.padding)
        places = torch.arange(ids.shape[1])
        mask = places < torch.tensor([len(row) for row in rows])[:, None]
        return {"ids": ids, "mask": mask, "types": (mask & (places >= torch.tensor(starts)[:, None])).long()}


def token_ids(tokenizer: Any, texts: list[str], limit: int) -> Ragged:
    """Return each text's token ids, without special tokens. A special token that a record spells out stays text."""
    encoded = tokenizer(texts, add_special_tokens=False, split_special_tokens=True, truncation=True, max_length=limit)
    return Ragged.of(encoded["input_ids"])


@dataclass(frozen=True)
class TokenPairs(Examples):
    """The `Examples` of a cross-encoder. `tokens` holds each record's ids, and `left` and `right` index it."""

    template: PairTemplate
    tokens: Ragged
    left: np.ndarray
    right: np.ndarray

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.tokens.sizes(self.left) + self.tokens.sizes(self.right)

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        return self.template.inputs(*([self.tokens[row] for row in side[chosen]] for side in (self.left, self.right)))


class PairEncoder(nn.Module):
    """Encodes each pair as one vector: the mean over its tokens' states, or its first token's state.

    A decoder's first token has seen no other, so its last takes that place. With `mark_shared`, a learned vector is
    added to each token that the other record holds too. A small encoder otherwise spends many epochs on finding out
    that equal tokens matter.
    """

    def __init__(self, encoder: Any, second_type: int, pooling: str, mark_shared: bool = False) -> None:
        super().__init__()
        self.encoder = encoder
        self.second_type = second_type
        self.pooling = pooling
        self.left_to_right = reads_left_to_right(encoder)
        self.width: int = encoder.config.hidden_size
        self.typed = getattr(encoder.config, "type_vocab_size", 0) > 1
        table = encoder.get_input_embeddings().weight.detach()
        self.mark = nn.Parameter(torch.randn(table.shape[1]) * table[:5000].std()) if mark_shared else None

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        """`types` is each token's side: 0 for the left record and for padding."""
        inputs = {"token_type_ids": types * self.second_type} if self.typed else {}
        if self.mark is None:
            inputs["input_ids"] = ids
        else:
            across = (types[:, :, None] != types[:, None, :]) & mask[:, None, :]
            shared = ((ids[:, :, None] == ids[:, None, :]) & across).any(-1, keepdim=True)
            inputs["inputs_embeds"] = self.encoder.get_input_embeddings()(ids) + shared * self.mark
        states = self.encoder(attention_mask=mask, **inputs).last_hidden_state
        # A tokenizer without special tokens gives two empty records no token at all.
        lengths = mask.sum(1).clamp(min=1)
        if self.pooling == "mean":
            return (states * mask[..., None]).sum(1) / lengths[:, None]
        return states[torch.arange(len(ids), device=ids.device), lengths - 1] if self.left_to_right else states[:, 0]


class CrossEncoderNetwork(nn.Module):
    def __init__(self, pair: PairEncoder) -> None:
        super().__init__()
        self.pair = pair
        self.head = logit_head(pair.width)

    def forward(self, **tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.pair(**tokens))
