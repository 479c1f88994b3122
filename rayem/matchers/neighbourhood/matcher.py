"""`boosted`'s trees, given features of both records' nearest neighbours as well as those of the pair."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs
from rayem.matchers.classic.boosted import Boosted, BoostedSettings, Examples
from rayem.matchers.columns import chosen_columns
from rayem.matchers.context import Context
from rayem.matchers.neighbourhood.survey import Survey, Surveyor
from rayem.matchers.neighbourhood.thinning import thinned
from rayem.schema import only
from rayem.settings import Listed
from rayem.storage import table_checksum

_SURVEY = "survey.safetensors"


class NeighbourhoodSettings(BoostedSettings):
    trees: PositiveInt = 300
    learning_rate: PositiveFloat = 0.06
    thinned_to: Listed[Annotated[int, Field(ge=2)]] = (2, 2, 3, 5)
    """For each of these numbers, training also sees the table thinned to that many records per entity."""
    thinned_weight: PositiveFloat = 0.15
    """The training weight of a pair from a thinned table."""


class Neighbourhood(Boosted):
    """Boosted trees that also read a `Survey`, which holds the nearest neighbours of every record in the table.

    The survey of the training table is stored with the model, and is used again when that very table is scored.
    """

    settings_type = NeighbourhoodSettings
    settings: NeighbourhoodSettings
    transductive = True
    _surveyed: tuple[str, Survey]

    def _surveyor(self, records: pl.DataFrame) -> Surveyor:
        return Surveyor(tuple(chosen_columns(records.schema, self.settings.columns)))

    def _checksum(self, records: pl.DataFrame) -> str:
        return table_checksum(only(records, self._surveyor(records).columns))

    def _survey(self, records: pl.DataFrame) -> Survey:
        return self._surveyed[1] if self._checksum(records) == self._surveyed[0] else self._surveyor(records)(records)

    def features(self, pairs: Pairs) -> np.ndarray:
        survey = pairs.records.derive(self._survey)
        return np.hstack([super().features(pairs), survey.features(pairs.left_rows, pairs.right_rows)])

    def examples(self, train: Pairs, context: Context) -> Iterator[Examples]:
        """Yield the training pairs' features, labels and weights, and then those of each thinned table's pairs."""
        table, rng = train.records.table, np.random.default_rng(context.seed)
        surveyor = self._surveyor(table)
        self._surveyed = self._checksum(table), train.records.derive(surveyor)
        yield from super().examples(train, context)
        for size in self.settings.thinned_to:
            if thinned_table := thinned(train, self._surveyed[1], size, rng):
                rows, pairs = thinned_table
                surveyed = surveyor(table[rows]).features(*rows.searchsorted([pairs.left_rows, pairs.right_rows]))
                weights = np.full(len(pairs), self.settings.thinned_weight)
                yield np.hstack([super().features(pairs), surveyed]), pairs.labels, weights

    def save(self, folder: Path) -> None:
        from safetensors.numpy import save_file

        super().save(folder)
        checksum, survey = self._surveyed
        save_file({each.name: getattr(survey, each.name) for each in fields(survey)}, folder / _SURVEY)
        (folder / "surveyed.txt").write_text(checksum)

    def load(self, folder: Path, device: str) -> None:
        from safetensors.numpy import load_file

        super().load(folder, device)
        self._surveyed = (folder / "surveyed.txt").read_text(), Survey(**load_file(folder / _SURVEY))
