"""The memory that a whole table takes in the driver, and the refusal of a table that cannot fit there."""

import polars as pl
import psutil

from rayem.errors import InputError

_AT_REST = 0.8e9
_COPIES_OF_THE_TEXT, _BYTES_PER_NEIGHBOUR = 8, 190
"""From the peaks in `jobs/perf/whole_table.py`, with what the driver puts into Ray's object store."""


def driver_gigabytes(records: pl.DataFrame, neighbours: float) -> float:
    """The peak for a table whose records each list so many neighbours."""
    return (
        _AT_REST + _COPIES_OF_THE_TEXT * records.estimated_size() + _BYTES_PER_NEIGHBOUR * neighbours * records.height
    ) / 1e9


def check_driver(records: pl.DataFrame, neighbours: float, origin: str) -> None:
    needed, present = driver_gigabytes(records, neighbours), psutil.virtual_memory().total / 1e9
    if needed > present:
        raise InputError(
            f"{origin}: {records.height:,} records with {neighbours:,.0f} neighbours each need about {needed:,.1f} GB "
            f"in this process, and this machine has {present:,.1f} GB. Give fewer --neighbours, or a larger head node."
        )
