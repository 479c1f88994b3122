"""What the training loop and scoring need to know about a network's inputs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

import numpy as np
import torch

Inputs = dict[str, torch.Tensor]
Batch = TypeVar("Batch")
Prepared = TypeVar("Prepared")
_BATCHES_AHEAD = 2


class Examples(Protocol):
    """An example is what must stay whole within a batch: usually one pair. The network gives a logit per pair."""

    @property
    def lengths(self) -> np.ndarray:
        """The length of each example. Those of like length are batched together, so that little padding is needed."""

    def pairs(self, chosen: np.ndarray) -> np.ndarray:
        """Return the index of the pair that each logit of the chosen examples is for."""
        return chosen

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


def ahead(prepare: Callable[[Batch], Prepared], batches: Iterable[Batch], device: torch.device) -> Iterator[Prepared]:
    """Yield `prepare` of each batch, in order. While a GPU computes, one thread prepares its next batches.

    On CPUs that thread would only take time from the network.
    """
    if device.type == "cpu":
        yield from map(prepare, batches)
        return
    waiting: deque[Future[Prepared]] = deque()
    with ThreadPoolExecutor(1) as thread:
        for batch in batches:
            waiting.append(thread.submit(prepare, batch))
            if len(waiting) > _BATCHES_AHEAD:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
