"""The memory, disk and time that a whole table takes, and the refusal of one that the driver cannot hold."""

from dataclasses import dataclass
from typing import Self

from rayem.compute.compute import Work
from rayem.errors import InputError
from rayem.resolution.recipe import Blocker
from rayem.resolution.table import Table
from rayem.runtime.container import memory_limit
from rayem.search.neighbours import DEFAULT_NEIGHBOURS

_AT_REST, _COPIES_OF_THE_TEXT, _PER_RECORD = 0.9e9, 3, 530
"""The driver's bytes in a sweep. These and the figures below are from `jobs/perf/whole_table.py`."""
_SHORT_RECORD = 63
"""The bytes of text in one of the generated records that were measured."""
_KEPT_PER_TEXT, _KEPT_PER_NEIGHBOUR = 25, 140
"""The bytes that the steps hand on to each other, for each byte of text and for each neighbour of a record."""
_SECONDS_PER_TEXT, _SECONDS_PER_NEIGHBOUR = 3e-6, 18e-6


@dataclass(frozen=True)
class TableNeeds:
    """An estimate for a sweep of `boosted`. `rayem resolve` takes less."""

    records: int
    text: float
    """The bytes of the compared columns."""
    neighbours: float
    """How many a record lists, or how many of the user's candidates it has on average."""
    is_sharded: bool

    @classmethod
    def of(cls, table: Table, blocker: Blocker) -> Self:
        own, text = table.own_pairs, table.attributes(blocker.attributes).estimated_size()
        neighbours = min(blocker.neighbours or 0, table.height) if own is None else 2 * own.height / table.height
        return cls(table.height, text, neighbours, table.compute.on_ray(Work.WHOLE_TABLE, table.height))

    @classmethod
    def of_short_records(cls, records: int) -> Self:
        return cls(records, _SHORT_RECORD * records, DEFAULT_NEIGHBOURS, True)

    @property
    def _kept(self) -> float:
        return _KEPT_PER_TEXT * self.text + _KEPT_PER_NEIGHBOUR * self.neighbours * self.records

    @property
    def driver_bytes(self) -> float:
        own = _AT_REST + _COPIES_OF_THE_TEXT * self.text + _PER_RECORD * self.records
        return own if self.is_sharded else own + self._kept

    def __str__(self) -> str:
        disk = f"{self._kept / 1e9:,.1f} GB of storage and at most as much on each node's disk, " * self.is_sharded
        seconds = _SECONDS_PER_TEXT * self.text + _SECONDS_PER_NEIGHBOUR * self.neighbours * self.records
        return f"about {self.driver_bytes / 1e9:,.1f} GB in the driver, {disk}and {seconds / 60 + 1:,.0f} core-minutes"


def check_driver(table: Table, blocker: Blocker) -> None:
    needs = TableNeeds.of(table, blocker)
    if needs.driver_bytes > (present := memory_limit()):
        remedy = "Use a larger head node" if needs.is_sharded else "Give fewer --neighbours, or use a larger machine"
        raise InputError(
            f"{table.origin}: {table.height:,} records with {needs.neighbours:,.0f} neighbours each need about "
            f"{needs.driver_bytes / 1e9:,.1f} GB in this process, and its machine or container has "
            f"{present / 1e9:,.1f} GB. {remedy}."
        )


def in_general() -> str:
    """What `rayem check` says, which is given no table."""
    million = TableNeeds.of_short_records(1_000_000)
    most = max(memory_limit() - _AT_REST, 0) / (million.driver_bytes - _AT_REST)
    return f"A million short records take {million}. This driver has room for about {most:,.0f} million."
