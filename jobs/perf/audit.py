"""An audit of generated pairs in 20 groups: a million beside Fairlearn, or many millions through Ray Data.

python -m jobs.perf.audit [MILLIONS ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from jobs.perf.measuring import rayem
from rayem.evaluation.accuracy.curves import GridCounts, unfair_counts
from rayem.evaluation.counts import grid_counts
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import ScoredPairs
from rayem.evaluation.options import AuditOptions

RECORDS, GROUPS, MILLION = 126_277, 20, 1_000_000
GROUP_OF = pl.Series([f"group {record % GROUPS}" for record in range(RECORDS)])


def million_pairs(seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    (left, right), label = rng.integers(RECORDS, size=(2, MILLION)), rng.random(MILLION) < 0.01
    score = 1 / (1 + np.exp(-rng.normal(np.where(label, 2, -4), 1.5)))
    groups = {"left_group": GROUP_OF.gather(left), "right_group": GROUP_OF.gather(right)}
    return pl.DataFrame({"left_id": left, "right_id": right, **groups, "label": label.astype(np.int8), "score": score})


def fairlearn_seconds(pairs: pl.DataFrame) -> float:
    """Six measures at one threshold."""
    from fairlearn import metrics
    from sklearn.metrics import accuracy_score, precision_score

    rates = [metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate]
    chosen = {each.__name__: each for each in (*rates, metrics.true_negative_rate, accuracy_score, precision_score)}
    truth, said, group = (each.to_numpy() for each in pairs.select("label", pl.col("score") > 0.5, "left_group"))
    started = time.perf_counter()
    metrics.MetricFrame(metrics=chosen, y_true=truth, y_pred=said.astype(np.int8), sensitive_features=group)
    return time.perf_counter() - started


def counting_seconds(pairs: pl.DataFrame) -> float:
    """All 11 measures on both lenses at 100 thresholds, from the same columns in memory."""
    started, options, grid = time.perf_counter(), AuditOptions.parse({"groups": "group"}, ""), np.arange(100) / 100
    groupings = make_groupings(GROUP_OF.to_frame("group"), options, "", RECORDS)
    left, right, label, score = (each.to_numpy() for each in pairs.select("left_id", "right_id", "label", "score"))
    batch = ScoredPairs(left, right, label == 1, score)
    list(unfair_counts(GridCounts(groupings[0], grid_counts(grid, groupings, batch)["grid", 0], grid), options))
    return time.perf_counter() - started


if __name__ == "__main__":
    first = million_pairs(0)
    print(f"Fairlearn on a million pairs: {fairlearn_seconds(first):.1f} s; rayem: {counting_seconds(first):.2f} s")
    for millions in map(int, sys.argv[1:] or ["1"]):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "pairs").mkdir()
            for part in range(millions):
                million_pairs(part).write_parquet(f"{folder}/pairs/{part:04}.parquet")
            cost = rayem("audit", f"{folder}/pairs", "--group", "group", "--out", f"{folder}/run")
        print(f"The whole command on {millions} million: {cost}")
