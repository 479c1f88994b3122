"""Matcher names, and the classes that they stand for."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from rayem.errors import InputError, cause, suggestion
from rayem.matchers.base import Matcher
from rayem.matchers.user_code import import_as_on_disk
from rayem.schema import ENSEMBLE

BUILT_IN = {
    "boosted": "classic.boosted:Boosted",
    "neighbourhood": "neighbourhood.matcher:Neighbourhood",
    "few-labels": "classic.few_labels:FewLabels",
    "cascade": "cascade:Cascade",
    "cross-encoder": "deep.cross_encoder:CrossEncoder",
    "embedding": "deep.embedding:Embedding",
    "llm": "paid.llm:Llm",
    "rules": "classic.rules:Rules",
    "decision-tree": "classic.classifiers:DecisionTree",
    "svm": "classic.classifiers:Svm",
    "random-forest": "classic.classifiers:RandomForest",
    "logistic": "classic.classifiers:Logistic",
    "linear": "classic.classifiers:Linear",
    "naive-bayes": "classic.classifiers:NaiveBayes",
    "dedupe": "classic.dedupe_library:Dedupe",
    "deepmatcher": "deep.recurrent:DeepMatcher",
    "hiermatcher": "deep.recurrent:HierMatcher",
    "mcan": "deep.recurrent:Mcan",
    "gnem": "deep.gnem:Gnem",
    "ditto": "deep.ditto:Ditto",
    "visual": "deep.visual:Visual",
    "multimodal": "deep.visual:Multimodal",
}
QUICK = {"boosted", "few-labels"}
"""The matchers that fit a small benchmark in about a second, and use all of a process's cores by themselves."""
QUICK_PAIRS_PER_TASK = 500_000
"""Where it is decided whether to start Ray, so many of their pairs count as one scoring task."""


_given_classes: dict[str, type[Matcher]] = {}
"""The classes that were passed as objects. One from a notebook or a function cannot be imported by its name."""


def name_of(given: type[Matcher]) -> str:
    """The name under which `matcher_class` finds a class that the user passed as an object."""
    name = f"{given.__module__}:{given.__name__}"
    _given_classes[name] = given
    return name


def matcher_class(name: str) -> type[Matcher]:
    """The class of a built-in name, or of a user's `package.module:Class`."""
    module, _, attribute = BUILT_IN.get(name, name).partition(":")
    if name in BUILT_IN:
        return checked_class(getattr(import_module(f"rayem.matchers.{module}"), attribute), name)
    if not attribute:
        choices = suggestion(name, [*BUILT_IN, ENSEMBLE])
        raise InputError(f"There is no matcher {name!r}. {choices} Name your own as package.module:Class.")
    try:
        return checked_class(getattr(import_as_on_disk(module), attribute), name)
    except InputError:
        raise
    except Exception as error:
        if name in _given_classes:
            return _given_classes[name]
        remedy = "Define the class in this notebook or script first" if module == "__main__" else "Check PYTHONPATH"
        raise InputError(f"Matcher {name}: cannot be imported ({cause(error)}). {remedy}.") from None


def checked_class(given: Any, name: str) -> type[Matcher]:
    if not (isinstance(given, type) and issubclass(given, Matcher)) or given.score is Matcher.score:
        raise InputError(f"Matcher {name}: it must be a subclass of rayem.Matcher with a score method.")
    if given.fit is not Matcher.fit and (given.save is Matcher.save or given.load is Matcher.load):
        raise InputError(f"Matcher {name}: it has fit, so it needs save and load; another process does the scoring.")
    return given


def configured(kind: type[Matcher], settings: Mapping[str, Any], origin: str) -> Matcher:
    """An untrained matcher with these settings. `origin` names them in a message."""
    parsed = kind.settings_type.parse(settings, origin)
    return kind.class_for(parsed)(parsed)


def is_quick(kind: type[Matcher]) -> bool:
    """A subclass may be slow, so it is not."""
    return f"{kind.__module__}:{kind.__name__}".removeprefix("rayem.matchers.") in map(BUILT_IN.get, QUICK)
