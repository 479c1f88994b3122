"""Precision and F1 at another ratio than the one tested."""

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import accuracy_table
from rayem.evaluation.measures import RATES, f1
from rayem.evaluation.uncertainty.intervals import Moments, estimate
from rayem.schema import CELLS

ASSUMPTION = "The further non-matches are as hard as the tested ones, so the true and false positive rates hold."


def project(overall: Moments, ratios: tuple[float, ...]) -> pl.DataFrame:
    """Project precision, recall and F1 to each ratio, taking the true and false positive rates to stay as measured.

    With r non-matches per match, precision is TPR / (TPR + r · FPR). The range of F1 takes both rates to the worse end
    of their 95% intervals, and then both to the better end, so it errs on the wide side.
    """
    recall = estimate(RATES["TPRP"], overall)
    fp_rate = estimate(RATES["FPRP"], overall)

    def counts(tpr: np.ndarray, fpr: np.ndarray) -> np.ndarray:
        return np.array([[tpr[-1], ratio * fpr[-1], ratio * (1 - fpr[-1]), 1 - tpr[-1]] for ratio in ratios])

    worst, best = map(counts, recall.bounds(), reversed(fp_rate.bounds()))
    expected = accuracy_table(counts(recall.rate, fp_rate.rate)).drop(CELLS)
    table = pl.DataFrame({"projected_ratio": np.array(ratios, float)}).hstack(expected)
    return table.with_columns(f1_low=f1(worst), f1_high=f1(best), assumption=pl.lit(ASSUMPTION)).fill_nan(None)
