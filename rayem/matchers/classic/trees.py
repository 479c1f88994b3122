"""LightGBM's trees, applied to a whole batch one split at a time.

LightGBM walks each row through each tree, and spends its time on mispredicted branches. A split of a whole column is a
few vector instructions, which is several times as fast for small trees.
"""

from typing import Any

import numpy as np
from scipy.special import expit

_Node = int | tuple[int, np.float32, bool, Any, Any]
"""A node of a tree.

A leaf is its number. A split is a feature, a threshold, whether a missing value goes left, and the two branches.
"""


def _parsed(node: dict[str, Any], values: list[float]) -> _Node:
    if "leaf_value" in node:
        values.append(node["leaf_value"])
        return len(values) - 1
    exact = float(np.clip(node["threshold"], -3e38, 3e38))
    threshold = np.float32(exact)
    # Rounded down, so that it splits float32 values as the double does.
    threshold = np.nextafter(threshold, np.float32(-np.inf)) if float(threshold) > exact else threshold
    # Where training had no missing value, LightGBM takes one as 0.
    missing_left = node["default_left"] if node["missing_type"] == "NaN" else exact >= 0
    branches = _parsed(node["left_child"], values), _parsed(node["right_child"], values)
    return node["split_feature"], threshold, missing_left, *branches


def _leaves(node: _Node, columns: np.ndarray) -> Any:
    """Return the number of the leaf that each row reaches, as a byte. The byte arithmetic wraps around on purpose."""
    if isinstance(node, int):
        return np.uint8(node)
    feature, threshold, missing_left, left, right = node
    moved = columns[feature] > threshold if missing_left else columns[feature] <= threshold
    default, other = (_leaves(each, columns) for each in ((left, right) if missing_left else (right, left)))
    return moved.view(np.uint8) * np.subtract(other, default) + default


class Trees:
    """A LightGBM binary classifier, parsed from its text form. A tree may have up to `MOST_LEAVES` leaves."""

    MOST_LEAVES = 256

    def __init__(self, text: str) -> None:
        import lightgbm

        if "end of trees" not in text or "end of parameters" not in text:
            # LightGBM ends the process on such text.
            raise ValueError("trees.txt is cut short")
        self.text = text
        self._trees = []
        for tree in lightgbm.Booster(model_str=text).dump_model()["tree_info"]:
            values: list[float] = []
            self._trees.append((_parsed(tree["tree_structure"], values), np.array(values)))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.log_odds(features)))

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(features.T, np.float32)
        total = np.zeros(len(features))
        for root, values in self._trees:
            total += values.take(_leaves(root, columns))
        return total

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """Return each feature's Shapley value in each row's log-odds, and then their start. This is TreeSHAP."""
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.text).predict(features, pred_contrib=True))
