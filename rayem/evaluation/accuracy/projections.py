"""Precision and F1 at another ratio than the one tested."""

import numpy as np
import polars as pl

from rayem.evaluation.measures import RATES, f1
from rayem.evaluation.uncertainty.intervals import Moments, estimate

ASSUMPTION = "The further non-matches are as hard as the tested ones, so the true and false positive rates hold."


def project(overall: Moments, ratios: tuple[float, ...]) -> pl.DataFrame:
    """The range takes both rates to the same end of their 95% intervals, so it errs on the wide side."""
    found, mistaken = estimate(RATES["TPRP"], overall), estimate(RATES["FPRP"], overall)

    def counts(tpr: np.ndarray, fpr: np.ndarray) -> np.ndarray:
        return np.array([[tpr[-1], ratio * fpr[-1], ratio * (1 - fpr[-1]), 1 - tpr[-1]] for ratio in ratios])

    expected = counts(found.rate, mistaken.rate)
    table = {
        "projected_ratio": np.array(ratios, float),
        "precision": RATES["PPVP"].of(expected),
        "recall": RATES["TPRP"].of(expected),
        "f1": f1(expected),
        "f1_low": f1(counts(found.bounds()[0], mistaken.bounds()[1])),
        "f1_high": f1(counts(found.bounds()[1], mistaken.bounds()[0])),
        "assumption": ASSUMPTION,
    }
    return pl.DataFrame(table, nan_to_null=True)
