"""The one training loop: data-parallel, with mixed precision, early stopping and a checkpoint per epoch."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from rayem.errors import InputError
from rayem.matchers.context import Context, Figures, validation_figures
from rayem.matchers.deep.networks.examples import Examples, Inputs, ahead, on_device
from rayem.matchers.deep.networks.inference import logit_sums
from rayem.matchers.deep.networks.precision import autocast, mixed_type

_STATE = "state.pt"


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    """The examples in a batch over all workers together, so that the number of workers does not change the model."""
    learning_rate: float
    patience: int
    precision: str = "auto"


@dataclass(frozen=True)
class Labelled:
    """A network's examples, with the label of each pair."""

    examples: Examples
    labels: np.ndarray


def epoch_batches(lengths: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return one epoch's batches, which hold every example once.

    The examples are shuffled, then sorted by length within stretches of 20 batches.
    """
    order = rng.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // (20 * size)))]
    return [order[start : start + size] for start in rng.permutation(np.arange(0, len(order), size))]


@contextmanager
def refused_together(context: Context) -> Iterator[None]:
    """Raise any one worker's `InputError` on them all. The others would wait for it in their first exchange."""
    refusals: list[InputError | None] = [None] * context.workers
    try:
        yield
    except InputError as error:
        refusals[context.rank] = error
    if context.workers > 1:
        distributed.all_gather_object(refusals, refusals[context.rank])
    for refusal in filter(None, refusals):
        raise refusal


class Trainer:
    """Trains a network. Each worker runs a trainer on the same examples, and takes its share of every batch."""

    def __init__(self, network: nn.Module, train: Labelled, schedule: Schedule, context: Context) -> None:
        self.train = train
        self.schedule = schedule
        self.context = context
        self.device = torch.device(context.device)
        self.network = network.to(self.device)
        self.parallel: nn.Module = network
        if context.workers > 1:
            self.parallel = nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)
        self.learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(self.learned, schedule.learning_rate, fused=True)
        steps = schedule.epochs * math.ceil(len(train.examples.lengths) / schedule.batch_size)
        warm = max(1, min(steps // 10, 500))
        self.rates = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda step: min((step + 1) / warm, (steps - step) / max(steps - warm, 1))
        )
        half = mixed_type(schedule.precision, self.device) == torch.float16
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=half)

    def fit(self, valid: Labelled, *, from_start: bool = False) -> None:
        """Train, and keep the epoch with the best average precision on `valid`. The lowest loss breaks a tie.

        With `from_start`, the untrained network competes as epoch 0.
        """
        best = self._resume()
        history = self.context.history
        for epoch in range(int(history[-1]["step"]) + 1 if history else int(not from_start), self.schedule.epochs + 1):
            if history and epoch - _best_epoch(history) > self.schedule.patience:
                break
            figures: Figures = {"step": epoch}
            if epoch:
                figures["train_loss"] = self._epoch(epoch)
            figures |= self._validate(valid)
            if _best_epoch([*history, figures]) == epoch:
                best = {name: tensor.to("cpu", copy=True) for name, tensor in self._unfrozen_state().items()}
            self._report(figures, best)
        self.network.load_state_dict(best, strict=False)

    def steps(self, batches: list[np.ndarray], augment: np.random.Generator) -> torch.Tensor:
        """Take an optimiser step on each batch, and return this worker's summed loss."""

        def inputs(batch: np.ndarray) -> Inputs:
            return self.train.examples.inputs(self._share(batch), augment)

        prepared = ahead(inputs, batches, self.device)
        return torch.stack([self._step(batch, own) for batch, own in zip(batches, prepared, strict=True)]).sum()

    def _share(self, batch: np.ndarray) -> np.ndarray:
        """A worker left without examples must still join the gradient exchange, and does so with weight 0."""
        return batch[self.context.rank :: self.context.workers] if self.context.rank < len(batch) else batch[:1]

    def _step(self, batch: np.ndarray, inputs: Inputs) -> torch.Tensor:
        examples = self.train.examples
        share = self._share(batch)
        weight = float(self.context.rank < len(batch))
        labels = torch.from_numpy(self.train.labels[examples.pairs(share)].astype(np.float32)).to(self.device)
        with autocast(self.schedule.precision, self.device):
            logits = self.parallel(**on_device(inputs, self.device))
        loss = weight * binary_cross_entropy_with_logits(logits.float(), labels, reduction="sum")
        # Workers' gradients are averaged, so this gives the mean over the whole batch however it is divided.
        self.scaler.scale(loss * self.context.workers / len(examples.pairs(batch))).backward()
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.learned, 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.rates.step()
        return loss.detach()

    def _epoch(self, epoch: int) -> float:
        self.network.train()
        # Seeded anew each epoch, so that a resumed run draws what an undisturbed one would.
        worker_rng = np.random.default_rng([self.context.seed, epoch, self.context.rank + 1])
        torch.manual_seed(int(worker_rng.integers(2**31)))
        lengths = self.train.examples.lengths
        batches = epoch_batches(lengths, self.schedule.batch_size, np.random.default_rng([self.context.seed, epoch]))
        total = self._summed(self.steps(batches, worker_rng))
        if not total.isfinite():
            raise FloatingPointError(f"the loss is not finite in epoch {epoch}; lower the learning rate")
        return float(total) / len(self.train.examples.pairs(np.arange(len(lengths))))

    def _validate(self, valid: Labelled) -> Figures:
        share = np.arange(self.context.rank, len(valid.examples.lengths), self.context.workers)
        size = self.schedule.batch_size
        with autocast(self.schedule.precision, self.device):
            sums = logit_sums(self.network, valid.examples, share, len(valid.labels), size, self.device)
        total, count = self._summed(torch.from_numpy(sums).to(self.device)).cpu()
        loss = binary_cross_entropy_with_logits(total / count, torch.from_numpy(valid.labels.astype(np.float64)))
        return {"valid_loss": float(loss), **validation_figures((total / count).numpy(), valid.labels)}

    def _summed(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.context.workers > 1:
            distributed.all_reduce(tensor)
        return tensor

    def _unfrozen_state(self) -> dict[str, torch.Tensor]:
        frozen = {name for name, parameter in self.network.named_parameters() if not parameter.requires_grad}
        return {name: tensor for name, tensor in self.network.state_dict().items() if name not in frozen}

    def _parts(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer, "rates": self.rates, "scaler": self.scaler}

    def _report(self, figures: Figures, best: dict[str, torch.Tensor]) -> None:
        if self.context.rank or self.context.on_report is None:
            self.context.report(figures)
            return
        state = {name: part.state_dict() for name, part in self._parts().items()}
        state |= {"network": self._unfrozen_state(), "best": best, "history": [*self.context.history, figures]}
        with tempfile.TemporaryDirectory() as folder:
            torch.save(state, Path(folder) / _STATE)
            self.context.report(figures, Path(folder))

    def _resume(self) -> dict[str, torch.Tensor]:
        if self.context.checkpoint is None:
            return {}
        state = torch.load(self.context.checkpoint / _STATE, map_location="cpu", weights_only=True)
        self.network.load_state_dict(state["network"], strict=False)
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.context.history[:] = state["history"]
        return state["best"]


def _best_epoch(history: list[Figures]) -> int:
    merits = [(figures["valid_average_precision"], -figures["valid_loss"]) for figures in history]
    return int(history[merits.index(max(merits))]["step"])
