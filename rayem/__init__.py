"""Will an entity matcher hold up on unseen entities, at the real ratio, and for whom will it fail?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rayem.errors import InputError, RunError

if TYPE_CHECKING:
    from rayem.matchers.base import Matcher, Pairs
    from rayem.verbs import audit, build, data, gate, inspect, score, sweep, train

__all__ = [
    "InputError",
    "Matcher",
    "Pairs",
    "RunError",
    "audit",
    "build",
    "data",
    "gate",
    "inspect",
    "score",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that `rayem.matchers.neural` imports on a machine with only torch and transformers.
    if name not in __all__:
        raise AttributeError(f"module 'rayem' has no attribute {name!r}")
    return getattr(import_module("rayem.matchers.base" if name in ("Matcher", "Pairs") else "rayem.verbs"), name)
