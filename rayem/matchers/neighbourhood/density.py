"""Measure, without labels, how many duplicates the records of a table have.

A record's nearest neighbours say much where its entity has many records, and mislead where it has two. The records of
training entities would hide that the other entities are small, so they are measured apart.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.matchers.base import Pairs, Records
from rayem.matchers.columns import ColumnSettings
from rayem.matchers.neighbourhood.spaces import SPACES
from rayem.matchers.neighbourhood.survey import Survey
from rayem.text import as_json

_LOOKED_AT = 8000
_MEASURED = 1000
_NEIGHBOURS = 20
_FEWEST = 20
"""The fewest records outside the training entities that give a measurement."""
Score = Callable[[Pairs], np.ndarray]


def checksums(records: pl.DataFrame) -> np.ndarray:
    """Return a checksum of each record's content, by which a training record is known in any table."""
    return np.array([zlib.crc32(text.encode()) for text in as_json(records)], np.uint32)


@dataclass(frozen=True)
class Density:
    """The measurements of one table."""

    records: Records
    survey: Survey
    settings: ColumnSettings
    training_records: np.ndarray
    """The `checksums` of the training records."""

    def in_training(self, train: Pairs, score: Score) -> float:
        """Return the mean number of a training record's nearest neighbours that `score` calls a match."""
        rows = train.distinct_rows[0]
        rows = rows[np.argsort(self.survey.place[rows])][:: len(rows) // _MEASURED + 1]
        return self._duplicates(rows, score)[1].sum(axis=1).mean()

    def of_unseen(self, score: Score) -> float:
        """Return that number for the records outside the training entities, or 0 where there are too few of those.

        A record is taken to be of a training entity if a fifth of its matches are training records.
        """
        rows = self.untrained_rows()
        if len(rows) < _FEWEST:
            return 0
        near, match = self._duplicates(rows, score)
        trained_on = self._is_trained_on(near.ravel()).reshape(near.shape)
        counts = match.sum(axis=1)[5 * (match & trained_on).sum(axis=1) <= match.sum(axis=1)]
        return counts.mean() if len(counts) >= _FEWEST else 0

    def untrained_rows(self) -> np.ndarray:
        """Return a sample of the records that are in no training pair. The order of the table has no say in it."""
        rows = np.argsort(self.survey.place)[:: len(self.survey.place) // _LOOKED_AT + 1]
        rows = rows[~self._is_trained_on(rows)]
        return rows[:: len(rows) // _MEASURED + 1]

    def neighbour_pairs(self, rows: np.ndarray, count: int) -> Pairs:
        """Pair each record in `rows` with its nearest neighbours, record by record."""
        near = self.survey.neighbours[SPACES.index("walks"), rows, :count].astype(np.int64)
        return Pairs(self.records, rows.repeat(count), near.ravel())

    def _is_trained_on(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(checksums(self.settings.chosen(self.records.table[rows])), self.training_records)

    def _duplicates(self, rows: np.ndarray, score: Score) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest neighbours of the records in `rows`, and which of them `score` calls a match."""
        pairs = self.neighbour_pairs(rows, _NEIGHBOURS)
        match = (score(pairs) > 0.5) & (pairs.left_rows != pairs.right_rows)
        return pairs.right_rows.reshape(len(rows), -1), match.reshape(len(rows), -1)
