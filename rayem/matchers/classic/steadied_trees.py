"""Trees whose log-odds are averaged with a logistic regression's.

From a few hundred entities, trees learn those very entities. A linear model carries over better to the others.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from rayem.matchers.classic.small_model import SmallModel, logistic_weights, scales_of, standardised
from rayem.matchers.classic.trees import Trees

_ENOUGH_RECORDS = 10_000
"""The regression's share falls from one half, and is 0 from this many training records on."""
_MOST_PAIRS = 30_000
_FREEDOM = 10
"""The inverse of the L2 penalty, beside the mean loss of a pair."""


@dataclass(frozen=True, eq=False)
class SteadiedTrees:
    trees: Trees
    regression: SmallModel
    share: float

    @classmethod
    def around(cls, trees: Trees, features: np.ndarray, labels: np.ndarray, records: int) -> Self | None:
        """Add a regression on the trees' own shuffled examples, unless those have enough `records` to need none."""
        if records >= _ENOUGH_RECORDS:
            return None
        features, labels = features[:_MOST_PAIRS], labels[:_MOST_PAIRS]
        scales = scales_of(features)
        weights = logistic_weights(standardised(features, scales), labels, _FREEDOM / len(labels))
        return cls(trees, SmallModel(scales, weights, None), (1 - records / _ENOUGH_RECORDS) / 2)

    def _mixed(self, of_trees: np.ndarray, of_regression: np.ndarray) -> np.ndarray:
        return (1 - self.share) * of_trees + self.share * of_regression

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self._mixed(self.trees.log_odds(features), self.regression.log_odds(features))))

    def contributions(self, features: np.ndarray) -> np.ndarray:
        return self._mixed(self.trees.contributions(features), self.regression.contributions(features))

    @property
    def regression_text(self) -> str:
        return json.dumps({"share": self.share, "model": self.regression.text})

    @classmethod
    def read(cls, trees: Trees, regression_text: str) -> Self:
        stored = json.loads(regression_text)
        return cls(trees, SmallModel.read(stored["model"]), stored["share"])
