"""The visual and multimodal networks, which compare two pictures' vectors, alone or gated with the text's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cosine_similarity, normalize

from rayem.matchers.deep.networks.examples import Examples, Inputs
from rayem.matchers.deep.networks.layers import gated
from rayem.matchers.deep.networks.transformer import PairEncoder, TokenPairs
from rayem.matchers.deep.networks.vision import Decoder, PictureEncoder

_HIDDEN = 128


@dataclass(frozen=True)
class PicturePairs(Examples):
    """The `Examples` of pairs with pictures. They come from stored vectors, or as pixels if the encoder is trained."""

    source: np.ndarray | tuple[Decoder, PictureEncoder]
    left: np.ndarray
    right: np.ndarray
    text: TokenPairs | None = None
    hidden: float = 0
    """The share of training pairs whose pictures are withheld, so that the text learns to stand alone."""

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.text.lengths if self.text else np.ones(len(self.left))

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        """Return each distinct picture of the batch once. `sides` says which two make each pair."""
        rows, sides = np.unique([self.left[chosen], self.right[chosen]], return_inverse=True)
        if isinstance(self.source, np.ndarray):
            pictures = torch.from_numpy(self.source[rows]).nan_to_num()
            usable = ~np.isnan(self.source[rows, 0])
        else:
            decode, encoder = self.source
            pictures, usable = encoder.pixels(decode, rows)
        present = usable[sides].all(axis=0)
        if augment is not None and self.hidden:
            present &= augment.random(len(chosen)) >= self.hidden
        visual = {"pictures": pictures, "sides": torch.from_numpy(sides), "present": torch.from_numpy(present)}
        return visual | (self.text.inputs(chosen, augment) if self.text else {})


class Comparer(nn.Module):
    """Compares two pictures. It gives a perceptron's vector, and the cosine's evidence as a log likelihood ratio."""

    centre: torch.Tensor
    projection: torch.Tensor

    def __init__(self, width: int, outputs: int, encoder: PictureEncoder | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("projection", torch.eye(width))
        self.line = nn.Linear(1, 1)
        self.perceptron = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(4 * width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, outputs), nn.Tanh()
        )

    def forward(self, pictures: torch.Tensor, sides: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        vectors = normalize(self.encoder(pictures) if self.encoder and pictures.ndim > 2 else pictures)
        # Half precision would round the cosines of near-duplicates together.
        with torch.autocast(vectors.device.type, enabled=False):
            left, right = ((vectors.float() - self.centre) @ self.projection)[sides]
            evidence = self.line(cosine_similarity(left, right)[:, None])[:, 0]
        left, right = (normalize(side) * side.shape[1] ** 0.5 for side in (left, right))
        return self.perceptron(torch.cat([left, right, (left - right).abs(), left * right], dim=-1)), evidence


def _prior_head(width: int, prior: float) -> nn.Linear:
    """Make an output layer that at first gives only the prior, so that training starts from the cosine alone."""
    head = nn.Linear(width, 1)
    nn.init.zeros_(head.weight)
    nn.init.constant_(head.bias, prior)
    return head


class VisualNetwork(nn.Module):
    """Scores a pair by its pictures alone. A pair without both pictures gets the output layer's bias."""

    def __init__(self, width: int, encoder: PictureEncoder | None, prior: float) -> None:
        super().__init__()
        self.compare = Comparer(width, _HIDDEN, encoder)
        self.head = _prior_head(_HIDDEN, prior)

    def forward(self, pictures: torch.Tensor, sides: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        vector, evidence = self.compare(pictures, sides)
        return self.head(vector * present[:, None])[:, 0] + evidence * present


class GatedNetwork(nn.Module):
    """Mixes the text's vector with the pictures' through a gate. A pair without both pictures has the text's alone."""

    def __init__(self, width: int, encoder: PictureEncoder | None, prior: float, pair: PairEncoder) -> None:
        super().__init__()
        self.pair = pair
        self.compare = Comparer(width, pair.width, encoder)
        self.gate = nn.Linear(2 * pair.width, pair.width)
        self.head = _prior_head(pair.width, prior)
        nn.init.constant_(self.gate.bias, 2)
        nn.init.normal_(self.head.weight, std=0.02)

    def forward(
        self, pictures: torch.Tensor, sides: torch.Tensor, present: torch.Tensor, **tokens: torch.Tensor
    ) -> torch.Tensor:
        text = self.pair(**tokens)
        vector, evidence = self.compare(pictures, sides)
        mixed = gated(self.gate(torch.cat([text, vector], dim=-1)), text, vector)
        return self.head(torch.where(present[:, None], mixed, text))[:, 0] + evidence * present
