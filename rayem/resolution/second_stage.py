"""Rescore each link in the light of the other links around its records.

This is stacked generalisation (Wolpert, 1992): boosted trees learn from a first matcher's out-of-fold scores. It is
transductive, since a link's new score depends on the rest of the table.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from rayem.matchers.classic.small_model import SmallModel, scales_of
from rayem.matchers.classic.trees import Trees, training_threads
from rayem.resolution.link_features import LOG_ODDS, LinkGraph
from rayem.resolution.links import LinkArrays
from rayem.work import Mapper, in_process

VERSION = 3
"""Raise it when the same scores would train another second stage. One that an earlier version stored still loads."""

_FEWEST_EXAMPLES = 20
"""The fewest matches, and the fewest non-matches, that trees are trained on."""
_BATCH, _TASK = 25_000, 100_000
_TREES = 150
_FREEDOM = 0.1
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.07,
    "num_leaves": 31,
    "extra_trees": True,
    "feature_fraction": 0.8,
    "path_smooth": 20.0,
    "lambda_l2": 5.0,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True, eq=False)
class SecondStage:
    """A model that turns any matcher's scores for a whole table into probabilities of a match."""

    calibration: np.ndarray
    """The knots of a rising curve from first scores to probabilities: a row of scores above a row of probabilities."""
    trees: Trees | SmallModel | None
    """None where there were too few training pairs. The first scores are then only scaled to lie from 0 to 1."""
    features: tuple[str, ...] = ()
    """The names of the features that the trees read, in their order."""

    @classmethod
    def fit(cls, links: LinkArrays, train: np.ndarray, labels: np.ndarray, seed: int) -> Self:
        """Learn from the links at the positions `train`, which have these `labels`.

        `links` holds all of the table's links. The training links' scores must come from models that did not train on
        them, or the trees will trust the first scores too much.
        """
        import lightgbm

        matches = np.count_nonzero(labels)
        if min(matches, len(labels) - matches) < _FEWEST_EXAMPLES:
            return cls(_plain_scale(links.score), None)
        calibration = _calibration(links.score, train, labels)
        features = dict(LinkGraph(links, np.interp(links.score, *calibration)).features(train))
        del features[LOG_ODDS]
        examples = lightgbm.Dataset(np.array(list(features.values()), np.float32).T, labels)
        booster = lightgbm.train(
            _PARAMETERS | {"seed": seed, "num_threads": training_threads(len(labels))}, examples, _TREES
        )
        return cls(calibration, Trees(booster.model_to_string()), tuple(features))

    @classmethod
    def fit_to_few(cls, links: LinkArrays, train: np.ndarray, labels: np.ndarray, seed: int) -> Self:
        """The same for a few hundred pairs that were chosen for being hard, and so calibrate nothing."""
        calibration = _plain_scale(links.score)
        graph = LinkGraph(links, np.interp(links.score, *calibration))
        features = dict(graph.features(train))
        usual = np.array([values for _, values in graph.features(slice(None, None, len(links.score) // 30_000 + 1))])
        scales = scales_of(usual.T)
        # The log-odds keep nearly their own scale, so that the penalty holds them back less than the rest.
        scales[:, list(features).index(LOG_ODDS)] = 0, 0.5
        model = SmallModel.fit(np.array(list(features.values()), np.float32).T, labels, scales, _FREEDOM, seed)
        return cls(calibration, model, tuple(features))

    def score(self, links: LinkArrays, mapper: Mapper = in_process, places: np.ndarray | None = None) -> np.ndarray:
        """Return each link's probability of being a match, or that of the links in these `places`.

        `links` must hold all of a table's links.
        """
        probability = np.asarray(np.interp(links.score, *self.calibration))
        places = np.arange(len(probability)) if places is None else places
        if self.trees is None or not len(places):
            return probability[places]
        rescore = partial(_rescored, self, LinkGraph(links, probability))
        tasks = [(start, places[start : start + _TASK]) for start in range(0, len(places), _TASK)]
        return np.concatenate([scores for _, scores in sorted(mapper(rescore, tasks, "Second stage"))])


def _rescored(stage: SecondStage, graph: LinkGraph, task: tuple[int, np.ndarray]) -> tuple[int, np.ndarray]:
    """Return a task's number, and the new scores of the links in its places."""
    assert stage.trees is not None
    number, places = task
    scores = []
    for first in range(0, len(places), _BATCH):
        features = dict(graph.features(places[first : first + _BATCH]))
        scores.append(stage.trees.probabilities(np.array([features[name] for name in stage.features], np.float32).T))
    return number, np.concatenate(scores)


def _plain_scale(scores: np.ndarray) -> np.ndarray:
    return np.array([[scores.min(initial=0), scores.max(initial=1)], [0, 1]], float)


def _calibration(scores: np.ndarray, train: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the knots of the calibration curve, by centred isotonic regression (Oron and Flournoy, 2017).

    Isotonic regression pools neighbouring scores into blocks whose shares of matches rise. Each block gives one knot,
    at its mean score, and the table's extreme scores give 0 and 1. The curve therefore keeps different scores apart.
    """
    levels, level, counts = np.unique(scores[train].astype(float), return_inverse=True, return_counts=True)
    matches = np.bincount(level, labels)
    starts = isotonic_regression(matches / counts, weights=counts).blocks[:-1]
    pairs = np.add.reduceat(counts, starts)
    centres, shares = np.add.reduceat(levels * counts, starts) / pairs, np.add.reduceat(matches, starts) / pairs
    knots = np.column_stack([[scores.min(), 0], [centres, 0.001 + 0.998 * shares], [scores.max(), 1]])
    # An extreme score needs no knot of its own where a block is centred on it.
    return knots[:, np.r_[knots[0, 0] < centres[0], np.ones(len(centres), bool), knots[0, -1] > centres[-1]]]
