"""A pretrained picture encoder from timm or Hugging Face, with its own preprocessing."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from rayem.matchers.deep.networks.examples import ahead

Decoder = Callable[[int], Any]
"""A function from a row to its Pillow image, or to None where the row has no picture that can be used."""
_BATCH = 16


class PictureEncoder(nn.Module):
    def __init__(self, model: str | Path, revision: str | None = None) -> None:
        from transformers import AutoImageProcessor, AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained(model, revision=revision, dtype=torch.float32)
        self.processor = AutoImageProcessor.from_pretrained(model, revision=revision)

    def train(self, mode: bool = True) -> Self:
        """Batch statistics stay as pretrained, so that neither the batch nor the worker count changes a vector."""
        return super().train(False)

    def pixels(self, decode: Decoder, rows: Iterable[int]) -> tuple[torch.Tensor, np.ndarray]:
        """Decode and preprocess pictures on all this worker's CPUs. Return their pixels, and which can be used."""
        from PIL import Image

        def of_row(row: int) -> tuple[torch.Tensor, bool]:
            picture = decode(row)
            filled = Image.new("RGB", (32, 32)) if picture is None else picture
            return self.processor([filled], return_tensors="pt")["pixel_values"], picture is not None

        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            pixels, usable = zip(*threads.map(of_row, rows), strict=True)
        return torch.cat(pixels), np.array(usable)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        tower = getattr(self.model, "vision_model", self.model)
        output = tower(pixel_values=pixels.contiguous(memory_format=torch.channels_last))
        pooled = getattr(output, "pooler_output", None)
        # ViT's dense pooler is not among its pretrained weights, so its first token is taken.
        if pooled is None or hasattr(getattr(tower, "pooler", None), "dense"):
            pooled = output.last_hidden_state[:, 0]
        return pooled.flatten(1)

    @torch.inference_mode()
    def embed(self, decode: Decoder, count: int) -> np.ndarray:
        """Return a vector for each of `count` rows. It is all NaN where the picture cannot be used."""
        device = next(self.parameters()).device
        embedded = []
        batches = [range(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]
        for pixels, usable in ahead(partial(self.pixels, decode), batches, device):
            vectors = self(pixels.to(device)).float().cpu().numpy()
            vectors[~usable] = np.nan
            embedded.append(vectors)
        return np.concatenate(embedded)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.processor.save_pretrained(folder)
