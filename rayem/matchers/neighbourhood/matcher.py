"""`boosted`'s trees, given features of both records' nearest neighbours as well as those of the pair."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors.numpy import load_file, save_file

from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted, BoostedSettings, Examples
from rayem.matchers.classic.trees import Trees
from rayem.matchers.columns import chosen_columns
from rayem.matchers.context import Context
from rayem.matchers.neighbourhood.density import Density, checksums
from rayem.matchers.neighbourhood.spaces import NEIGHBOURS
from rayem.matchers.neighbourhood.survey import IDF_POWER, Survey, survey_of
from rayem.matchers.neighbourhood.thinning import thinned
from rayem.matchers.steps import Arrays, TableStep
from rayem.migrations.matchers import neighbourhood_training
from rayem.settings import Listed
from rayem.storage import table_checksum
from rayem.work import Mapper

_SURVEY = "survey.safetensors"
_TRAINING = "training.safetensors"
_DENSE_TREES = "dense-trees.txt"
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
    version = 5
    transductive = True
    dense_trees: Trees | None = None
    _surveyed: tuple[str, Survey] | None = None
    """The checksum of the training table, and its survey."""
    _idf_power = IDF_POWER
    _training: dict[str, np.ndarray]
    """What choosing between the two sets of trees needs: the training `records`, their `density`, and the `scale`."""

    def table_steps(self, attributes: pl.Schema) -> list[TableStep]:
        depends_on = repr((chosen_columns(attributes, self.settings.columns), self._idf_power))
        return [TableStep("survey", self._survey_arrays, depends_on)]

    def _survey_arrays(self, records: pl.DataFrame, mapper: Mapper) -> Arrays:
        records = self.settings.chosen(records)
        if self._surveyed and self._surveyed[0] == table_checksum(records):
            return self._surveyed[1].arrays
        return survey_of(records, mapper, self._idf_power).arrays

    def _survey(self, records: Records) -> Survey:
        (step,) = self.table_steps(records.table.schema)
        return records.once((Survey, step.depends_on), lambda: Survey(**records.prepared(step)))

    def _density(self, records: Records) -> Density:
        return Density(records, self._survey(records), self.settings, self._training["records"])

    def features(self, pairs: Pairs) -> np.ndarray:
        survey = self._survey(pairs.records)
        return np.hstack([super().features(pairs), survey.features(pairs.left_rows, pairs.right_rows)])

    def fit_trees(self, train: Pairs, valid: Pairs, context: Context) -> None:
        survey = self._survey(train.records)
        self._surveyed = table_checksum(self.settings.chosen(train.records.table)), survey
        whole = self.examples(train)
        checked = self.examples(valid)
        thin = list(self._thinned_examples(train, survey, context.seed))
        self.trees = self.grown([whole, *thin], checked, context)
        self.dense_trees = None
        self._training = {}
        if thin:
            self.dense_trees = self.grown([whole], checked, Context(context.seed))
            self._training["records"] = np.unique(checksums(self.settings.chosen(train.distinct_records)))
            density = self._density(train.records)
            self._training["density"] = np.array([density.in_training(train, super().score)])
            self._training["scale"] = self._matching_quantiles(density, self.dense_trees)

    def _matching_quantiles(self, density: Density, dense_trees: Trees) -> np.ndarray:
        """Return two rows: quantiles of the scores of `trees` on unlabelled near pairs, and those of `dense_trees`.

        A threshold is tuned on one set's scores, and may be applied to the other's. This puts both on one scale.
        """
        rows = density.untrained_rows()
        if not len(rows):
            return np.array([[0.0, 1], [0, 1]])
        features = self.features(density.neighbour_pairs(rows[::2], NEIGHBOURS // 2))
        scores = [trees.probabilities(features) for trees in (self.trees, dense_trees)]
        return np.array([[0, *np.quantile(each, np.linspace(0, 1, 51)), 1] for each in scores])

    def _thinned_examples(self, train: Pairs, survey: Survey, seed: int) -> Iterator[Examples]:
        table = self.settings.chosen(train.records.table)
        rng = np.random.default_rng(seed)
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
        return self._density(records).of_unseen(super().score) / max(self._training["density"].item(), 1)

    def score(self, pairs: Pairs) -> np.ndarray:
        if self.dense_trees is None:
            return super().score(pairs)
        if pairs.records.once(self.dense_trees, lambda: self.relative_density(pairs.records)) >= _DENSE:
            return self.scored_by(self.dense_trees, pairs)
        return np.interp(super().score(pairs), *self._training["scale"])

    def save(self, folder: Path) -> None:
        super().save(folder)
        assert self._surveyed is not None
        checksum, survey = self._surveyed
        save_file(survey.arrays, folder / _SURVEY)
        (folder / "surveyed.txt").write_text(checksum)
        save_file(self._training | {"idf_power": np.array([self._idf_power])}, folder / _TRAINING)
        if self.dense_trees:
            (folder / _DENSE_TREES).write_text(self.dense_trees.text)

    def load(self, folder: Path, device: str) -> None:
        super().load(folder, device)
        self._surveyed = (folder / "surveyed.txt").read_text(), Survey(**load_file(folder / _SURVEY))
        self._training = neighbourhood_training(folder / _TRAINING)
        self._idf_power = self._training["idf_power"].item()
        if (folder / _DENSE_TREES).exists():
            self.dense_trees = Trees((folder / _DENSE_TREES).read_text())
