"""LightGBM's trees, applied to a whole batch one split at a time.

LightGBM walks each row through each tree, and spends its time on mispredicted branches. A split of a whole column is a
few vector instructions, which is several times as fast for small trees.
"""

import re
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rayem.compiled import Doubles, Floats, Ints, kernel
from rayem.work import cores, on_all_cores

_DEFAULT_LEFT, _MISSING_KIND, _MISSING_IS_NAN = 0b10, 0b1100, 0b1000
"""The bits of a split's `decision_type`."""
_ROWS_PER_THREAD, _ROWS_AT_ONCE = 5000, 512
_TRAINING_ROWS_PER_THREAD = 40_000


def training_threads(rows: int) -> int:
    """LightGBM grows the same trees with any number of threads. On few rows they would only wait for each other."""
    return min(cores(), rows // _TRAINING_ROWS_PER_THREAD + 1)


class _Tree(NamedTuple):
    """Each split's branch is a later split's number, or the complement of a leaf's."""

    features: np.ndarray
    thresholds: np.ndarray
    branches: np.ndarray
    """For each split: where a value up to the threshold goes, where a greater one does, and where a missing one."""
    values: np.ndarray

    @classmethod
    def read(cls, text: str) -> "_Tree":
        fields = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
        features, kinds, left, right = (
            np.array(fields[name].split(), np.int32)
            for name in ("split_feature", "decision_type", "left_child", "right_child")
        )
        exact, values = (np.array(fields[name].split(), float) for name in ("threshold", "leaf_value"))
        thresholds = exact.clip(-3e38, 3e38).astype(np.float32)
        # Rounded down, so that it splits float32 values as the double does.
        thresholds = np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
        # Where training had no missing value, LightGBM takes one as 0.
        missing_left = np.where(kinds & _MISSING_KIND == _MISSING_IS_NAN, kinds & _DEFAULT_LEFT, exact >= 0)
        branches = np.column_stack([left, right, np.where(missing_left, left, right)])
        is_later = (branches > np.arange(len(left))[:, None]) & (branches < len(left))
        is_leaf = (branches < 0) & (~branches < len(values))
        if not len(features) == len(left) == len(values) - 1 or not np.all(is_later | is_leaf) or np.any(features < 0):
            raise ValueError("trees.txt has a damaged tree")
        return cls(features, thresholds, branches, values)


class Trees:
    """A LightGBM binary classifier, parsed from its text form. A tree may have up to `MOST_LEAVES` leaves."""

    MOST_LEAVES = 256

    def __init__(self, text: str) -> None:
        if "end of trees" not in text or "end of parameters" not in text:
            raise ValueError("trees.txt is cut short")
        self.text = text
        trees = list(map(_Tree.read, text.partition("\nend of trees")[0].split("\nTree=")[1:]))
        self._splits = np.array([len(tree.features) for tree in trees], np.int32)
        self._all = _Tree(*map(np.concatenate, zip(*trees, strict=True)))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.log_odds(features)))

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        if features.shape[1] <= self._all.features.max(initial=-1):
            raise ValueError(f"the trees read more than the {features.shape[1]} features that they are given")
        columns, rows = np.ascontiguousarray(features.T, np.float32), len(features)

        def summed(start: int) -> np.ndarray:
            return _summed_leaves(columns, start, min(start + _ROWS_PER_THREAD, rows), self._splits, *self._all)

        return np.concatenate([np.zeros(0), *on_all_cores(summed, range(0, rows, _ROWS_PER_THREAD))])

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """Return each feature's Shapley value in each row's log-odds, and then their start. This is TreeSHAP."""
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.text).predict(features, pred_contrib=True))


@kernel
def _summed_leaves(
    columns: Floats,
    start: int,
    end: int,
    splits: Ints,
    features: Ints,
    thresholds: Floats,
    branches: Ints,
    values: Doubles,
) -> np.ndarray:
    """Return the log-odds of the rows from `start` to `end`. The trees stand end to end, with so many `splits` each."""
    totals = np.zeros(end - start)
    nodes = np.empty(_ROWS_AT_ONCE, np.int32)
    for first in range(start, end, _ROWS_AT_ONCE):
        size = min(_ROWS_AT_ONCE, end - first)
        own_totals, before = totals[first - start :], 0
        for tree in range(len(splits)):
            nodes[:] = 0 if splits[tree] else -1
            for split in range(before, before + splits[tree]):
                column, threshold, node = columns[features[split], first:], thresholds[split], np.int32(split - before)
                lower, higher, missing = branches[split, 0], branches[split, 1], branches[split, 2]
                for row in range(size):
                    value, reached = column[row], nodes[row]
                    branch = lower if value <= threshold else higher if value > threshold else missing
                    nodes[row] = branch if reached == node else reached
            leaves = values[before + tree :]
            for row in range(size):
                own_totals[row] += leaves[np.uint32(~nodes[row])]
            before += splits[tree]
    return totals
