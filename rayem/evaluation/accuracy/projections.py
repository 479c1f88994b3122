"""Precision and F1 at another ratio than the one tested."""

import numpy as np
import polars as pl

from rayem.evaluation.measures import RATES, f1
from rayem.evaluation.uncertainty.intervals import Moments, estimate

ASSUMPTION = "The further non-matches are as hard as the tested ones, so the true and false positive rates hold."


def project(overall: Moments, ratios: tuple[float, ...]) -> pl.DataFrame:
    """Project precision, recall and F1 to each ratio, taking the true and false positive rates to stay as measured.

    With r non-matches per match, precision is TPR / (TPR + r · FPR). The range of F1 takes both rates to the worse end
    of their 95% intervals, and then both to the better end, so it errs on the wide side.
    """
    recall, fp_rate = estimate(RATES["TPRP"], overall), estimate(RATES["FPRP"], overall)

    def counts(tpr: np.ndarray, fpr: np.ndarray) -> np.ndarray:
        return np.array([[tpr[-1], ratio * fpr[-1], ratio * (1 - fpr[-1]), 1 - tpr[-1]] for ratio in ratios])

    expected = counts(recall.rate, fp_rate.rate)
    table = {
        "projected_ratio": np.array(ratios, float),
        "precision": RATES["PPVP"].of(expected),
        "recall": RATES["TPRP"].of(expected),
        "f1": f1(expected),
        "f1_low": f1(counts(recall.bounds()[0], fp_rate.bounds()[1])),
        "f1_high": f1(counts(recall.bounds()[1], fp_rate.bounds()[0])),
        "assumption": ASSUMPTION,
    }
    return pl.DataFrame(table, nan_to_null=True)
