"""The tables that an evaluation gives, collected row by row."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rayem.schema import FAIRNESS, KEYS, RESULTS, conform

_FIXED_SHAPES = {"results": RESULTS, "fairness": FAIRNESS}


@dataclass
class Findings:
    notices: list[str] = field(default_factory=list)
    _parts: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def add(self, name: str, keys: dict[str, Any], table: pl.DataFrame) -> None:
        if table.height:
            columns = [pl.lit(value, KEYS[key]).alias(key) for key, value in keys.items()]
            self._parts.setdefault(name, []).append(table.select(*columns, pl.all()))

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def tables(self) -> dict[str, pl.DataFrame]:
        """`results` and `fairness` always; any other only where it has rows."""
        found = {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in self._parts.items()}
        return found | {name: conform(found.get(name, pl.DataFrame()), shape) for name, shape in _FIXED_SHAPES.items()}
