"""Let every labelled entity count in a forecast, and none for a model or a threshold that it taught.

The matcher that ships scores the validation and test entities, and the folds' matchers score the training entities.
The entities that taught are then cut into two halves. Each half's links get a second stage, and a threshold, from the
other half alone. This is cross-fitting (Chernozhukov et al., 2018).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.thresholds import tune
from rayem.evaluation.clusters.cross_fitted import CrossFittedSet, JoinedSet
from rayem.evaluation.inputs import Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.resolution.evaluating import Sets, table_sets
from rayem.resolution.labels import TEST, TRAIN, VALID, Labels
from rayem.resolution.link_graph import LinkGraphs
from rayem.resolution.resolution import Resolution
from rayem.resolution.second_stage import Scorer, SecondStage
from rayem.schema import TABLE_CLUSTERS


def out_of_fold_scorer(graphs: LinkGraphs, stage: SecondStage, examples: pl.DataFrame, labels: Labels) -> Scorer:
    """Return what gives each link a score from a second stage that learned from neither of its records.

    `stage` learned from all the `examples`. It scores the links of the test entities, and those that taught nothing.
    """
    scorers, turn = [stage.scorer(graphs)], np.zeros(graphs.linked.records, np.int8)
    for half in labels.halves:
        others = examples.filter(~half[examples["left"]] & ~half[examples["right"]])
        turn[half] = len(scorers)
        scorers.append(SecondStage.fit(graphs, others, 0).scorer(graphs))
    return partial(_by_turn, scorers, turn, labels.has_role(TEST))


def _by_turn(scorers: list[Scorer], turn: np.ndarray, is_tested: np.ndarray, pairs: pl.DataFrame) -> np.ndarray:
    left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
    chosen = np.maximum(turn[left], turn[right]) * ~(is_tested[left] | is_tested[right])
    scores = np.empty(pairs.height)
    for number, score in enumerate(scorers):
        scores[chosen == number] = score(pairs.filter(chosen == number))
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
