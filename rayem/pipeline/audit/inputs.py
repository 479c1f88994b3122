"""The files that an audit is given, and the matcher that each file of scores stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rayem.datasets.formats.tables import parquet_files
from rayem.errors import InputError
from rayem.pipeline.sources import checksums
from rayem.schema import ENSEMBLE
from rayem.storage import Location, fingerprint


@dataclass(frozen=True)
class AuditFiles:
    pairs: Location
    scores: dict[str, Location]
    records: Location | None = None
    valid: Location | None = None
    valid_scores: dict[str, Location] = field(default_factory=dict)
    train: Location | None = None

    @property
    def sets(self) -> dict[str, tuple[Location, dict[str, Location]]]:
        """Each file of pairs that was given, with its files of scores."""
        found = {"test": (self.pairs, self.scores), "valid": (self.valid, self.valid_scores), "train": (self.train, {})}
        return {name: (file, scores) for name, (file, scores) in found.items() if file}

    @property
    def checksums(self) -> dict[str, str]:
        own = {"pairs": self.pairs, "records": self.records, "valid": self.valid, "train": self.train}
        named = {
            f"{kind} of {name}": file
            for kind in ("scores", "valid_scores")
            for name, file in getattr(self, kind).items()
        }
        return {
            name: fingerprint(sorted(checksums(parquet_files(file) or [file]).values()))
            for name, file in (own | named).items()
            if file
        }


def named_files(given: Sequence[str | tuple[str, str]], names: list[str] | None = None) -> dict[str, Location]:
    """`NAME=FILE`, or a file alone. That takes the name in the same place of `names`, or else its own."""
    found: dict[str, Location] = {}
    for place, text in enumerate(given):
        name, mark, path = text.partition("=") if isinstance(text, str) else (text[0], "=", text[1])
        if isinstance(text, str) and (not mark or "/" in name or Location.of(text).exists()):
            path, name = text, re.sub(r"([._-](scores?|preds))?\.\w+(\.gz)?$", "", Location.of(text).name)
            name = names[place] if names and len(names) == len(given) and name not in names else name
        if name in found or name in (ENSEMBLE, ""):
            raise InputError(f"{path}: the matcher name {name!r} is taken. Give each file its own, as NAME=FILE.")
        found[name] = Location.of(path)
    return found
