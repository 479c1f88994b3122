"""Gradient-boosted trees over similarity features."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from rayem.matchers.base import Matcher, Pairs
from rayem.matchers.classic.steadied_trees import SteadiedTrees
from rayem.matchers.classic.trees import FEW_FOR_BINS, Trees, training_threads
from rayem.matchers.columns import ColumnSettings
from rayem.matchers.context import Context
from rayem.matchers.contributions import VECTORS, by_column
from rayem.matchers.encoders import Encoder, ModelName, PictureModel, PinnedPictureSettings, TextEncoder, cosines
from rayem.matchers.features.similarity import Similarities
from rayem.matchers.features.token_sets import BATCH
from rayem.matchers.steps import Step
from rayem.work import cores

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Features, labels and weights."""
_REGRESSION = "regression.json"


class BoostedSettings(PinnedPictureSettings, ColumnSettings):
    trees: PositiveInt = 120
    leaves: int = Field(15, ge=2, le=Trees.MOST_LEAVES)
    learning_rate: PositiveFloat = 0.12
    model_numbers: bool | None = None
    """Also look for each record's model numbers and quantities in the other's text.

    By default that is done where the records' names have such numbers, as those of products do.
    """
    picture_model: PictureModel | None = None
    """With one, the cosine of the two pictures' vectors is a feature."""
    text_model: ModelName | None = None
    """With one, the cosine of the two records' sentence embeddings is a feature."""
    text_revision: str | None = None
    text_prefix: str | None = None
    """What goes before each text. By default it is what the model expects."""

    @model_validator(mode="after")
    def _one_kind_of_vectors(self) -> Self:
        if self.picture_model and self.text_model:
            raise ValueError("give picture_model or text_model, and not both.")
        return self


class Boosted(Matcher):
    settings_type = BoostedSettings
    settings: BoostedSettings
    version = 5
    steadied: SteadiedTrees | None = None
    """It takes the place of the plain trees in a whole table with few labels."""

    @property
    def picture_encoder(self) -> Encoder | None:
        model = self.settings.picture_model
        return Encoder(model, self.settings.picture_revision) if model else None

    @property
    def text_encoder(self) -> TextEncoder | None:
        own = self.settings
        if not own.text_model:
            return None
        return TextEncoder(own.text_model, own.text_revision, columns=own.columns, prefix=own.text_prefix)

    @property
    def steps(self) -> list[Step]:
        return self.similarities.steps

    def features(self, pairs: Pairs) -> np.ndarray:
        features = self.similarities.features(pairs)
        if self.encoder is None:
            return features
        return np.column_stack([features, cosines(self.vectors(pairs.records), pairs.left_rows, pairs.right_rows)])

    def examples(self, pairs: Pairs) -> Examples:
        return self.features(pairs), pairs.labels, np.ones(len(pairs))

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        records = self.settings.chosen(train.distinct_records)
        self.similarities = Similarities.fit(records, self.settings.model_numbers)
        self.fit_trees(train, valid, context)

    def fit_trees(self, train: Pairs, valid: Pairs, context: Context) -> None:
        features, labels, _ = examples = self.examples(train)
        self.trees = self.grown([examples], self.examples(valid), context)
        if context.whole_table:
            self.steadied = SteadiedTrees.around(self.trees, features, labels, len(train.distinct_rows[0]))

    def grown(self, train: list[Examples], valid: Examples, context: Context) -> Trees:
        """Train trees on all the examples in `train`, until the loss on `valid` stops falling."""
        import lightgbm

        parameters = {
            "objective": "binary",
            "learning_rate": self.settings.learning_rate,
            "num_leaves": self.settings.leaves,
            "min_data_in_leaf": int(np.clip(len(train[0][1]) // 100, 2, 20)),
            "feature_fraction": 0.5,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "lambda_l2": 1.0,
            "extra_trees": True,
            "max_bin": 63,
            "seed": context.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": training_threads(len(train[0][1])),
            "verbosity": -1,
        } | (FEW_FOR_BINS if context.whole_table else {})
        features, labels, weights = map(np.concatenate, zip(*train, strict=True))
        data = [lightgbm.Dataset(features, labels, weight=weights), lightgbm.Dataset(*valid[:2])]
        losses: dict[str, dict[str, list]] = {}
        callbacks: list = [lightgbm.early_stopping(50, verbose=False), lightgbm.record_evaluation(losses)]
        booster = lightgbm.train(
            parameters, data[0], self.settings.trees, data, ["train", "valid"], callbacks=callbacks
        )
        for step in range(0, len(losses["train"]["binary_logloss"]), 10):
            context.report(
                {"step": step + 1} | {f"{name}_loss": losses[name]["binary_logloss"][step] for name in losses}
            )
        return Trees(booster.model_to_string())

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.scored_by(self.steadied or self.trees, pairs)

    def scored_by(self, trees: Trees | SteadiedTrees, pairs: Pairs) -> np.ndarray:
        return np.concatenate([trees.probabilities(self.features(batch)) for batch in pairs.batches(BATCH * cores())])

    def contributions(self, pairs: Pairs) -> dict[str, np.ndarray]:
        columns = self.similarities.feature_columns(pairs) + ([VECTORS] if self.encoder else [])
        return by_column((self.steadied or self.trees).contributions(self.features(pairs)), columns)

    def save(self, folder: Path) -> None:
        self.similarities.save(folder)
        (folder / "trees.txt").write_text(self.trees.text)
        if self.steadied:
            (folder / _REGRESSION).write_text(self.steadied.regression_text)

    def load(self, folder: Path, device: str) -> None:
        self.similarities = Similarities.load(folder)
        self.trees = Trees((folder / "trees.txt").read_text())
        if (folder / _REGRESSION).exists():
            self.steadied = SteadiedTrees.read(self.trees, (folder / _REGRESSION).read_text())
        elif type(self) is Boosted:
            # A regression reads every feature, and so may a subclass.
            self.similarities = self.similarities.for_features(self.trees.features_read)
