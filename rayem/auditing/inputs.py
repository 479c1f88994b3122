"""The files or tables that an audit is given, and the matcher that each set of scores stands for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

from rayem.datasets.formats.in_memory import Input, as_input
from rayem.errors import InputError
from rayem.schema import ENSEMBLE
from rayem.storage import Location


@dataclass(frozen=True)
class AuditInputs:
    pairs: Input
    scores: dict[str, Input]
    valid_scores: dict[str, Input]
    records: list[Input]
    truth: Input | None = None
    valid: Input | None = None
    train: Input | None = None

    @property
    def sets(self) -> dict[str, tuple[Input, dict[str, Input]]]:
        """Each set of pairs that was given, with its scores."""
        sets = {"test": (self.pairs, self.scores), "valid": (self.valid, self.valid_scores), "train": (self.train, {})}
        return {name: (pairs, scores) for name, (pairs, scores) in sets.items() if pairs}

    @property
    def checksums(self) -> dict[str, str]:
        given = {"pairs": self.pairs, "truth": self.truth, "valid": self.valid, "train": self.train}
        given |= {f"records {place}" if place else "records": each for place, each in enumerate(self.records)}
        given |= {f"scores of {name}": each for name, each in self.scores.items()}
        given |= {f"valid_scores of {name}": each for name, each in self.valid_scores.items()}
        return {name: each.checksum() for name, each in given.items() if each}


def named_scores(given: Any, names: list[str] | None = None) -> dict[str, Input]:
    """Each matcher's scores by its name. Scores without one take that in the same place of `names`, or their file's."""
    if isinstance(given, Mapping):
        named = [(str(name), as_input(each, "scores")) for name, each in given.items()]
    else:
        several = isinstance(given, list | tuple) and all(isinstance(each, str | PathLike) for each in given)
        listed = given if several else [given] * (given is not None)
        named = [_named(each, names if names and len(names) == len(listed) else [], n) for n, each in enumerate(listed)]
    for place, (name, scores) in enumerate(named):
        if name in (ENSEMBLE, "", *dict(named[:place])):
            raise InputError(f"{scores}: the matcher name {name!r} is taken. Give each file its own, as NAME=FILE.")
    return dict(named)


def _named(given: Any, names: list[str], place: int) -> tuple[str, Input]:
    if isinstance(given, str | PathLike):
        name, mark, path = fspath(given).partition("=")
        if mark and "/" not in name and not Location.of(given).exists():
            return name, Location.of(path)
    scores = as_input(given, "score")
    name = re.sub(r"([._-](scores?|preds))?\.\w+(\.gz)?$", "", scores.name)
    return names[place] if names and name not in names else name, scores
