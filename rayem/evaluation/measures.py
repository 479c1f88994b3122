"""The fairness paper's measures and disparities. Counts are arrays whose last axis is TP, FP, TN, FN."""

from dataclasses import dataclass

import numpy as np

from rayem.evaluation.options import AuditOptions
from rayem.schema import CELLS


def quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide `top` by `bottom`, giving NaN where `bottom` is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(bottom == 0, np.nan, top / bottom)


@dataclass(frozen=True, eq=False)
class Rate:
    """A quotient of confusion counts. `top` and `bottom` mark the cells summed in its numerator and denominator.

    >>> RATES["PPVP"].of(np.array([[6, 2, 90, 4], [0, 0, 9, 1]]))
    array([0.75,  nan])
    """

    top: np.ndarray
    bottom: np.ndarray
    higher_is_better: bool

    def of(self, counts: np.ndarray) -> np.ndarray:
        return quotient(counts @ self.top, counts @ self.bottom)

    def residuals(self, value: np.ndarray) -> np.ndarray:
        """Return the residual top − p × bottom of a pair in each cell, for each value p of the rate."""
        return self.top - np.multiply.outer(value, self.bottom)


def _rate(top: str, bottom: str, higher_is_better: bool = True) -> Rate:
    return Rate(np.isin(CELLS, top.split()).astype(int), np.isin(CELLS, bottom.split()).astype(int), higher_is_better)


RATES = {
    "AP": _rate("tp tn", "tp fp tn fn"),
    "SP": _rate("tp fp", "tp fp tn fn"),
    "TPRP": _rate("tp", "tp fn"),
    "TNRP": _rate("tn", "tn fp"),
    "FPRP": _rate("fp", "tn fp", False),
    "FNRP": _rate("fn", "tp fn", False),
    "PPVP": _rate("tp", "tp fp"),
    "NPVP": _rate("tn", "tn fn"),
    "FDRP": _rate("fp", "tp fp", False),
    "FORP": _rate("fn", "tn fn", False),
}
COMPLEMENTS = {"FNRP": "TPRP", "FPRP": "TNRP", "FDRP": "PPVP", "FORP": "NPVP"}
EQUALISED_ODDS = ("TPRP", "FPRP")
OVERLAP = _rate("tp", "tp fp fn")
"""The Jaccard index J = TP / (TP + FP + FN). F1 is 2J / (1 + J), so this proportion's interval gives F1's."""
ACCURACY = {"precision": RATES["PPVP"], "recall": RATES["TPRP"], "f1": OVERLAP}
"""The rate behind each measure of accuracy."""


def from_overlap(overlap: np.ndarray) -> np.ndarray:
    """Return F1 = 2J / (1 + J) for the Jaccard index J."""
    return 2 * overlap / (1 + overlap)


def f1(counts: np.ndarray) -> np.ndarray:
    """Return F1 = 2 TP / (2 TP + FP + FN).

    >>> float(f1(np.array([6, 2, 90, 2])))
    0.75
    """
    return quotient(2 * counts[..., 0], counts @ np.array([2, 1, 0, 1]))


def reweighted(counts: np.ndarray, weight: float) -> np.ndarray:
    """Return the counts that there would be with `weight` times as many non-matches, of the same kinds."""
    return counts * np.array([1, weight, weight, 1])


def higher_is_better(measure: str, options: AuditOptions) -> bool:
    """Tell whether a group is better off with a higher rate of this measure.

    An error is an error in any use. Only statistical parity (SP), which ignores the truth, turns with the direction of
    harm.
    """
    return RATES[measure].higher_is_better and not (measure == "SP" and options.harm == "match")


def shortfall(ought_to_be_low: np.ndarray, ought_to_be_high: np.ndarray, kind: str) -> np.ndarray:
    """Return how far b, the second argument, falls short of a, the first.

    The shortfall is max(0, a − b) by difference, and max(0, 1 − b / a) by ratio.

    >>> shortfall(np.array(0.8), np.array([0.4, 0.9]), "ratio")
    array([0.5, 0. ])
    """
    gap = np.maximum(ought_to_be_low - ought_to_be_high, 0)
    return gap if kind == "difference" else gap / np.where(gap > 0, ought_to_be_low, 1)


def disparity(measure: str, counts: np.ndarray, reference: np.ndarray, options: AuditOptions) -> np.ndarray:
    """Return how much worse each group's rate is than the reference's. Equalised odds takes the worse of its parts.

    The disparity is one-sided: it is 0 for a group that does better than the reference. It is NaN where a rate is
    undefined.
    """
    if measure == "EO":
        of_matches, of_others = (disparity(part, counts, reference, options) for part in EQUALISED_ODDS)
        return worse_part(of_matches, of_others, options.limit)
    rates = RATES[measure].of(reference), RATES[measure].of(counts)
    first, second = rates if higher_is_better(measure, options) else rates[::-1]
    return shortfall(first, second, options.disparity)


def worse_part(first: np.ndarray, second: np.ndarray, limit: float) -> np.ndarray:
    """Return the larger of two disparities. One above the limit settles it, even where the other is undefined."""
    return np.where(exceeds(np.fmax(first, second), limit), np.fmax(first, second), np.maximum(first, second))


def exceeds(value: np.ndarray, limit: float) -> np.ndarray:
    """Tell whether a value is strictly above the limit. 0.9 − 0.7 is not above 0.2, despite floating-point error."""
    return value > limit + 1e-12
