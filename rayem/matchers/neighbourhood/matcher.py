"""`boosted`'s trees, given features of both records' nearest neighbours as well as those of the pair."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted, BoostedSettings, Examples
from rayem.matchers.columns import chosen_columns
from rayem.matchers.context import Context
from rayem.matchers.neighbourhood.survey import Survey, survey_of
from rayem.matchers.neighbourhood.thinning import thinned
from rayem.matchers.steps import Arrays, TableStep
from rayem.settings import Listed
from rayem.storage import table_checksum
from rayem.work import Mapper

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
    _surveyed: tuple[str, Survey] | None = None
    """The checksum of the training table, and its survey."""
    _latest: tuple[Records, Survey] | None = None

    def table_steps(self, attributes: pl.Schema) -> list[TableStep]:
        return [TableStep("survey", self._survey_arrays, repr(chosen_columns(attributes, self.settings.columns)))]

    def _survey_arrays(self, records: pl.DataFrame, mapper: Mapper) -> Arrays:
        records = self.settings.chosen(records)
        if self._surveyed and self._surveyed[0] == table_checksum(records):
            return self._surveyed[1].arrays
        return survey_of(records, mapper).arrays

    def _survey(self, records: Records) -> Survey:
        if self._latest is None or self._latest[0] is not records:
            self._latest = records, Survey(**records.prepared(*self.table_steps(records.table.schema)))
        return self._latest[1]

    def features(self, pairs: Pairs) -> np.ndarray:
        survey = self._survey(pairs.records)
        return np.hstack([super().features(pairs), survey.features(pairs.left_rows, pairs.right_rows)])

    def examples(self, train: Pairs, context: Context) -> Iterator[Examples]:
        """Yield the training pairs' features, labels and weights, and then those of each thinned table's pairs."""
        table, rng = self.settings.chosen(train.records.table), np.random.default_rng(context.seed)
        self._surveyed = table_checksum(table), self._survey(train.records)
        yield from super().examples(train, context)
        for size in self.settings.thinned_to:
            if thinned_table := thinned(train, self._surveyed[1], size, rng):
                rows, pairs = thinned_table
                surveyed = survey_of(table[rows]).features(*rows.searchsorted([pairs.left_rows, pairs.right_rows]))
                weights = np.full(len(pairs), self.settings.thinned_weight)
                yield np.hstack([super().features(pairs), surveyed]), pairs.labels, weights

    def save(self, folder: Path) -> None:
        from safetensors.numpy import save_file

        super().save(folder)
        assert self._surveyed is not None
        checksum, survey = self._surveyed
        save_file(survey.arrays, folder / _SURVEY)
        (folder / "surveyed.txt").write_text(checksum)

    def load(self, folder: Path, device: str) -> None:
        from safetensors.numpy import load_file

        super().load(folder, device)
        self._surveyed = (folder / "surveyed.txt").read_text(), Survey(**load_file(folder / _SURVEY))
