"""Arrow's rarer column types, as the text and numbers that the rest of rayem works with."""

import hashlib
import json
import uuid
from typing import Any

import polars as pl
import pyarrow as pa

from rayem.errors import InputError, cause

_NOT_JSON = ("Binary", "Duration", "Time", "Decimal")
"""Polars cannot write a list or a struct as JSON if it holds one of these."""


def from_arrow(table: pa.Table | pa.RecordBatch, origin: str) -> pl.DataFrame:
    columns = []
    for name, column in zip(table.schema.names, table.columns, strict=True):
        try:
            if column.type == pa.uuid() or pa.types.is_interval(column.type):
                column = pa.array([None if each is None else str(each) for each in column.to_pylist()], pa.string())
            columns.append(pl.Series(name, column))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException) as error:
            remedy = "Cast it to text, or remove it."
            raise InputError(f"{origin}: the column {name!r} cannot be read ({cause(error)}). {remedy}") from None
    if len(set(table.schema.names)) < len(columns):
        raise InputError(f"{origin}: two of its columns have one name. Rename one of them.")
    return plain_columns(pl.DataFrame(columns))


def plain_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Durations become seconds, and objects text. Bytes stay, since they may be pictures."""
    return pl.DataFrame([_plain(column) for column in table])


def _plain(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if isinstance(column.dtype, pl.Struct) and column.struct.schema.get("bytes") == pl.Binary:
        # This is how Hugging Face data sets store a picture.
        return column.struct.field("bytes").alias(column.name)
    if column.dtype == pl.Object or (column.dtype.is_nested() and any(kind in str(column.dtype) for kind in _NOT_JSON)):
        return pl.Series(column.name, list(map(_as_text, column.to_list())), pl.String)
    return column


def _as_text(value: Any) -> str | None:
    def shortened(part: Any) -> str:
        return hashlib.sha256(part).hexdigest()[:16] if isinstance(part, bytes) else str(part)

    if isinstance(value, list | dict):
        return json.dumps(value, default=shortened, ensure_ascii=False)
    return None if value is None else str(value)


def bytes_as_ids(column: pl.Series) -> pl.Series:
    """Sixteen bytes are a UUID, as databases store them. Other bytes are given in hexadecimal, unless they are text."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        if not (column.bin.size() == 16).all():
            return column.bin.encode("hex")
    return pl.Series(column.name, [each and str(uuid.UUID(bytes=each)) for each in column], pl.String)
