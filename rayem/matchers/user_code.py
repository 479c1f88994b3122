"""The code behind a user's matcher: which files it is in, and a checksum that any edit to it changes."""

import ast
import hashlib
import importlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from rayem.matchers.base import Matcher

_INSTALLED = (sysconfig.get_path("stdlib"), str(Path(__file__).parent.parent))
_imported: dict[str, dict[str, str]] = {}
"""For each module that a matcher was named in, the checksum of every user's module behind it when it was imported."""


def with_parts(kind: type[Matcher]) -> list[type[Matcher]]:
    return [kind, *(each for part in kind.part_classes for each in with_parts(part))]


def class_modules(kind: type[Matcher]) -> list[str]:
    """The modules outside rayem that define the class, its parts and their parents."""
    names = [parent.__module__ for each in with_parts(kind) for parent in each.__mro__ if issubclass(parent, Matcher)]
    return [name for name in dict.fromkeys(names) if name.partition(".")[0] != "rayem"]


def import_as_on_disk(name: str) -> ModuleType:
    """Import the module, and do so again if it or a helper module has been edited since this process last did."""
    # `python -m` searches the working folder, and users expect the `rayem` command to do the same.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if name != "__main__" and name in _imported and _imported[name] != _checksums([name]):
        for stale in _imported.pop(name):
            sys.modules.pop(stale, None)
    importlib.invalidate_caches()
    module = importlib.import_module(name)
    _imported[name] = _checksums([name])
    return module


def source_files(modules: list[str]) -> dict[str, Path]:
    """The files of these modules, and of the user's own modules that they import, at the top or in a function."""
    files: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name in files or (file := _file_of(name)) is None or (name not in modules and not _is_own(name, modules)):
            continue
        files[name] = file
        waiting += _imports(file, name if file.stem == "__init__" else name.rpartition(".")[0])
    return files


def imported_packages(modules: list[str]) -> set[str]:
    """The other top-level packages that these modules, and the user's own behind them, import."""
    imported = {name.partition(".")[0] for file in source_files(modules).values() for name in _imports(file, "")}
    return imported - {module.partition(".")[0] for module in modules}


def code_checksum(kind: type[Matcher]) -> str:
    """A checksum of the user's files, and of the class as this process holds it, which may be newer or older."""
    modules = class_modules(kind)
    # The rest of a script or a notebook is no part of its matcher.
    files = _checksums([name for name in modules if name != "__main__"])
    return str(joblib.hash([files, *(_described(each, modules, set()) for each in with_parts(kind))]))


def _checksums(modules: list[str]) -> dict[str, str]:
    return {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in source_files(modules).items()}


def _file_of(name: str) -> Path | None:
    """Nothing is imported to find it, since a module that is imported inside a function may be heavy."""
    places = [Path(top, *name.split(".")) for top in sys.path]
    loaded = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    files = [loaded, *(file for place in places for file in (place / "__init__.py", Path(f"{place}.py")))]
    return next((file.resolve() for file in files if file.suffix == ".py" and file.is_file()), None)


def _is_own(name: str, modules: list[str]) -> bool:
    """Whether the module is in the matcher's own package, or else is neither installed nor rayem's."""
    if name.partition(".")[0] in [module.partition(".")[0] for module in modules] or name == "__main__":
        return True
    file = str(_file_of(name) or "")
    return bool(file) and not file.startswith(_INSTALLED) and "-packages" not in file


def _imports(file: Path, package: str) -> Iterator[str]:
    """Every name that an import in the file may mean as a module."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _described(value: Any, modules: list[str], seen: set[int]) -> Any:
    """The user's code that `value` reaches, as plain data that leaves out line numbers and addresses."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_described(each, modules, seen) for each in value.co_consts]
    if not isinstance(value, type | FunctionType | ModuleType):
        if inner := next(filter(None, (getattr(value, name, None) for name in ("__func__", "fget", "func"))), None):
            return _described(inner, modules, seen), _described(getattr(value, "args", None), modules, seen)
        with suppress(Exception):
            return joblib.hash(sorted(value, key=repr) if isinstance(value, frozenset) else value)
        return type(value).__name__
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    if id(value) in seen or not _is_own(home, modules):
        return value.__name__
    seen.add(id(value))
    if isinstance(value, ModuleType):
        return _checksums([home])
    if isinstance(value, FunctionType):
        used = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
        parts = [value.__code__, value.__defaults__, *used, *(cell.cell_contents for cell in value.__closure__ or ())]
    else:
        parts = [*value.__bases__, *(each for name, each in vars(value).items() if _is_defined_member(name, each))]
    return [_described(part, modules, seen) for part in parts]


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _is_defined_member(name: str, member: Any) -> bool:
    """Python and pydantic add members of their own to a class, which differ from process to process."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
