"""A group's rate of errors over that of the pairs outside it.

Each rate has the limits of Korn and Graubard (1998), which are Clopper and Pearson's at the effective sample size. They
stay safe where a group has one or two errors, as Wilson's do not. MOVER combines them into the limits of the ratio.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from rayem.evaluation.measures import Rate, quotient
from rayem.evaluation.uncertainty.intervals import OVERALL, Z_95, Estimate, Interval, Moments, estimate, mover_limits

ERRORS = {"FNRP": "misses", "FDRP": "false matches", "FPRP": "false positives"}
"""The measures that have an error ratio, and what each counts."""
ERROR_OF = {"TPRP": "FNRP", "PPVP": "FDRP", "TNRP": "FPRP"} | {measure: measure for measure in ERRORS}
"""The measure whose error ratio speaks for each measure."""
NOTABLE = 1.5
"""The least error ratio that is reported."""
_POWER = 0.8


def exact_interval(rates: Estimate, chance: float | np.ndarray = 0.025) -> Interval:
    """Return each rate with limits that the truth lies beyond only with this chance each, whatever the unseen are."""
    errors = rates.rate * rates.size
    others = rates.size - errors
    low = np.where(errors == 0, 0, betaincinv(errors, others + 1, chance))
    high = np.where(others == 0, 1, betaincinv(errors + 1, others, 1 - chance))
    return rates.rate, low * (1 - rates.room[0]), high + (1 - high) * rates.room[1]


@dataclass(frozen=True)
class ErrorRatios:
    """The two rates are taken as independent. Pairs and entities that they share only make their ratio steadier."""

    inside: Estimate
    outside: Estimate

    @classmethod
    def of(cls, rate: Rate, inside: Moments, outside: Moments) -> "ErrorRatios":
        return cls(estimate(rate, inside), estimate(rate, outside))

    @property
    def ratio(self) -> np.ndarray:
        """It is infinite where only the group has errors, and NaN where neither side has any."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.inside.rate / self.outside.rate)

    def bounds(self, chance: float | np.ndarray = 0.025) -> tuple[np.ndarray, np.ndarray]:
        inside, outside = exact_interval(self.inside, chance), exact_interval(self.outside, chance)
        low, inverse = mover_limits(inside, outside, np.zeros(1), "ratio")
        with np.errstate(divide="ignore"):
            return low, 1 / inverse

    def are_notable(self, chance: float | np.ndarray) -> np.ndarray:
        """Tell which ratios are at least `NOTABLE`, and lie above 1 unless luck of this chance has struck."""
        return (self.ratio >= NOTABLE - 1e-9) & (self.bounds(chance)[0] > 1)

    @property
    def are_flawless(self) -> np.ndarray:
        """Whether neither side has an error, nor an unseen pair that could be one."""
        return (self.inside.rate + self.outside.rate == 0) & (self.inside.room[1] == 0)

    def growth_needed(self) -> np.ndarray:
        """Return by what factor the labels must grow to show, four times in five, that an equal rate is not `NOTABLE`.

        The logarithm of the ratio has the variance (1 − p) / p × (1 / n + 1 / m), for the effective sizes n and m.
        """
        overall = self.inside.rate[OVERALL]
        one = np.ones(1)
        variance = quotient(1 - overall, overall) * (quotient(one, self.inside.size) + quotient(one, self.outside.size))
        return np.asarray(variance * ((Z_95 + ndtri(_POWER)) / np.log(NOTABLE)) ** 2)
