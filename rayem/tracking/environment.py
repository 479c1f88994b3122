"""The libraries that a logged model needs in a new environment."""

from functools import cache
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from rayem.matchers.classic.dedupe_library import Dedupe
from rayem.matchers.stored import StoredModel
from rayem.matchers.user_code import class_modules, imported_packages, with_parts

_FOR_COMMANDS = {"ray", "altair", "vl-convert-python", "xlsxwriter", "typer", "deltalake"}
_FOR_NETWORKS = {
    "torch",
    "torchvision",
    "timm",
    "transformers",
    "tokenizers",
    "onnx",
    "onnxruntime",
    "onnxscript",
    "sentence-transformers",
}
"""These take several gigabytes, so a model without a network goes without them."""


def requirements(model: StoredModel, *, is_pickled: bool) -> list[str]:
    """Each library that scoring uses, at the version that it has here.

    A class that `is_pickled` has no file in which to find its imports, so it gets all that rayem has for matchers.
    """
    declared = map(Requirement, metadata.requires("rayem") or ())
    names = {each.name for each in declared if each.marker is None} - _FOR_COMMANDS
    if not (model.wants_gpu or is_pickled):
        names -= _FOR_NETWORKS
    if Dedupe in with_parts(model.matcher_class):
        names.add("dedupe")
    for package in imported_packages(class_modules(model.matcher_class)) - {"rayem"}:
        names.update(map(canonicalize_name, _providers().get(package, ())))
    return [f"{name}=={Version(metadata.version(name)).public}" for name in sorted(names)]


_providers = cache(metadata.packages_distributions)
