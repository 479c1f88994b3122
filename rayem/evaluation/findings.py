"""The tables that an evaluation gives, collected row by row."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rayem.notices import Notices
from rayem.schema import FAIRNESS, KEYS, RESULTS, conform

_FIXED_SHAPES = {"results": RESULTS, "fairness": FAIRNESS}


@dataclass
class Findings:
    notices: Notices = field(default_factory=Notices)
    _parts: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def add(self, name: str, keys: dict[str, Any], table: pl.DataFrame) -> None:
        if table.height:
            columns = [pl.lit(value, KEYS[key]).alias(key) for key, value in keys.items()]
            self._parts.setdefault(name, []).append(table.select(*columns, pl.all()))

    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables by name. `results` and `fairness` are always there, and any other only where it has rows."""
        tables = {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in self._parts.items()}
        return tables | {
            name: conform(tables.get(name, pl.DataFrame()), shape) for name, shape in _FIXED_SHAPES.items()
        }
