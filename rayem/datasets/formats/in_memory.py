"""Tables that the caller holds in memory. They serve wherever a file does."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from rayem.errors import InputError
from rayem.storage import Location, table_checksum


@dataclass(frozen=True, eq=False)
class InMemory:
    """A table, with the role by which messages name it, such as `records`."""

    name: str
    table: pl.DataFrame

    def __str__(self) -> str:
        return f"the {self.name} table"

    def checksum(self) -> str:
        return table_checksum(self.table)


Input = Location | InMemory
"""Where a table is read from."""


def as_input(given: Any, role: str) -> Input:
    """From a path, from a Polars, pandas or Arrow table, or from one column of scores."""
    if isinstance(given, str | PathLike):
        return Location.of(given)
    try:
        return InMemory(role, _as_polars(given, role))
    except (TypeError, ValueError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise InputError(f"The {role} table cannot be read ({error}). Give each column one type.") from None


def _as_polars(table: Any, role: str) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, list | np.ndarray | pl.Series | pa.Array | pa.ChunkedArray) or getattr(table, "ndim", 0) == 1:
        return pl.Series("score", table, strict=False).to_frame()
    if hasattr(table, "reset_index"):
        # A named pandas index is a column to its user; most often the id.
        return pl.from_pandas(table.reset_index(drop=not any(table.index.names)))
    if hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    raise InputError(f"{role} is a {type(table).__name__}. Give a path, or a Polars, pandas or Arrow table.")
