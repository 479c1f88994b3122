"""Choose a resolver's thresholds on the entities that may choose them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.thresholds import tune
from rayem.evaluation.inputs import Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.resolution.cross_fitting import CrossFit
from rayem.resolution.evaluating import as_validation, table_sets
from rayem.resolution.labels import VALID, Labels
from rayem.resolution.recipe import Recipe
from rayem.resolution.resolution import Resolution


def tuned_on(labels: Labels, recipe: Recipe) -> np.ndarray:
    """Mark the records whose entities choose the thresholds, where there is no cross-fitting."""
    return labels.has_role(VALID) & labels.halves[1] if recipe.halves_validation else labels.has_role(VALID)


@dataclass(eq=False)
class Validated:
    """A resolution as the entities that may choose a threshold see it."""

    resolution: Resolution
    labels: Labels
    options: AuditOptions
    recipe: Recipe

    @cached_property
    def cross_fit(self) -> CrossFit | None:
        return CrossFit.of(self.resolution, self.labels, self.options) if self.recipe.cross_fitted else None

    @cached_property
    def sets(self) -> dict[Test, Validation]:
        if self.cross_fit:
            return as_validation(self.cross_fit.joined)
        truth = self.labels.for_tuning(tuned_on(self.labels, self.recipe))
        return as_validation(table_sets(self.resolution, truth, self.options))

    @property
    def thresholds(self) -> list[dict[str, Any]]:
        return [
            {"scenario": test.name, "test_ratio": own.pairs.ratio, **tune(own, [], self.options).tuned._asdict()}
            for test, own in self.sets.items()
        ]

    @property
    def f1(self) -> float:
        return tune([*self.sets.values()][-1], [], self.options).tuned.valid_f1


def pair_figures(first: Resolution, labels: Labels, options: AuditOptions, has_all_links: bool) -> dict[str, float]:
    """The threshold for the matcher's own scores, and how many clear matches a record of this table has."""
    assert first.links is not None
    # `labels.truth` would keep its arrays in the driver for the rest of the sweep.
    (pairs,) = table_sets(first, labels.truth_among(labels.has_role(VALID)), options).values()
    threshold = tune(Validation(pairs), [], options).tuned.threshold
    accepted = np.concatenate([each.filter(pl.col("score") > threshold)["score"] for each in first.links])
    if not has_all_links or not len(accepted):
        return {"pair_threshold": threshold}
    # A matcher that met few non-matches accepts look-alikes in any table, so only its clear matches count.
    clear = float(np.quantile(accepted, 0.25, method="lower"))
    per_record = int(np.sum(accepted >= clear)) / first.table.height
    return {"pair_threshold": threshold, "clear_score": clear, "clear_per_record": per_record}
