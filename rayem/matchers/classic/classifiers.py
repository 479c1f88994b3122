"""The Magellan family: a standard classifier over Magellan's features."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.special import expit

from rayem.matchers.base import Matcher, Pairs
from rayem.matchers.columns import ColumnSettings
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.features.magellan import compute, features_for, steps_for
from rayem.matchers.steps import Step
from rayem.migrations.matchers import with_plain_values

_TRUSTED = ["numpy.dtype", "sklearn.tree._tree.Tree"]
"""The only types that a stored model may hold, beyond those that skops trusts by itself."""


class TreeSettings(ColumnSettings):
    max_depth: PositiveInt | None = None
    min_leaf: PositiveInt = 2


class ForestSettings(TreeSettings):
    trees: PositiveInt = 100


class LogisticSettings(ColumnSettings):
    c: PositiveFloat = 1.0


class SvmSettings(LogisticSettings):
    kernel: Literal["linear", "rbf"] = "linear"


class Classical(Matcher):
    """A scikit-learn classifier over Magellan's features. Each subclass supplies the classifier.

    A missing similarity becomes the training mean, and every feature is standardised.
    """

    settings_type = ColumnSettings
    version = 2
    plain_values = True

    def classifier(self, seed: int) -> Any:
        """Return the scikit-learn estimator, not yet fitted."""
        raise NotImplementedError

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Turn each row of features into a score from 0 to 1."""
        return self.model.predict_proba(features)[:, 1]

    @property
    def steps(self) -> list[Step]:
        return steps_for(self.features, self.plain_values)

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self.features = features_for(self.settings.chosen(train.distinct_records))
        self.model = make_pipeline(
            SimpleImputer(keep_empty_features=True), StandardScaler(), self.classifier(context.seed)
        )
        self.model.fit(compute(self.features, train, self.plain_values).astype(np.float64), train.labels)
        context.report({"step": 1, **validation_figures(self.score(valid), valid.labels)})

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.predict(compute(self.features, pairs, self.plain_values).astype(np.float64))

    def save(self, folder: Path) -> None:
        from skops.io import dump

        (folder / "features.json").write_text(
            json.dumps({"features": self.features, "plain_values": self.plain_values})
        )
        dump(self.model, folder / "classifier.skops")

    def load(self, folder: Path, device: str) -> None:
        from skops.io import load

        stored = with_plain_values(json.loads((folder / "features.json").read_text()), "features")
        self.features = stored["features"]
        self.plain_values = stored["plain_values"]
        self.model = load(folder / "classifier.skops", trusted=_TRUSTED)


class DecisionTree(Classical):
    settings_type = TreeSettings

    def classifier(self, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(
            max_depth=self.settings.max_depth, min_samples_leaf=self.settings.min_leaf, random_state=seed
        )


class RandomForest(Classical):
    settings_type = ForestSettings

    def classifier(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        settings = self.settings
        return RandomForestClassifier(
            settings.trees, max_depth=settings.max_depth, min_samples_leaf=settings.min_leaf, random_state=seed
        )


class Svm(Classical):
    settings_type = SvmSettings

    def classifier(self, seed: int) -> Any:
        from sklearn.svm import SVC, LinearSVC

        return LinearSVC(C=self.settings.c, dual=False) if self.settings.kernel == "linear" else SVC(C=self.settings.c)

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the sigmoid of the margin, so that the decision boundary lies at 0.5."""
        return expit(self.model.decision_function(features))


class Logistic(Classical):
    settings_type = LogisticSettings

    def classifier(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=self.settings.c, max_iter=1000)


class Linear(Classical):
    """Least-squares regression on the labels, with its predictions clipped to the range from 0 to 1."""

    def classifier(self, seed: int) -> Any:
        from sklearn.linear_model import LinearRegression

        return LinearRegression()

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.clip(self.model.predict(features), 0, 1)


class NaiveBayes(Classical):
    def classifier(self, seed: int) -> Any:
        from sklearn.naive_bayes import GaussianNB

        # A feature that is constant among the matches would otherwise decide alone.
        return GaussianNB(var_smoothing=0.01)
