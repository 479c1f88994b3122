"""`boosted`'s trees, given features of both records' nearest neighbours as well as those of the pair."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted, BoostedSettings, Examples
from rayem.matchers.classic.trees import Trees
from rayem.matchers.columns import chosen_columns
from rayem.matchers.context import Context
from rayem.matchers.neighbourhood.density import (
    checksums,
    neighbour_pairs,
    training_density,
    unseen_density,
    untrained_rows,
)
from rayem.matchers.neighbourhood.spaces import NEIGHBOURS
from rayem.matchers.neighbourhood.survey import IDF_POWER, Survey, survey_of
from rayem.matchers.neighbourhood.thinning import thinned
from rayem.matchers.steps import Arrays, TableStep
from rayem.migrations.matchers import neighbourhood_training
from rayem.settings import Listed
from rayem.storage import table_checksum
from rayem.work import Mapper

_SURVEY, _TRAINING, _DENSE_TREES = "survey.safetensors", "training.safetensors", "dense-trees.txt"
_DENSE = 0.55
"""A table is dense if its `relative_density` is at least this. On validation, half of training's records per entity
gave 0.66 to 0.79 and suited the dense trees, and a quarter gave at most 0.4 and did not."""


class NeighbourhoodSettings(BoostedSettings):
    trees: PositiveInt = 300
    learning_rate: PositiveFloat = 0.06
    thinned_to: Listed[Annotated[int, Field(ge=2)]] = (2, 2, 3, 5)
    """For each of these numbers, training also sees the table thinned to that many records per entity."""
    thinned_weight: PositiveFloat = 0.15
    """The training weight of a pair from a thinned table."""


class Neighbourhood(Boosted):
    """Boosted trees that also read a `Survey`, which holds the nearest neighbours of every record in the table.

    It has two sets of trees. `trees` were also trained on thinned tables, and hold up where entities are small.
    `dense_trees` were not, and score any table whose entities are about as large as those of training.

    The survey of the training table is stored with the model, and is used again when that very table is scored.
    """

    settings_type = NeighbourhoodSettings
    settings: NeighbourhoodSettings
    version = 3
    transductive = True
    dense_trees: Trees | None = None
    _idf_power = IDF_POWER
    _surveyed: tuple[str, Survey] | None = None
    """The checksum of the training table, and its survey."""
    _latest: tuple[Records, Survey] | None = None
    _measured: tuple[Records, bool] | None = None

    def table_steps(self, attributes: pl.Schema) -> list[TableStep]:
        depends_on = repr((chosen_columns(attributes, self.settings.columns), self._idf_power))
        return [TableStep("survey", self._survey_arrays, depends_on)]

    def _survey_arrays(self, records: pl.DataFrame, mapper: Mapper) -> Arrays:
        records = self.settings.chosen(records)
        if self._surveyed and self._surveyed[0] == table_checksum(records):
            return self._surveyed[1].arrays
        return survey_of(records, mapper, self._idf_power).arrays

    def _survey(self, records: Records) -> Survey:
        if self._latest is None or self._latest[0] is not records:
            self._latest = records, Survey(**records.prepared(*self.table_steps(records.table.schema)))
        return self._latest[1]

    def features(self, pairs: Pairs) -> np.ndarray:
        survey = self._survey(pairs.records)
        return np.hstack([super().features(pairs), survey.features(pairs.left_rows, pairs.right_rows)])

    def fit_trees(self, train: Pairs, valid: Pairs, context: Context) -> None:
        survey = self._survey(train.records)
        self._surveyed = table_checksum(self.settings.chosen(train.records.table)), survey
        whole, checked = self.examples(train), self.examples(valid)
        thin = list(self._thinned_examples(train, survey, context.seed))
        self.trees = self.grown([whole, *thin], checked, context)
        self.dense_trees = self.grown([whole], checked, Context(context.seed)) if thin else None
        self._training_records = np.unique(checksums(self.settings.chosen(train.distinct_records)))
        self._training_density = training_density(train, survey, super().score)
        self._scale = self._matching_quantiles(train.records)

    def _matching_quantiles(self, records: Records) -> np.ndarray:
        """Return two rows: quantiles of the scores of `trees` on unlabelled near pairs, and those of `dense_trees`.

        A threshold is tuned on one set's scores, and may be applied to the other's. This puts both on one scale.
        """
        survey, ends = self._survey(records), np.array([[0.0, 1], [0, 1]])
        rows = untrained_rows(survey, partial(self._is_trained_on, records))
        if self.dense_trees is None or not len(rows):
            return ends
        features = self.features(neighbour_pairs(records, survey, rows[::2], NEIGHBOURS // 2))
        scores = [trees.probabilities(features) for trees in (self.trees, self.dense_trees)]
        return np.hstack([ends[:, :1], np.quantile(scores, np.linspace(0, 1, 51), axis=1).T, ends[:, 1:]])

    def _is_trained_on(self, records: Records, rows: np.ndarray) -> np.ndarray:
        return np.isin(checksums(self.settings.chosen(records.table[rows])), self._training_records)

    def _thinned_examples(self, train: Pairs, survey: Survey, seed: int) -> Iterator[Examples]:
        table, rng = self.settings.chosen(train.records.table), np.random.default_rng(seed)
        for size in self.settings.thinned_to:
            if thinned_table := thinned(train, survey, size, rng):
                rows, pairs = thinned_table
                surveyed = survey_of(table[rows]).features(*rows.searchsorted([pairs.left_rows, pairs.right_rows]))
                weights = np.full(len(pairs), self.settings.thinned_weight)
                yield np.hstack([super().features(pairs), surveyed]), pairs.labels, weights

    def relative_density(self, records: Records) -> float:
        """The duplicates that a record outside the training entities has, as a share of a training record's.

        It is 0 where too few such records can be told apart, which is also what very small entities look like.
        """
        density = unseen_density(records, self._survey(records), super().score, partial(self._is_trained_on, records))
        return 0 if density is None else density / max(self._training_density, 1)

    def score(self, pairs: Pairs) -> np.ndarray:
        if self.dense_trees is None:
            return super().score(pairs)
        if self._measured is None or self._measured[0] is not pairs.records:
            self._measured = pairs.records, self.relative_density(pairs.records) >= _DENSE
        if self._measured[1]:
            return self.scored_by(self.dense_trees, pairs)
        return np.asarray(np.interp(super().score(pairs), self._scale[0], self._scale[1]))

    def save(self, folder: Path) -> None:
        from safetensors.numpy import save_file

        super().save(folder)
        assert self._surveyed is not None
        checksum, survey = self._surveyed
        save_file(survey.arrays, folder / _SURVEY)
        (folder / "surveyed.txt").write_text(checksum)
        training = {"records": self._training_records, "density": np.array([self._training_density])}
        save_file(
            training | {"idf_power": np.array([self._idf_power]), "scale": np.ascontiguousarray(self._scale)},
            folder / _TRAINING,
        )
        if self.dense_trees:
            (folder / _DENSE_TREES).write_text(self.dense_trees.text)

    def load(self, folder: Path, device: str) -> None:
        from safetensors.numpy import load_file

        super().load(folder, device)
        self._surveyed = (folder / "surveyed.txt").read_text(), Survey(**load_file(folder / _SURVEY))
        training = neighbourhood_training(folder / _TRAINING)
        self._idf_power = training["idf_power"].item()
        if (folder / _DENSE_TREES).exists():
            self.dense_trees = Trees((folder / _DENSE_TREES).read_text())
            self._training_records = training["records"]
            self._training_density = training["density"].item()
            self._scale = training["scale"]
