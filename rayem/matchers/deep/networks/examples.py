"""What the training loop and scoring need to know about a network's inputs."""

from typing import Protocol

import numpy as np
import torch

Inputs = dict[str, torch.Tensor]


class Examples(Protocol):
    """An example is what must stay whole within a batch: usually one pair. The network gives a logit per pair."""

    @property
    def lengths(self) -> np.ndarray:
        """The length of each example. Those of like length are batched together, so that little padding is needed."""

    def pairs(self, chosen: np.ndarray) -> np.ndarray:
        """Return the index of the pair that each logit of the chosen examples is for."""

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        """Return the network's arguments for the chosen examples. `augment` is given only in training."""


def padded(rows: list[np.ndarray], fill: int = 0) -> torch.Tensor:
    """Pad the rows into one tensor. It is at least one wide, so that a batch of empty values still has a shape."""
    matrix = np.full((len(rows), max(1, *map(len, rows))), fill, dtype=np.int64)
    for line, row in zip(matrix, rows, strict=True):
        line[: len(row)] = row
    return torch.from_numpy(matrix)


def on_device(inputs: Inputs, device: torch.device) -> Inputs:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in inputs.items()}
