"""Run a trained network over examples."""

import numpy as np
import torch
from torch import nn

from rayem.matchers.deep.networks.examples import Examples, ahead, on_device


def logit_sums(
    network: nn.Module, examples: Examples, chosen: np.ndarray, pair_count: int, batch_size: int, device: torch.device
) -> np.ndarray:
    """Return for each pair the sum of its logits in the chosen examples, and their number.

    Both add up across workers.
    """
    network.eval()
    sums = np.zeros((2, pair_count))
    order = chosen[np.argsort(examples.lengths[chosen], kind="stable")]
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    prepared = ahead(lambda batch: examples.inputs(batch, None), batches, device)
    with torch.inference_mode():
        for batch, inputs in zip(batches, prepared, strict=True):
            logits = network(**on_device(inputs, device))
            np.add.at(sums[0], examples.pairs(batch), logits.float().cpu().numpy())
            np.add.at(sums[1], examples.pairs(batch), 1)
    return sums


def probabilities(
    network: nn.Module, examples: Examples, pair_count: int, batch_size: int, device: torch.device
) -> np.ndarray:
    """Return each pair's match probability, which is the sigmoid of its mean logit."""
    total, count = logit_sums(network, examples, np.arange(len(examples.lengths)), pair_count, batch_size, device)
    # In double precision, so that confident scores do not all round to 1.
    return torch.sigmoid(torch.from_numpy(total / count)).numpy()
