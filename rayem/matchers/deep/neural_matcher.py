"""What the neural matchers share: one way to train, score, save and load a network."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Matcher, Needs, Pairs
from rayem.matchers.columns import ColumnSettings
from rayem.matchers.context import Context
from rayem.matchers.encoders import ModelName
from rayem.matchers.hub import config_file
from rayem.settings import Settings

if TYPE_CHECKING:
    from torch import nn

    from rayem.matchers.deep.networks.examples import Examples

_WEIGHTS = "network.safetensors"
_FEWEST_EXAMPLES = (4, 32)
"""With fewer examples of a batch, a worker on CPUs or on a GPU would spend its time exchanging gradients."""


class TrainingSettings(Settings):
    epochs: PositiveInt = 10
    patience: PositiveInt = 3
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 5e-5
    dropout: float | None = Field(None, ge=0, lt=1)
    precision: Literal["auto", "float32", "bf16"] = "auto"
    score_precision: Literal["auto", "float32", "bf16"] = "auto"
    score_batch_size: PositiveInt = 64


class NeuralSettings(TrainingSettings, ColumnSettings):
    model: ModelName = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    revision: str | None = None


class NeuralMatcher(Matcher):
    """torch is imported inside the methods, because the driver plans a sweep without it."""

    pairs_per_task = 2048
    may_stay_untrained = False
    """Whether the network is kept as it was created, unless an epoch does better on validation."""
    network: nn.Module

    @property
    def needs(self) -> Needs:
        on_cpus, on_gpus = (max(1, self.settings.batch_size // fewest) for fewest in _FEWEST_EXAMPLES)
        return Needs(on_cpus, True, self.settings.epochs, costly_to_fit=True, gigabytes=1.2, gpu_workers=on_gpus)

    def create(self, train: Pairs) -> nn.Module:
        """Make the network as it is before training."""
        raise NotImplementedError

    def restore(self, folder: Path) -> nn.Module:
        """Make a network of the stored shape, from what `save` wrote beside the weights."""
        raise NotImplementedError

    def examples(self, pairs: Pairs) -> Examples:
        raise NotImplementedError

    def training_examples(self, train: Pairs) -> tuple[Examples, np.ndarray]:
        """The examples to learn from, and the label of each logit that the network gives for them."""
        return self.examples(train), train.labels

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        import torch

        from rayem.matchers.deep.networks.loop import Labelled, Schedule, Trainer, refused_together

        torch.manual_seed(context.seed)
        with refused_together(context):
            for each in self.pretrained:
                config_file(*each)
            self.network = self.create(train)
            self.device = torch.device(context.device)
        for module in self.network.modules():
            if isinstance(module, torch.nn.Dropout) and self.settings.dropout is not None:
                module.p = self.settings.dropout
        schedule = Schedule(**self.settings.model_dump(include=set(Schedule.__dataclass_fields__)))
        trainer = Trainer(self.network, Labelled(*self.training_examples(train)), schedule, context)
        trainer.fit(Labelled(self.examples(valid), valid.labels), from_start=self.may_stay_untrained)

    def score(self, pairs: Pairs) -> np.ndarray:
        from rayem.matchers.deep.networks.precision import autocast

        with autocast(self.settings.score_precision, self.device):
            return self.probabilities(pairs)

    def probabilities(self, pairs: Pairs) -> np.ndarray:
        from rayem.matchers.deep.networks.inference import probabilities

        return probabilities(
            self.network, self.examples(pairs), len(pairs), self.settings.score_batch_size, self.device
        )

    def save(self, folder: Path) -> None:
        from rayem.matchers.deep.networks.weights import save_weights

        save_weights(self.network, folder / _WEIGHTS)

    def load(self, folder: Path, device: str) -> None:
        import torch
        from safetensors.torch import load_model

        self.network = self.restore(folder)
        self.device = torch.device(device)
        load_model(self.network, folder / _WEIGHTS)
        self.network.to(self.device)
