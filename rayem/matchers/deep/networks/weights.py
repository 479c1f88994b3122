"""Write a network's weights, on whichever device they are."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn


def save_weights(network: nn.Module, file: Path) -> None:
    """Write a copy of each tensor. cuDNN packs a GRU's weights into one storage, which safetensors would refuse.

    A weight that several layers share is written once, as safetensors' `load_model` expects.
    """
    named = {id(tensor): (name, tensor) for name, tensor in network.state_dict(keep_vars=True).items()}
    copies = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in named.values()
    }
    save_file(copies, file)
