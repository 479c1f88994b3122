"""Will an entity matcher hold up on unseen entities, at the real ratio, and for whom will it fail?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rayem.errors import InputError, RunError

if TYPE_CHECKING:
    from rayem.matchers.base import Matcher, Pairs
    from rayem.matchers.context import Context
    from rayem.pipeline.run import Run
    from rayem.settings import Settings
    from rayem.verbs import audit, build, data, gate, inspect, report, score, sweep, train

__all__ = [
    "Context",
    "InputError",
    "Matcher",
    "Pairs",
    "Run",
    "RunError",
    "Settings",
    "audit",
    "build",
    "data",
    "gate",
    "inspect",
    "report",
    "score",
    "sweep",
    "train",
]
_HOMES = {"Context": "matchers.context", "Matcher": "matchers.base", "Pairs": "matchers.base", "Settings": "settings"}


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the networks import on a machine with only torch and transformers.
    if name not in __all__:
        raise AttributeError(f"module 'rayem' has no attribute {name!r}")
    return getattr(import_module(f"rayem.{_HOMES.get(name, 'verbs')}"), name)


def __dir__() -> list[str]:
    return __all__
