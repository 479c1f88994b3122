"""Mixed precision, by setting and device."""

import torch


def mixed_type(precision: str, device: torch.device) -> torch.dtype | None:
    """The type to autocast to; None for float32 throughout."""
    if precision == "auto" and device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if precision == "bf16" else None


def autocast(precision: str, device: torch.device) -> torch.autocast:
    mixed = mixed_type(precision, device)
    return torch.autocast(device.type, mixed, enabled=mixed is not None)
