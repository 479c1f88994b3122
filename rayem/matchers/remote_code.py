"""Models that bring code of their own. It runs only at a revision that the environment allows.

Settings cannot allow it, because they are stored with a model, and a model may come from someone else.
"""

import socket
from pathlib import Path
from typing import Any

from rayem.errors import InputError
from rayem.matchers.hub import TRUSTED_MODELS, Pretrained, config_file, read_json, sentence_modules, trusted_revisions
from rayem.storage import Location

_LOADED_CLASSES = ("AutoConfig", "AutoModel", "AutoTokenizer")
_FOLDER = "folder"


def own_classes(pretrained: Pretrained) -> list[str]:
    """The classes that the model names and no library has, each as `[repository--]module.Class`."""
    modules = sentence_modules(pretrained)
    folder = Path(modules[0]["path"] if modules else "")
    named: list[str | None] = []
    for file in ("config.json", "tokenizer_config.json"):
        classes = read_json(pretrained, (folder / file).as_posix(), {}).get("auto_map", {})
        # A tokenizer names a slow and a fast class, in older files without a key.
        for entry in map(classes.get, _LOADED_CLASSES) if isinstance(classes, dict) else [classes]:
            named += entry if isinstance(entry, list) else [entry]
    own_modules = [each["type"] for each in modules if not each["type"].startswith("sentence_transformers.")]
    return [name for name in named if name and not _is_in_transformers(name)] + own_modules


def _is_in_transformers(name: str) -> bool:
    """Many models still name the code that they brought before transformers took it in."""
    import transformers

    return name.rpartition(".")[2] in dir(transformers)


def refuse_code(pretrained: Pretrained, use: str) -> None:
    if own_classes(pretrained):
        raise InputError(f"{pretrained.model} needs code of its own, which rayem does not run for {use}. Name another.")


def loading_options(pretrained: Pretrained) -> dict[str, Any]:
    """The keywords with which a library may load the model. Raise `InputError` if it needs code that is not allowed."""
    model, revision = pretrained
    classes = own_classes(pretrained)
    if not classes:
        return {"revision": revision or dict(trusted_revisions()).get(model), "trust_remote_code": False}
    is_folder = Path(model).is_dir()
    own = (_FOLDER, Location.of(model).checksum()) if is_folder else (model, config_file(model, revision).parent.name)
    # sentence-transformers takes another repository's code from its main branch, so that must be the allowed commit.
    others = {name.partition("--")[0] for name in classes if "--" in name} - {model}
    needed = [own, *((other, config_file(other, "main").parent.name) for other in sorted(others))]
    if not set(needed) <= set(trusted_revisions()):
        entries = " ".join(f"{name}@{commit}" for name, commit in needed)
        raise InputError(
            f"{model} needs code of its own ({', '.join(classes)}), which is not allowed on {socket.gethostname()}. "
            f'If you have read that code and trust it, set {TRUSTED_MODELS}="{entries}" on every node.'
        )
    if is_folder:
        return {"revision": None, "trust_remote_code": True}
    if any(name.startswith(f"{model}--") for name in classes) and config_file(model, "main").parent.name != own[1]:
        raise InputError(f"{model} takes its code from its main branch, which is no longer at {own[1]}.")
    return {"revision": own[1], "trust_remote_code": True}
