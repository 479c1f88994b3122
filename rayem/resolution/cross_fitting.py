"""Let every labelled entity count in a forecast, and none for a model or a threshold that it taught.

The matcher that ships scores the validation and test entities, and the folds' matchers score the training entities.
The entities that taught are then cut into two halves. Each half's links get a second stage, and a threshold, from the
other half alone. This is cross-fitting (Chernozhukov et al., 2018).
"""

from dataclasses import dataclass

import numpy as np

from rayem.evaluation.accuracy.thresholds import tune
from rayem.evaluation.clusters.cross_fitted import CrossFittedSet, JoinedSet
from rayem.evaluation.inputs import Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.resolution.evaluating import Sets, table_sets
from rayem.resolution.labels import TEST, TRAIN, VALID, Labels
from rayem.resolution.links import LinkArrays
from rayem.resolution.resolution import Resolution
from rayem.resolution.second_stage import SecondStage
from rayem.schema import TABLE_CLUSTERS
from rayem.work import Mapper


def out_of_fold_scores(
    links: LinkArrays,
    stage: SecondStage | None,
    examples: tuple[np.ndarray, np.ndarray],
    labels: Labels,
    mapper: Mapper,
) -> np.ndarray:
    """Return each link's score from a second stage that learned from neither of its records.

    `stage` learned from all the `examples`, which are places among the links and their labels.
    """
    if stage is None:
        return links.score
    scores = stage.score(links, mapper)
    places, matches = examples
    is_tested = labels.has_role(TEST)
    for half in labels.halves:
        touches = half[links.left] | half[links.right]
        others = ~touches[places]
        own = np.flatnonzero(touches & ~is_tested[links.left] & ~is_tested[links.right])
        scores[own] = SecondStage.fit(links, places[others], matches[others], 0).score(links, mapper, own)
    return scores


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A table as it is resolved out of fold, and the sets of the two halves of the entities that taught."""

    resolution: Resolution
    halves: list[Sets]

    @classmethod
    def of(cls, resolution: Resolution, labels: Labels, options: AuditOptions) -> "CrossFit":
        return cls(resolution, [table_sets(resolution, labels.for_tuning(half), options) for half in labels.halves])

    @property
    def joined(self) -> Sets:
        return {test: JoinedSet([half[test] for half in self.halves]) for test in self.halves[0]}

    def forecast(self, resolved: Resolution, labels: Labels, options: AuditOptions) -> Sets:
        """`resolved` is the table as the model that ships resolves it. It is judged on the test entities."""
        grid = self.halves[0][Test(TABLE_CLUSTERS)].thresholds
        tested = table_sets(resolved, labels.truth(TEST), options, grid)
        whole = table_sets(self.resolution, labels.truth(TRAIN, VALID, TEST), options, grid)
        judged = [
            table_sets(self.resolution, labels.truth_among(half), options, grid) if labels.is_capped(half) else tuned_on
            for half, tuned_on in zip(labels.halves, self.halves, strict=True)
        ]
        sets: Sets = {}
        for test, own in tested.items():
            halves = [half[test] for half in judged]
            crossed = [tune(Validation(half[test]), [], options).tuned.threshold for half in self.halves[::-1]]
            shipped = resolved.threshold if test.name == TABLE_CLUSTERS else resolved.link_threshold
            sets[test] = CrossFittedSet([own, *halves], [shipped, *crossed], options.threshold, whole[test])
        return sets
