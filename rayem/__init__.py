"""Will an entity matcher hold up on unseen entities, at the real ratio, and for whom will it fail?"""

from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any

from rayem.errors import InputError, RunError

if TYPE_CHECKING:
    from rayem.commands.audit import audit
    from rayem.commands.build import build
    from rayem.commands.candidates import candidates
    from rayem.commands.check import check
    from rayem.commands.compare import compare
    from rayem.commands.data import data
    from rayem.commands.explain import explain
    from rayem.commands.gate import gate
    from rayem.commands.inspect import inspect
    from rayem.commands.label import label
    from rayem.commands.report import report
    from rayem.commands.resolve import resolve
    from rayem.commands.sample import sample
    from rayem.commands.score import score
    from rayem.commands.sweep import sweep
    from rayem.commands.train import train
    from rayem.matchers.base import Matcher, Needs, Pairs, Records
    from rayem.matchers.context import Context
    from rayem.matchers.paid.answers import Answer
    from rayem.matchers.paid.limits import PaidSettings
    from rayem.matchers.paid.matcher import PaidMatcher
    from rayem.matchers.paid.refusals import TryAgainError
    from rayem.matchers.steps import Step
    from rayem.ragged import Ragged
    from rayem.run import Run
    from rayem.settings import Settings

__all__ = [
    "Answer",
    "Context",
    "InputError",
    "Matcher",
    "Needs",
    "PaidMatcher",
    "PaidSettings",
    "Pairs",
    "Ragged",
    "Records",
    "Run",
    "RunError",
    "Settings",
    "Step",
    "TryAgainError",
]
__all__ += [
    "audit",
    "build",
    "candidates",
    "check",
    "compare",
    "data",
    "explain",
    "gate",
    "inspect",
    "label",
    "report",
    "resolve",
    "sample",
    "score",
    "sweep",
    "train",
]
_HOMES = {"Context": "matchers.context", "Run": "run", "Settings": "settings"}
_HOMES |= {"Ragged": "ragged", "Step": "matchers.steps"}
_HOMES |= {"Answer": "matchers.paid.answers", "PaidMatcher": "matchers.paid.matcher"}
_HOMES |= {"PaidSettings": "matchers.paid.limits", "TryAgainError": "matchers.paid.refusals"}


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the networks import on a machine with only torch and transformers.
    if name == "__version__":
        return metadata.version("rayem")
    if name not in __all__:
        raise AttributeError(f"module 'rayem' has no attribute {name!r}")
    home = _HOMES.get(name, f"commands.{name}" if name.islower() else "matchers.base")
    return getattr(import_module(f"rayem.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
