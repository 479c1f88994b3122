"""The files of built-in matchers that earlier releases stored."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file


def neighbourhood_training(file: Path) -> dict[str, np.ndarray]:
    """Read what `neighbourhood` keeps of its training. Format version 1 has no such file, and used the full IDF."""
    return load_file(file) if file.exists() else {"idf_power": np.array([1])}


def cascade_band(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a cascade's band with its `scales`. In format version 1 no part's scores were rescaled."""
    return {"scales": {}} | stored


def with_plain_values(stored: Any, name: str) -> dict[str, Any]:
    """Return a matcher's rules or features under `name`. Before format version 3, they took values as written."""
    return stored if isinstance(stored, dict) else {name: stored, "plain_values": False}
