"""Mixed precision, by setting and device."""

import torch


def mixed_type(precision: str, device: torch.device) -> torch.dtype | None:
    """Return the type to autocast to, or None for float32 throughout."""
    if device.type == "cuda" and precision in ("auto", "bf16"):
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # A CPU without instructions for it would emulate bf16, many times more slowly than float32.
    native = any(has for name, has in torch.cpu.get_capabilities().items() if name.endswith("bf16"))
    return torch.bfloat16 if precision == "bf16" and native else None


def autocast(precision: str, device: torch.device) -> torch.autocast:
    mixed = mixed_type(precision, device)
    return torch.autocast(device.type, mixed, enabled=mixed is not None)
