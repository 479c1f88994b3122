"""Layers that several networks share. None lets padding reach a result."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Highway(nn.Module):
    """A highway network: a projection, then layers that each mix their output with their input through a gate."""

    def __init__(self, inputs: int, width: int, layers: int = 2, dropout: float = 0.0) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(layers))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        values = self.project(self.dropout(values))
        for layer in self.layers:
            changed, gate = layer(values).chunk(2, dim=-1)
            values = gated(gate - 1, changed.relu(), values)
        return values


class BiGru(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width // 2, batch_first=True, bidirectional=True)

    def forward(self, vectors: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a state for each token, and a summary for each text. Both are zero for an empty text."""
        lengths = mask.sum(1)
        packed = pack_padded_sequence(vectors, lengths.clamp(min=1).cpu(), batch_first=True, enforce_sorted=False)
        states, last = self.gru(packed)
        states = pad_packed_sequence(states, batch_first=True, total_length=vectors.shape[1])[0]
        return states * mask[..., None], torch.cat([*last], dim=-1) * (lengths > 0)[:, None]


def gated(gate: torch.Tensor, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Return σ(gate) · first + (1 − σ(gate)) · second, where σ is the sigmoid."""
    share = gate.sigmoid()
    return share * first + (1 - share) * second


def attention(scores: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return a masked softmax over the last axis. The weights are all zero where there is nothing to attend to."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


def pooled(values: torch.Tensor, scores: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Average the values with the attention weights that `scores` and `mask` give."""
    return (attention(scores, mask)[..., None] * values).sum(-2)


def other_side(values: torch.Tensor) -> torch.Tensor:
    """A batch holds every left record and then every right one. This lines each up with its partner."""
    return values.roll(len(values) // 2, dims=0)


def classifier(inputs: int, width: int) -> nn.Module:
    """Make a highway network that ends in one logit for each pair."""
    return nn.Sequential(Highway(inputs, width, dropout=0.1), nn.Linear(width, 1), nn.Flatten(0))


def contrasted(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Join two vectors and their absolute difference."""
    return torch.cat([first, second, (first - second).abs()], dim=-1)


def scorer(inputs: int, width: int) -> nn.Module:
    """Make a perceptron that gives each token a score for attention."""
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, 1), nn.Flatten(-2))


def logit_head(width: int) -> nn.Module:
    """Make the layer that turns an encoder's vector into a logit."""
    return nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 1), nn.Flatten(0))
