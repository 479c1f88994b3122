"""The best matcher and threshold for each group, chosen on validation.

A pair goes to a group that both its records are in; to the rarest, if they share several. A mixed pair, and one of a
group with too few validation matches, goes to the best single matcher at its tuned threshold.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import GridCounts
from rayem.evaluation.accuracy.thresholds import Tuning
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.measures import RATES, f1, reweighted
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.versions import NOT_PROPOSED
from rayem.text import incidence

REST = "(mixed pairs and small groups)"
THRESHOLD = 0.5


@dataclass(frozen=True)
class Ensemble:
    """A matcher and a threshold for each route that a pair can take.

    Route r scores the pairs of the group `groups[r]` with the matcher `members[r]` at `thresholds[r]`. The last route
    takes all other pairs.
    """

    grouping: Grouping
    groups: np.ndarray
    members: np.ndarray
    thresholds: np.ndarray
    valid_f1: float

    def over(self, sets: list[ScoredSet]) -> ScoredSet:
        """Combine the matchers' scores of the same pairs, one set for each matcher, into the ensemble's scores."""
        aligned = zip(*(each.loaders for each in sets), strict=True)
        return ScoredSet([partial(self._scored_batch, loaders) for loaders in aligned], sets[0].mapper)

    def _scored_batch(self, loaders: tuple[Callable[[], ScoredPairs], ...]) -> ScoredPairs:
        """Give each pair the score of its route's matcher, moved so that the route's threshold falls on 0.5."""
        batches = {member: loaders[member]() for member in np.unique(self.members)}
        pairs = next(iter(batches.values()))
        classes, place = np.unique(self.grouping.classes(pairs.left, pairs.right), return_inverse=True)
        route = _routes(self.grouping, self.groups, classes)[place]
        raw = np.select(
            [self.members[route] == member for member in batches], [batch.score for batch in batches.values()]
        )
        margin = raw - self.thresholds[route]
        score = np.maximum(THRESHOLD + np.tanh(margin) / 2, np.where(margin > 0, np.nextafter(THRESHOLD, 1), 0))
        return replace(pairs, score=np.where(raw == NOT_PROPOSED, NOT_PROPOSED, score))

    def table(self, matchers: list[str]) -> pl.DataFrame:
        groups = [*self.grouping.names.gather(self.groups), REST]
        chosen = {"member": [matchers[member] for member in self.members], "threshold": self.thresholds}
        return pl.DataFrame({"attribute": self.grouping.attribute, "group": groups, **chosen})


def _shared_groups(grouping: Grouping, classes: np.ndarray) -> np.ndarray:
    """Return two rows: a class's index in `classes`, and a group that both its sides are in."""
    left, right = grouping.sides(classes)
    return left.join(right, on=["place", "group"]).to_numpy().T


def _routes(grouping: Grouping, groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    route_of_group = np.full(len(grouping.names), len(groups))
    route_of_group[groups] = np.arange(len(groups))
    place, group = _shared_groups(grouping, classes)
    routes = np.full(len(classes), len(groups))
    np.minimum.at(routes, place, route_of_group[group])
    return routes


def _by_route(counts: GridCounts, groups: np.ndarray) -> np.ndarray:
    routes = _routes(counts.grouping, groups, counts.classes)
    return counts.of(incidence(np.arange(len(routes)), routes, (len(routes), len(groups) + 1)))


def choose_ensemble(tunings: list[Tuning], options: AuditOptions) -> Ensemble:
    """Choose a matcher and a threshold for each group of the first attribute, on validation.

    A group leaves the best single matcher only for a higher F1 on its own pairs.
    """
    best = max(range(len(tunings)), key=lambda member: (bool(tunings[member].by_group), tunings[member].tuned.valid_f1))
    counts = tunings[best].by_group[0]
    weight = tunings[best].weight
    place, group = _shared_groups(counts.grouping, counts.classes)
    within = incidence(place, group, (len(counts.classes), len(counts.grouping.names)))
    matches = counts.of(within)[:, 0] @ RATES["TPRP"].bottom
    groups = np.argsort(matches, kind="stable")
    groups = groups[matches[groups] >= options.ensemble_min_matches]
    # A rarer group may take so many of a set-valued group's pairs that too few are left to choose on.
    groups = groups[_by_route(counts, groups)[:-1, 0] @ RATES["TPRP"].bottom >= options.ensemble_min_matches]
    threshold = tunings[best].tuned.threshold
    chosen = reweighted(_by_route(counts, groups)[:, np.searchsorted(counts.grid, threshold)], weight)
    members = np.full(len(groups) + 1, best)
    thresholds = np.full(len(groups) + 1, threshold)
    for member, tuning in enumerate(tunings):
        if not tuning.by_group:
            continue
        for route, grid_cells in enumerate(reweighted(_by_route(tuning.by_group[0], groups), weight)[:-1]):
            step = int(np.argmax(f1(grid_cells)))
            if f1(grid_cells[step]) > f1(chosen[route]):
                chosen[route] = grid_cells[step]
                members[route] = member
                thresholds[route] = tuning.by_group[0].grid[step]
    return Ensemble(counts.grouping, groups, members, thresholds, float(f1(chosen.sum(axis=0))))
