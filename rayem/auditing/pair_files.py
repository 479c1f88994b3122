"""One file of pairs or scores, read once, chunk by chunk, and reduced to a few numbers for each pair."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.datasets.answers import DRAW, SILENT, Answers
from rayem.datasets.formats.in_memory import INDEX, Input
from rayem.datasets.formats.tables import find_column
from rayem.datasets.pair_sides import Sides
from rayem.datasets.pairs import DECISION_NAMES, PairTable, read_pair_chunks
from rayem.datasets.review_sheets import WEIGHT
from rayem.datasets.scores import PAIR_ID_NAMES, OwnDecisions, ScoreColumn
from rayem.datasets.values import as_ids, as_text, whole_numbers
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.schema import RECORD_ID, only
from rayem.storage import Location
from rayem.storage.spill import Spill

ROW_NUMBERS = ("(rows from 0)", "(rows from 1)")


class Checksums(NamedTuple):
    """Two sums of a column's hashes. Two files with the same values in another order agree only in the first."""

    values: int = 0
    order: int = 0

    def with_more(self, hashes: pl.Series, rows: pl.Series) -> "Checksums":
        placed = hashes.to_numpy() * (rows.hash().to_numpy() | 1)
        return Checksums((self.values + int(hashes.to_numpy().sum())) % 2**64, (self.order + int(placed.sum())) % 2**64)


def _hashes(column: pl.Series) -> pl.Series:
    return whole_numbers(as_text(column)).hash()


class PairFile:
    """It is opened to see its columns in `first`, told what to take from them, and then read.

    After that, `chunks` has each pair's `row` from 1 and its two places in `sides` as `left` and `right`. Where the
    file has them, it also has `label`, `score`, and hashes of the `pair_id` and the `index`.
    """

    def __init__(self, file: Input, config: Config) -> None:
        self.file = file
        self.origin = str(file)
        self._config = config
        self._rest = read_pair_chunks(file, config.columns, config.read)
        self.first = next(self._rest)
        if isinstance(file, Answers):
            self.first = replace(self.first, origin=self.origin, two_id_spaces=file.two_id_spaces)
        self.has_ids = self.first.has_ids
        self.label: str | None = None
        self.is_weighted = isinstance(file, Answers)
        """Whether it is a weighted sample. Its chunks then have a `weight`, a `draw` and `silent`, and null labels."""
        self.score: ScoreColumn | None = None
        self.pair_id = find_column(self.first.own.columns, PAIR_ID_NAMES)
        self.ids_are_pair_id = False
        """Whether the two ids only number the rows, and so name the pair and not its records."""
        self.pair_groups: list[str] = []
        """The group columns that belong to the pair. Both its sides get their values."""
        self.checksums: dict[str, Checksums] = {}
        self.matches = self.unlike_itself = 0
        """The rows labelled a match, and those with one id on both sides that are labelled a non-match."""

    def read(self, side_columns: Collection[str], scratch: Location, notices: Notices, *, by_row: bool) -> None:
        """`by_row` says that the file may be joined row for row, so that the order of its columns must be known."""
        self.has_ids &= not self.ids_are_pair_id
        kept = [name for name in side_columns if name != RECORD_ID or self.has_ids]
        sides = Sides(), Sides()
        self.chunks = Spill(self._reduced(kept, sides, notices, by_row), scratch)
        self.sides = [each.table for each in sides]
        self.sizes = list(map(len, sides))

    def _reduced(
        self, kept: list[str], sides: tuple[Sides, Sides], notices: Notices, by_row: bool
    ) -> Iterator[pl.DataFrame]:
        columns = self._config.columns
        done = 0
        doubtful = 0
        others = [name for name in self.first.own.columns if self.score and name not in (self.score.name, self.label)]
        decided = find_column(others, ["match", *DECISION_NAMES])
        decisions = decided and OwnDecisions(decided, self._config.audit.threshold)
        for pairs in chain([self.first], self._rest):
            rows = pl.int_range(done + 1, done + pairs.height + 1, eager=True)
            chunk: dict[str, pl.Series | np.ndarray] = {"row": rows}
            for name, side, distinct in zip(("left", "right"), (pairs.left, pairs.right), sides, strict=True):
                chunk[name] = distinct.add(
                    pl.DataFrame([*only(side, kept), *only(pairs.own, self.pair_groups)]), pairs.height
                )
            if self.is_weighted:
                names = {"label": "label", "weight": WEIGHT, "draw": DRAW, "silent": SILENT}
                chunk |= {name: pairs.own[column] for name, column in names.items()}
            elif self.label:
                chunk["label"] = labels = pairs.need_labels(columns) == 1
                self.matches += int(labels.sum())
                doubtful += pairs.doubtful_labels(columns)
                if self.has_ids:
                    self.unlike_itself += int((~labels & (pairs.left[RECORD_ID] == pairs.right[RECORD_ID])).sum())
            if self.score:
                chunk["score"] = scores = self.score.of(pairs)
                if decisions:
                    decisions.add(pairs, scores)
            if self.ids_are_pair_id:
                chunk["pair_id"] = (pairs.left[RECORD_ID] + "\0" + pairs.right[RECORD_ID]).hash()
            elif self.pair_id and by_row:
                chunk["pair_id"] = as_ids(pairs.own[self.pair_id], pairs.origin, "pair id", None).hash()
            if by_row:
                self._note_order(pairs, rows)
                if pairs.index is not None:
                    chunk["index"] = _hashes(pairs.index)
            done += pairs.height
            yield pl.DataFrame(chunk)
        self.height = done
        if decisions:
            notices.add(*decisions.notices(self.origin))
        if doubtful:
            notices.add(
                f"{self.origin}: {doubtful:,} labels lie between 0 and 1. As in Splink, 0.5 or more is a match."
            )

    def _note_order(self, pairs: PairTable, rows: pl.Series) -> None:
        named = {column.name.lower(): column for column in pairs.own}
        for name, side in (("left", pairs.left), ("right", pairs.right)):
            named |= {f"{name} {column.name.lower()}": column for column in side}
        if pairs.index is not None:
            named |= {INDEX: pairs.index, ROW_NUMBERS[0]: rows - 1, ROW_NUMBERS[1]: rows}
        for name, column in named.items():
            if not column.dtype.is_nested() and column.dtype != pl.Binary:
                self.checksums[name] = self.checksums.get(name, Checksums()).with_more(_hashes(column), rows)
