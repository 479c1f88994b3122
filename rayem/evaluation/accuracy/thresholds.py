"""Choose thresholds on validation pairs. Nothing here sees a test set."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rayem.evaluation.accuracy.curves import Curve, GridCounts, count_on_grid, counts_at, evenly
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Validation
from rayem.evaluation.measures import RATES, disparity, exceeds, f1, reweighted
from rayem.evaluation.options import AuditOptions

FEW_NON_MATCHES = 10
_CANDIDATES = 300
_SMOOTHING, _AROUND = 0.06, 4
"""The F1 around a threshold is a Gaussian mean over this share of the steps. It counts so many times the F1 at it."""
_MOST_GIVEN_UP = 0.05
"""A threshold for clusters has a validation F1 that is at most this far below the best."""


class Choice(NamedTuple):
    threshold: float
    valid_f1: float


@dataclass(frozen=True)
class Tuning:
    tuned: Choice
    fair: Choice | None
    weight: float
    false_matches: int
    """The validation non-matches above the tuned threshold."""
    by_group: list[GridCounts]
    fixed_f1: float = 0.0
    """The validation F1 at the fixed threshold."""

    @property
    def is_shaky(self) -> bool:
        """Whether a handful of non-matches, each standing for many, placed the threshold."""
        return self.weight >= 2 and self.false_matches < FEW_NON_MATCHES


def tune(validation: Validation, groupings: list[Grouping], options: AuditOptions) -> Tuning:
    curve = Curve.of(validation.pairs)
    weight = validation.weight
    if not len(curve.thresholds):
        return Tuning(Choice(options.threshold, 0.0), None, weight, 0, [])
    merit = f1(reweighted(curve.counts, weight))
    best = int(np.argmax(merit)) if validation.pairs.thresholds is None else _steadiest(merit)
    tuned = Choice(float(curve.thresholds[best]), float(merit[best]))
    # The fair policy looks through the single lens, whichever lenses are reported.
    groupings = list({each.attribute: replace(each, lenses=("single",)) for each in groupings}.values())
    grid = np.union1d(evenly(curve.thresholds, _CANDIDATES), [tuned.threshold])
    by_group = count_on_grid(validation.pairs, grid, groupings) if groupings else []
    fixed = counts_at(validation.pairs, options.threshold)
    fixed_f1 = float(np.nan_to_num(f1(reweighted(fixed, weight))))
    return Tuning(tuned, _fair(by_group, weight, options), weight, int(curve.counts[best, 1]), by_group, fixed_f1)


def _steadiest(merit: np.ndarray) -> int:
    """Return the step whose F1 is best on average with those around it. Among equals, it is the middle one.

    The F1 of clusters has spikes and cliffs, where one large entity merges or splits. Those lie elsewhere for other
    entities, so a threshold is safest well away from them.
    """
    from scipy.ndimage import gaussian_filter1d

    merit = np.nan_to_num(merit)
    around = gaussian_filter1d(merit, _SMOOTHING * len(merit), mode="nearest")
    score = (merit + _AROUND * around).round(9) * (merit >= merit.max() - _MOST_GIVEN_UP)
    tied = np.flatnonzero(score == score.max())
    return int(tied[len(tied) // 2])


def _fair(by_group: list[GridCounts], weight: float, options: AuditOptions) -> Choice | None:
    """The best threshold at which every group with enough matches has its rates defined and within the limit."""
    if not by_group:
        return None
    grid = by_group[0].grid
    allowed = np.ones(len(grid), bool)
    for counts in by_group:
        view = counts.grouping.view("single", counts.classes)
        reference = reweighted(counts.among(view.in_reference), weight)
        for part in counts.in_parts(view.members):
            judged = reweighted(part[part[:, 0] @ RATES["TPRP"].bottom >= options.min_support], weight)
            for measure in options.fair_measures:
                value = disparity(measure, judged, reference, options)
                allowed &= ~(np.isnan(value) | exceeds(value, options.limit)).any(axis=0)
    if not allowed.any():
        return None
    merit = np.where(allowed, f1(reweighted(by_group[0].total, weight)), -1)
    return Choice(float(grid[np.argmax(merit)]), float(merit.max()))
