"""DeepMatcher's hybrid model, HierMatcher and MCAN, over frozen word vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from rayem.matchers.deep.networks.examples import Examples, Inputs, padded
from rayem.matchers.deep.networks.layers import (
    BiGru,
    Highway,
    attention,
    classifier,
    contrasted,
    gated,
    other_side,
    pooled,
    scorer,
)
from rayem.ragged import Ragged

Embedded = list[tuple[torch.Tensor, torch.Tensor]]
"""For each attribute, the word vectors and the mask of the left records and then the right ones."""


@dataclass(frozen=True)
class AttributePairs(Examples):
    """The `Examples` of the recurrent matchers: pairs whose attributes are tokenised separately."""

    tokens: list[Ragged]
    """The token ids of every value, by attribute and then by record."""
    left: np.ndarray
    right: np.ndarray

    @cached_property
    def lengths(self) -> np.ndarray:
        left, right = (sum(each.sizes(rows) for each in self.tokens) for rows in (self.left, self.right))
        return np.maximum(left, right)

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        rows = np.append(self.left[chosen], self.right[chosen])
        return {
            f"attribute{number}": padded([each[row] for row in rows], -1) for number, each in enumerate(self.tokens)
        }


class Recurrent(nn.Module):
    """Holds the word vectors; `model` compares the records."""

    vectors: torch.Tensor

    def __init__(self, vectors: torch.Tensor, model: nn.Module) -> None:
        super().__init__()
        self.vectors = nn.Parameter(vectors, requires_grad=False)
        self.model = model

    def forward(self, **attributes: torch.Tensor) -> torch.Tensor:
        embedded = [(self.vectors[ids].float() * (ids >= 0)[..., None], ids >= 0) for ids in attributes.values()]
        return self.model(embedded)


class _HybridSummary(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.states = BiGru(inputs, width)
        self.context = BiGru(inputs, width)
        self.keys = Highway(inputs, width)
        self.compare = Highway(3 * width, width)
        self.weigh = scorer(2 * width, width)

    def forward(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.states(vectors, mask)[0]
        keys = self.keys(vectors)
        aligned = attention(keys @ other_side(keys).mT, other_side(mask)[:, None]) @ other_side(states)
        compared = self.compare(contrasted(states, aligned))
        context = other_side(self.context(vectors, mask)[1])[:, None].expand_as(compared)
        return pooled(compared, self.weigh(torch.cat([compared, context], dim=-1)), mask)


class Hybrid(nn.Module):
    """DeepMatcher's hybrid model, which summarises each attribute with a GRU and attention to the other record."""

    def __init__(self, inputs: int, width: int, attributes: int) -> None:
        super().__init__()
        self.summaries = nn.ModuleList(_HybridSummary(inputs, width) for _ in range(attributes))
        self.classify = classifier(3 * width * attributes, width)

    def forward(self, embedded: Embedded) -> torch.Tensor:
        summaries = [summary(*attribute) for summary, attribute in zip(self.summaries, embedded, strict=True)]
        left, right = torch.cat(summaries, dim=-1).chunk(2)
        return self.classify(contrasted(left, right))


class Hierarchical(nn.Module):
    """HierMatcher, which compares each token with the nearest token in any attribute of the other record."""

    def __init__(self, inputs: int, width: int, attributes: int) -> None:
        super().__init__()
        self.states = BiGru(inputs, width)
        self.queries = nn.Parameter(torch.randn(attributes, width) * 0.1)
        self.empty = nn.Parameter(torch.randn(width) * 0.1)
        self.classify = classifier(2 * width * attributes, width)

    def forward(self, embedded: Embedded) -> torch.Tensor:
        masks = [mask for _, mask in embedded]
        states = [self.states(vectors, mask)[0] for vectors, mask in embedded]
        others = other_side(torch.cat(states, dim=1))
        present = other_side(torch.cat(masks, dim=1))
        gaps = []
        for query, state, mask in zip(self.queries, states, masks, strict=True):
            with torch.no_grad():
                best = torch.cdist(state.float(), others.float()).masked_fill(~present[:, None], torch.inf).argmin(-1)
            differences = (state - others.gather(1, best[..., None].expand_as(state))).abs()
            gaps.append(torch.where(mask.any(1, keepdim=True), pooled(differences, state @ query, mask), self.empty))
        return self.classify(torch.cat(torch.cat(gaps, dim=-1).chunk(2), dim=-1))


class _ContextSummary(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.states = BiGru(inputs, width)
        self.raw = nn.Linear(inputs, width)
        self.self_gate = nn.Linear(2 * width, width)
        self.raw_gate = nn.Linear(2 * width, width)
        self.bilinear = nn.Parameter(torch.eye(width))
        self.fuse = Highway(4 * width, width, layers=1)
        self.weigh = scorer(width, width)

    def forward(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.states(vectors, mask)[0]
        raw = self.raw(vectors)
        attended = attention(states @ states.mT, mask[:, None]) @ states
        states = gated(self.self_gate(torch.cat([states, attended], dim=-1)), states, attended)
        others = other_side(states)
        aligned = attention(states @ self.bilinear @ others.mT, other_side(mask)[:, None]) @ others
        fused = self.fuse(torch.cat([states, aligned, states * aligned, (states - aligned).abs()], dim=-1))
        # The gate starts nearly shut to the raw vector, which says nothing about the other record.
        mixed = gated(self.raw_gate(torch.cat([raw, fused], dim=-1)) - 3, raw, fused)
        return pooled(mixed, self.weigh(mixed), mask)


class MultiContext(nn.Module):
    """MCAN, which attends within each value, across the two records, and then over the attributes."""

    def __init__(self, inputs: int, width: int, attributes: int) -> None:
        super().__init__()
        self.summaries = nn.ModuleList(_ContextSummary(inputs, width) for _ in range(attributes))
        self.compare = Highway(3 * width, width, layers=1)
        self.weigh = nn.Linear(width, 1)
        self.classify = classifier(width, width)

    def forward(self, embedded: Embedded) -> torch.Tensor:
        summaries = [summary(*attribute) for summary, attribute in zip(self.summaries, embedded, strict=True)]
        left, right = torch.stack(summaries, dim=1).chunk(2)
        compared = self.compare(contrasted(left, right))
        filled = torch.logical_and(*torch.stack([mask.any(1) for _, mask in embedded], dim=1).chunk(2))
        return self.classify(pooled(compared, self.weigh(compared)[..., 0], filled))
