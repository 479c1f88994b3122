"""What a logged model needs in a new environment: rayem itself, which no package index has, and its libraries."""

import base64
import hashlib
import io
import zipfile
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from rayem.matchers.classic.dedupe_library import Dedupe
from rayem.matchers.stored import StoredModel
from rayem.matchers.user_code import class_modules, imported_packages, with_parts

_FOR_COMMANDS = {"ray", "altair", "vl-convert-python", "xlsxwriter", "typer"}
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


def wheel_name() -> str:
    return f"wheels/rayem-{metadata.version('rayem')}-py3-none-any.whl"


@cache
def own_wheel() -> bytes:
    """This very rayem as a wheel. It names no dependency, since the model's requirements choose among those."""
    package, version = Path(__file__).parent.parent, metadata.version("rayem")
    own = sorted(file for ending in ("py", "yaml", "html") for file in package.rglob(f"*.{ending}"))
    files, about = {file.relative_to(package.parent).as_posix(): file.read_bytes() for file in own}, f"rayem-{version}"
    files[f"{about}.dist-info/METADATA"] = f"Metadata-Version: 2.1\nName: rayem\nVersion: {version}\n".encode()
    files[f"{about}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    listing = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in files.items()]
    files[f"{about}.dist-info/RECORD"] = "\n".join([*listing, f"{about}.dist-info/RECORD,,\n"]).encode()
    with zipfile.ZipFile(wheel := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return wheel.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()


def requirements(model: StoredModel, *, is_pickled: bool) -> list[str]:
    """The wheel, and each library that scoring uses at the version that it has here.

    A class that `is_pickled` has no file in which to find its imports, so it gets all that rayem has for matchers.
    """
    declared = map(Requirement, metadata.requires("rayem") or ())
    names = {str(canonicalize_name(each.name)) for each in declared if each.marker is None} - _FOR_COMMANDS
    names -= set() if model.wants_gpu or is_pickled else _FOR_NETWORKS
    names |= {"dedupe"} if Dedupe in with_parts(model.matcher_class) else set()
    if modules := class_modules(model.matcher_class):
        providers, own = _providers(), {module.partition(".")[0] for module in modules}
        used = [name for package in imported_packages(modules) - own for name in providers.get(package, ())]
        names |= set(map(canonicalize_name, used)) - {"rayem"}
    return [wheel_name(), *(f"{name}=={Version(metadata.version(name)).public}" for name in sorted(names))]


_providers = cache(metadata.packages_distributions)
