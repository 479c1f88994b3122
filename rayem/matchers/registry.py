"""Matcher names, and the classes that they stand for."""

import hashlib
import inspect
import sys
from importlib import import_module
from pathlib import Path

from rayem.errors import InputError, cause, suggestion
from rayem.matchers.base import Matcher
from rayem.schema import ENSEMBLE

BUILT_IN = {
    "boosted": "classic.boosted:Boosted",
    "neighbourhood": "neighbourhood.matcher:Neighbourhood",
    "cascade": "cascade:Cascade",
    "cross-encoder": "deep.cross_encoder:CrossEncoder",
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


def matcher_class(name: str) -> type[Matcher]:
    if name in BUILT_IN:
        module, _, attribute = BUILT_IN[name].partition(":")
        found: type[Matcher] = getattr(import_module(f"rayem.matchers.{module}"), attribute)
        return found
    if ":" not in name:
        choices = suggestion(name, [*BUILT_IN, ENSEMBLE])
        raise InputError(f"There is no matcher {name!r}. {choices} Name your own as package.module:Class.")
    return _users_class(name)


def _users_class(name: str) -> type[Matcher]:
    module, _, attribute = name.partition(":")
    # `python -m` searches the working folder, and users expect the `rayem` command to do the same.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:
        raise InputError(f"Matcher {name}: cannot be imported ({cause(error)}). Check it and PYTHONPATH.") from None
    if not (isinstance(found, type) and issubclass(found, Matcher)) or found.score is Matcher.score:
        raise InputError(f"Matcher {name}: it must be a subclass of rayem.Matcher with a score method.")
    if found.fit is not Matcher.fit and (found.save is Matcher.save or found.load is Matcher.load):
        raise InputError(f"Matcher {name}: it has fit, so it needs save and load; another process does the scoring.")
    return found


def users_modules(found: type[Matcher]) -> list[str]:
    """The modules outside rayem that define the class and its parents."""
    names = [parent.__module__ for parent in found.__mro__ if issubclass(parent, Matcher)]
    return [name for name in dict.fromkeys(names) if name.partition(".")[0] != "rayem"]


def source_checksum(found: type[Matcher]) -> str:
    """Of the user's code: its module, or every module of its package. An edit there gives a new trial."""
    digest = hashlib.sha256()
    for name in users_modules(found):
        file = Path(inspect.getfile(sys.modules[name]))
        for each in sorted(file.parent.glob("*.py")) if "." in name else [file]:
            digest.update(each.read_bytes())
    return digest.hexdigest()
