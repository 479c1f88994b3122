"""LightGBM's trees, applied to a whole batch one split at a time.

LightGBM walks each row through each tree, and spends its time on mispredicted branches. A split of a whole column is a
few vector instructions, which is several times as fast for small trees.
"""

import re
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rayem.compiled import Bytes, Doubles, Floats, Ints, kernel
from rayem.work import cores, on_all_cores

_DEFAULT_LEFT, _MISSING_KIND, _MISSING_IS_NAN = 0b10, 0b1100, 0b1000
"""The bits of a split's `decision_type`."""
_ROWS_PER_THREAD, _ROWS_AT_ONCE = 5000, 256
_TRAINING_ROWS_PER_THREAD = 40_000
FEW_FOR_BINS = {"bin_construct_sample_cnt": 50_000}
"""LightGBM sorts this many of each feature's values to find its bins. By default that takes as long as the trees."""


def training_threads(rows: int) -> int:
    """LightGBM grows the same trees with any number of threads. On few rows they would only wait for each other."""
    return min(cores(), rows // _TRAINING_ROWS_PER_THREAD + 1)


class _Tree(NamedTuple):
    """A row stays in the leftmost leaf below its node, until a split sends it to the right."""

    features: np.ndarray
    thresholds: np.ndarray
    moves: np.ndarray
    """For each split: the leaf that its rows are in, the leaf that a greater value moves to, and whether NaN does."""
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
        # A branch is a later split's number, or the complement of a leaf's.
        branches = np.column_stack([left, right])
        is_later = (branches > np.arange(len(left))[:, None]) & (branches < len(left))
        is_leaf = (branches < 0) & (~branches < min(len(values), Trees.MOST_LEAVES))
        if not len(features) == len(left) == len(values) - 1 or not np.all(is_later | is_leaf) or np.any(features < 0):
            raise ValueError("trees.txt has a damaged tree")
        while np.any(is_split := branches >= 0):
            branches[is_split] = left[branches[is_split]]
        return cls(features, thresholds, np.column_stack([~branches, missing_left == 0]).astype(np.uint8), values)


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

    @property
    def features_read(self) -> np.ndarray:
        return np.unique(self._all.features)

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
    moves: Bytes,
    values: Doubles,
) -> np.ndarray:
    """Return the log-odds of the rows from `start` to `end`. The trees stand end to end, with so many `splits` each."""
    totals, at_once = np.zeros(end - start), min(_ROWS_AT_ONCE, end - start)
    block, leaves = np.zeros((len(columns), at_once), np.float32), np.empty(at_once, np.uint8)
    for first in range(start, end, at_once):
        size = min(at_once, end - first)
        for feature in range(len(columns)):
            for row in range(size):
                block[feature, row] = columns[feature, np.uint64(first + row)]
        own_totals, before = totals[first - start :], 0
        for tree in range(len(splits)):
            leaves[:] = moves[before, 0] if splits[tree] else 0
            for split in range(before, before + splits[tree]):
                column, threshold, here, there = (
                    block[features[split]],
                    thresholds[split],
                    moves[split, 0],
                    moves[split, 1],
                )
                if moves[split, 2]:
                    for row in range(at_once):
                        leaves[row] = there if (leaves[row] == here) & (not column[row] <= threshold) else leaves[row]
                else:
                    for row in range(at_once):
                        leaves[row] = there if (leaves[row] == here) & (column[row] > threshold) else leaves[row]
            own_values = values[before + tree :]
            for row in range(size):
                own_totals[row] += own_values[leaves[row]]
            before += splits[tree]
    return totals
