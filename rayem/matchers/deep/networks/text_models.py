"""Any Hugging Face text model as an encoder: a BERT, a decoder such as Qwen3, or the encoder of a T5."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel


def pretrained_encoder(model: str, options: dict[str, Any], layers: int | None) -> tuple[Any, Any]:
    """Return the encoder, with only its first `layers` if given, and the config that makes one of its shape."""
    config = AutoConfig.from_pretrained(model, **options)
    if layers:
        config.num_hidden_layers = layers
        # Newer models list the kind of each layer, and refuse a list of another length.
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    whole = AutoModel.from_pretrained(model, config=config, dtype=torch.float32, **options)
    return _encoder_of(whole), whole.config


def empty_encoder(folder: Path) -> tuple[Any, Any]:
    """Return an encoder with random weights from the config in the folder, and that config."""
    whole = AutoModel.from_config(AutoConfig.from_pretrained(folder))
    return _encoder_of(whole), whole.config


def _encoder_of(model: Any) -> Any:
    # A decoder would keep every layer's keys and values for a generation that never comes.
    if getattr(model.config, "use_cache", False):
        model.config.use_cache = False
    return model.get_encoder() if model.config.is_encoder_decoder else model


def reads_left_to_right(encoder: Any) -> bool:
    """Whether a token's state is blind to the tokens after it, as in a decoder."""
    return any(getattr(module, "is_causal", False) is True for module in encoder.modules())
