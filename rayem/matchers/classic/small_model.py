"""A classifier for a few hundred labels: a strongly regularised logistic regression, and small trees on top of it."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from rayem.matchers.classic.trees import Trees
from rayem.rounding import log1p

_TREES = 80
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 6,
    "min_data_in_leaf": 8,
    "min_data_in_bin": 1,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 5.0,
    "extra_trees": True,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_FEWEST_FOR_TREES = 40


def _compressed(features: np.ndarray) -> np.ndarray:
    return np.asarray(np.sign(features) * log1p(np.abs(features)))


def scales_of(features: np.ndarray) -> np.ndarray:
    """Return each feature's mean and deviation, once its tails are compressed. Missing values are passed over."""
    known = np.ma.masked_invalid(_compressed(features))
    return np.stack([known.mean(axis=0).filled(0), known.std(axis=0).filled(0) + 1e-3]).astype(np.float32)


def standardised(features: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A missing value becomes the mean."""
    return np.nan_to_num((_compressed(features) - scales[0]) / scales[1]).clip(-5, 5).astype(np.float32)


def logistic_weights(features: np.ndarray, labels: np.ndarray, freedom: float) -> np.ndarray:
    """Return a weight for each feature, and then the intercept. `freedom` is the inverse of the L2 penalty."""
    from sklearn.linear_model import LogisticRegression

    if len(np.unique(labels)) < 2:
        return np.append(np.zeros(features.shape[1]), 5 if labels.any() else -5)
    fitted = LogisticRegression(C=freedom, max_iter=500).fit(features.astype(float), labels)
    # The further digits lie within the solver's tolerance, and depend on the processor.
    return np.append(fitted.coef_, fitted.intercept_).round(4)


def log_odds(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row is summed on its own, so that its result does not depend on the rest of its batch."""
    return np.asarray(np.einsum("ij,j->i", np.ascontiguousarray(features), weights[:-1]) + weights[-1])


@dataclass(frozen=True, eq=False)
class SmallModel:
    scales: np.ndarray
    weights: np.ndarray
    trees: Trees | None

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, scales: np.ndarray, freedom: float, seed: int) -> Self:
        import lightgbm

        features = standardised(features, scales)
        weights = logistic_weights(features, labels, freedom)
        if len(labels) < _FEWEST_FOR_TREES or len(np.unique(labels)) < 2:
            return cls(scales, weights, None)
        examples = lightgbm.Dataset(features, labels, init_score=log_odds(features, weights))
        booster = lightgbm.train(_PARAMETERS | {"seed": seed}, examples, _TREES)
        return cls(scales, weights, Trees(booster.model_to_string()))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.log_odds(features)))

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        features = standardised(features, self.scales)
        return np.asarray(log_odds(features, self.weights) + (self.trees.log_odds(features) if self.trees else 0))

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """Return what each feature adds to each row's log-odds, and then their start."""
        features = standardised(features, self.scales)
        linear = np.column_stack([features, np.ones(len(features))]) * self.weights
        return np.asarray(linear + (self.trees.contributions(features) if self.trees else 0))

    @property
    def text(self) -> str:
        trees = self.trees.text if self.trees else None
        return json.dumps({"scales": self.scales.tolist(), "weights": self.weights.tolist(), "trees": trees})

    @classmethod
    def read(cls, text: str) -> Self:
        stored = json.loads(text)
        trees = Trees(stored["trees"]) if stored["trees"] else None
        return cls(np.array(stored["scales"], np.float32), np.array(stored["weights"]), trees)
