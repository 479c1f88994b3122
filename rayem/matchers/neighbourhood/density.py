"""Measure, without labels, how many duplicates the records of a table have.

A record's nearest neighbours say much where its entity has many records, and mislead where it has two. The records of
training entities would hide that the other entities are small, so they are measured apart.
"""

import zlib
from collections.abc import Callable

import numpy as np
import polars as pl

from rayem.matchers.base import Pairs, Records
from rayem.matchers.neighbourhood.spaces import SPACES
from rayem.matchers.neighbourhood.survey import Survey

_LOOKED_AT, _MEASURED, _NEIGHBOURS = 8000, 1000, 20
_FEWEST = 20
"""The fewest records outside the training entities that give a measurement."""


def checksums(records: pl.DataFrame) -> np.ndarray:
    """Return a checksum of each record's content, by which a training record is known in any table."""
    texts = records.select(pl.struct(pl.all()).struct.json_encode()).to_series()
    return np.array([zlib.crc32(text.encode()) for text in texts], np.uint32)


def neighbour_pairs(records: Records, survey: Survey, rows: np.ndarray, count: int = _NEIGHBOURS) -> Pairs:
    """Pair each record in `rows` with its nearest neighbours, record by record."""
    near = survey.neighbours[SPACES.index("walks"), rows, :count].astype(np.int64)
    return Pairs(records, rows.repeat(count), near.ravel())


def untrained_rows(survey: Survey, is_trained_on: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return a sample of the records that are in no training pair. The order of the table has no say in it."""
    rows = np.argsort(survey.place)[:: len(survey.place) // _LOOKED_AT + 1]
    rows = rows[~is_trained_on(rows)]
    return rows[:: len(rows) // _MEASURED + 1]


def _duplicates(
    records: Records, survey: Survey, rows: np.ndarray, score: Callable[[Pairs], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest neighbours of the records in `rows`, and which of them `score` calls a match."""
    pairs = neighbour_pairs(records, survey, rows)
    match = (score(pairs) > 0.5) & (pairs.left_rows != pairs.right_rows)
    return pairs.right_rows.reshape(len(rows), -1), match.reshape(len(rows), -1)


def training_density(train: Pairs, survey: Survey, score: Callable[[Pairs], np.ndarray]) -> float:
    """Return the mean number of a training record's nearest neighbours that `score` calls a match."""
    rows = np.union1d(train.left_rows, train.right_rows)
    rows = rows[np.argsort(survey.place[rows])][:: len(rows) // _MEASURED + 1]
    return float(_duplicates(train.records, survey, rows, score)[1].sum(axis=1).mean())


def unseen_density(
    records: Records, survey: Survey, score: Callable[[Pairs], np.ndarray], is_trained_on: Callable[..., np.ndarray]
) -> float | None:
    """Return that number for the records outside the training entities, or None where there are too few of those.

    `is_trained_on` tells for some rows whether each is a training record. A record is taken to be of a training entity
    if a fifth of its matches are training records.
    """
    if len(rows := untrained_rows(survey, is_trained_on)) < _FEWEST:
        return None
    near, match = _duplicates(records, survey, rows, score)
    trained_on = is_trained_on(near.ravel()).reshape(near.shape)
    counts = match.sum(axis=1)[5 * (match & trained_on).sum(axis=1) <= match.sum(axis=1)]
    return float(counts.mean()) if len(counts) >= _FEWEST else None
