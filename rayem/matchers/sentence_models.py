"""What is known of a sentence-embedding model before it is loaded: its kind, and the prefix that it expects."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from rayem.matchers.hub import Pretrained, check_text_model, is_static, read_json, sentence_modules
from rayem.matchers.remote_code import loading_options

_TUNING = "rayem.json"
_FOR_SIMILARITY = ("sts", "sentence-similarity", "sentence_similarity", "similarity", "text-matching")
_E5 = re.compile(r"(^|[-_])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_E5_PREFIX = "query: "
_E5_CARD = 'Use "query: " prefix for symmetric tasks'


class Tuning(NamedTuple):
    """What the folder of a fine-tuned model says of its training."""

    prefix: str
    base: Pretrained | None
    """The model whose own code it needs. The folder then holds only the weights."""

    @classmethod
    def of(cls, model: str) -> "Tuning | None":
        file = Path(model) / _TUNING
        if not file.is_file():
            return None
        stored = json.loads(file.read_bytes())
        return cls(stored["prefix"], stored["base"] and Pretrained(*stored["base"]))

    def write(self, folder: Path) -> None:
        (folder / _TUNING).write_text(json.dumps(self._asdict()))


def base_of(pretrained: Pretrained) -> Pretrained:
    """The model that a library loads for this one."""
    tuning = Tuning.of(pretrained.model)
    return tuning.base if tuning and tuning.base else pretrained


def check_sentence_model(pretrained: Pretrained) -> None:
    """Refuse a model that reads no text, or whose own code is not allowed."""
    base = base_of(pretrained)
    loading_options(base)
    modules = sentence_modules(base)
    has_its_own_layout = modules and Path(modules[0]["path"]) != Path()
    if not (has_its_own_layout or is_static(base)):
        check_text_model(base, None)


def expected_prefix(pretrained: Pretrained) -> str:
    """What to put before both records of a pair. A model's default prompt needs none, since it is always applied."""
    if tuning := Tuning.of(pretrained.model):
        return tuning.prefix
    config = read_json(pretrained, "config_sentence_transformers.json", {})
    if config.get("default_prompt_name"):
        return ""
    prompts: dict[str, str] = {name.lower(): text for name, text in (config.get("prompts") or {}).items() if text}
    for name in _FOR_SIMILARITY:
        if name in prompts:
            return prompts[name]
    # A model that has no prompt for its documents reads plain text, and its query prompt is only for searching.
    if "query" in prompts and prompts.keys() & {"document", "passage"}:
        return prompts["query"]
    return _E5_PREFIX if _is_e5(Path(pretrained.model)) else ""


def _is_e5(model: Path) -> bool:
    """E5's files list no prompt. It is known by its name, or in a folder by its model card."""
    card = model / "README.md"
    return bool(_E5.search(model.name)) or (card.is_file() and _E5_CARD in card.read_text("utf-8", "replace"))
