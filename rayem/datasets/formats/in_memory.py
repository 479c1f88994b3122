"""Tables that the caller holds in memory. They serve wherever a file does."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from rayem.datasets.formats.column_types import from_arrow, plain_columns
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


INDEX = "(index)"
"""The name that a table's unnamed index gets, whether pandas holds it or saved it."""


def as_input(given: Any, role: str) -> Input:
    """From a path, from a Polars, pandas or Arrow table, or from one column of scores."""
    if isinstance(given, str | PathLike):
        return Location.of(given)
    try:
        return InMemory(role, plain_columns(_as_polars(given, role)))
    except (TypeError, ValueError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise InputError(f"The {role} table cannot be read ({error}). Give each column one type.") from None


def as_inputs(given: Any, role: str) -> list[Input]:
    """One table or several: a list of them, or a mapping from their sources' names to tables in memory."""
    if isinstance(given, Mapping) and given and all(hasattr(each, "columns") for each in given.values()):
        return [as_input(each, str(name)) for name, each in given.items()]
    if not isinstance(given, list | tuple):
        return [as_input(given, role)]
    return [as_input(each, f"{role}-{number}" if given[1:] else role) for number, each in enumerate(given, 1)]


def _as_polars(table: Any, role: str) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame | pl.DataFrame):
        return table.lazy().collect()
    if hasattr(table, "nlevels"):
        # A pandas index of pairs, which is how recordlinkage gives its links.
        table = table.to_frame()[[]]
    if hasattr(table, "reset_index"):
        return _from_pandas(table.to_frame("score") if table.ndim == 1 else table, role)
    if isinstance(table, list | np.ndarray | pl.Series | pa.Array | pa.ChunkedArray):
        return pl.Series("score", table, strict=False).to_frame()
    if hasattr(table, "__arrow_c_stream__"):
        return from_arrow(pa.table(table), f"The {role} table")
    raise InputError(f"{role} is a {type(table).__name__}. Give a path, or a Polars, pandas or Arrow table.")


def _from_pandas(table: Any, role: str) -> pl.DataFrame:
    """An index is a column to its user. A named one is most often the id, and one of two levels a pair's ids."""
    names = list(table.index.names)
    if len(names) == 2 and (names[0] == names[1] or None in names) and "left_id" not in table.columns:
        names = ["left_id", "right_id"]
    names = [name or (INDEX if len(names) == 1 else f"level_{level}") for level, name in enumerate(names)]
    columns = table.rename_axis(names).reset_index(drop=set(names) <= set(table.columns)).rename(columns=str)
    return from_arrow(pa.Table.from_pandas(columns, preserve_index=False), f"The {role} table")
