"""Tables in memory, which go the way of any Parquet file."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from rayem.errors import InputError
from rayem.storage import Location

_PREFIX = "rayem-given-"


def as_given(text: str) -> str:
    """`text`, with the name that the user knows in place of a table's passing file."""
    return re.sub(rf"{re.escape(tempfile.gettempdir())}/{_PREFIX}\w+/\d+/(\w+)\.parquet", r"the \1 table", text)


def as_polars(table: Any, what: str) -> pl.DataFrame:
    """From a Polars, pandas or Arrow table, or from one column of scores."""
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if (
            isinstance(table, list | np.ndarray | pl.Series | pa.Array | pa.ChunkedArray)
            or getattr(table, "ndim", 0) == 1
        ):
            return pl.Series("score", table, strict=False).to_frame()
        if hasattr(table, "reset_index"):
            # A named pandas index is a column to its user; most often the id.
            return pl.from_pandas(table.reset_index(drop=not any(table.index.names)))
        if hasattr(table, "__arrow_c_stream__"):
            return pl.DataFrame(table)
    except (TypeError, ValueError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise InputError(f"The {what} table cannot be read ({error}). Give each column one type.") from None
    raise InputError(f"{what} is a {type(table).__name__}. Give a path, or a Polars, pandas or Arrow table.")


@contextmanager
def as_files() -> Iterator[Callable[[Any, str], Any]]:
    """Yields a function from a path or a table, and its role, to a path. None stays None."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:

        def path(given: Any, what: str) -> str | None:
            if given is None:
                return None
            if isinstance(given, str | PathLike):
                return fspath(given)
            file = Path(folder) / str(len(list(Path(folder).iterdir()))) / f"{what}.parquet"
            Location.of(file).write_table(as_polars(given, what))
            return str(file)

        try:
            yield path
        except InputError as error:
            raise InputError(as_given(str(error))) from None
