"""What a run has spent and been answered, in its own folder, so that a job on a new cluster goes on from there."""

import uuid
from typing import NamedTuple

import polars as pl

from rayem.matchers.paid.answers import COLUMNS, Row
from rayem.matchers.paid.limits import Spending
from rayem.storage import Location, read_manifest, write_manifest


class Account(NamedTuple):
    """One trial's part of the ledger in `folder`. All the trials there share their answers."""

    folder: Location
    trial: str

    @property
    def _spending(self) -> Location:
        return self.folder / "spending" / self.trial

    def read_spending(self) -> Spending:
        spent = read_manifest(self._spending, "spending") or {"requests": 0, "money": 0}
        remedy = f"The same command stops here again. To let it spend as much once more, remove {self._spending}."
        return Spending(spent["requests"], spent["money"], remedy)

    def write_spending(self, spending: Spending) -> None:
        write_manifest(self._spending, "spending", {"requests": spending.requests, "money": spending.money})

    def read_answers(self) -> list[Row]:
        return [row for file in (self.folder / "answers").children() for row in file.read_table().rows()]

    def add_answers(self, rows: list[Row]) -> None:
        if rows:
            table = pl.DataFrame(rows, schema=COLUMNS, orient="row")
            (self.folder / "answers" / f"{uuid.uuid4().hex}.parquet").write_table(table)
