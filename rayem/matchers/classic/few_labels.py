"""`few-labels`: the features of `boosted`, with a model that a few hundred labelled pairs can teach."""

from pathlib import Path

import numpy as np
import polars as pl

from rayem.matchers.base import Matcher, Pairs
from rayem.matchers.classic.small_model import SmallModel, scales_of
from rayem.matchers.columns import ColumnSettings
from rayem.matchers.context import Context
from rayem.matchers.contributions import by_column
from rayem.matchers.features.similarity import Similarities
from rayem.matchers.features.token_sets import BATCH
from rayem.matchers.steps import Step

FREEDOM = 0.03
_MOST_RECORDS = 50_000
"""The tokens' weights come from this many of the records, which are shuffled."""


def similarities_for(records: pl.DataFrame) -> Similarities:
    return Similarities.fit(records.head(_MOST_RECORDS), model_numbers=None)


class FewLabels(Matcher):
    settings_type = ColumnSettings
    settings: ColumnSettings
    counts_unlabelled_records = True

    @property
    def steps(self) -> list[Step]:
        return self.similarities.steps

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        self.similarities = similarities_for(self.settings.chosen(train.records.table))
        rows, (left, right) = train.distinct_rows
        features = self.similarities.features(Pairs(train.records[rows], left, right))
        self.model = SmallModel.fit(features, train.labels, scales_of(features), FREEDOM, context.seed)

    def score(self, pairs: Pairs) -> np.ndarray:
        batches = pairs.batches(BATCH)
        return np.concatenate([self.model.probabilities(self.similarities.features(batch)) for batch in batches])

    def contributions(self, pairs: Pairs) -> dict[str, np.ndarray]:
        by_feature = self.model.contributions(self.similarities.features(pairs))
        return by_column(by_feature, self.similarities.feature_columns(pairs))

    def save(self, folder: Path) -> None:
        self.similarities.save(folder)
        (folder / "model.json").write_text(self.model.text)

    def load(self, folder: Path, device: str) -> None:
        self.similarities = Similarities.load(folder)
        self.model = SmallModel.read((folder / "model.json").read_text())
