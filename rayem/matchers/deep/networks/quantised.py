"""A text encoder's layers in int8, run by ONNX Runtime on CPUs. The token embeddings stay in torch."""

import os
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn

# ONNX Runtime reports usage unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
_INPUTS = ("inputs_embeds", "attention_mask", "token_type_ids")


class _Layers(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.encoder(**dict(zip(_INPUTS, inputs, strict=False))).last_hidden_state


def export_int8(encoder: Any, typed: bool, target: Path) -> None:
    """Write the encoder's layers to `target` as ONNX, dynamically quantised. `typed` says if they take token types."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    mask = torch.arange(9) < torch.tensor([[9], [5], [7]])
    example = (torch.zeros(3, 9, encoder.get_input_embeddings().embedding_dim), mask, mask.long())[: 2 + typed]
    dynamic = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    exported = torch.onnx.export(
        _Layers(encoder).cpu().eval(),
        example,
        input_names=_INPUTS[: len(example)],
        dynamic_shapes=((dynamic,) * len(example),),
        verbose=False,
    )
    assert exported is not None
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(exported.model_proto, whole := Path(scratch) / "float.onnx")
        # Seven-bit weights, because CPUs without VNNI overflow on eight.
        quantize_dynamic(whole, target, ["MatMul"], per_channel=True, reduce_range=True)


class Int8Encoder(nn.Module):
    """Stands in for the Hugging Face encoder. Activations are scaled per batch, so a score moves with its batch."""

    def __init__(self, embeddings: nn.Module, file: Path) -> None:
        import onnxruntime

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.embeddings = embeddings
        self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings

    def forward(self, input_ids: torch.Tensor | None = None, **inputs: torch.Tensor) -> SimpleNamespace:
        inputs |= {} if input_ids is None else {"inputs_embeds": self.embeddings(input_ids)}
        (states,) = self.session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        return SimpleNamespace(last_hidden_state=torch.from_numpy(states))
