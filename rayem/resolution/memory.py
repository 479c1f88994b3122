"""The memory that a whole table takes in the driver, and the refusal of a table that cannot fit there."""

from rayem.errors import InputError
from rayem.resolution.recipe import Blocker
from rayem.resolution.table import Table
from rayem.runtime.container import memory_limit

_AT_REST = 0.8e9
_COPIES_OF_THE_TEXT, _BYTES_PER_NEIGHBOUR = 8, 190
"""From the peaks in `jobs/perf/whole_table.py`, with what the driver puts into Ray's object store."""


def neighbours_each(table: Table, blocker: Blocker) -> float:
    """How many neighbours a record lists, or how many of the user's candidates it has on average."""
    if table.own_pairs is None:
        return min(blocker.neighbours or 0, table.height)
    return 2 * table.own_pairs.height / table.height


def driver_gigabytes(table: Table, blocker: Blocker) -> float:
    text = _COPIES_OF_THE_TEXT * table.attributes(blocker.attributes).estimated_size()
    return (_AT_REST + text + _BYTES_PER_NEIGHBOUR * neighbours_each(table, blocker) * table.height) / 1e9


def check_driver(table: Table, blocker: Blocker) -> None:
    needed = driver_gigabytes(table, blocker)
    present = memory_limit() / 1e9
    if needed > present:
        raise InputError(
            f"{table.origin}: {table.height:,} records with {neighbours_each(table, blocker):,.0f} neighbours each "
            f"need about {needed:,.1f} GB in this process, and its machine or container has {present:,.1f} GB. "
            "Give fewer --neighbours, or a larger head node."
        )
