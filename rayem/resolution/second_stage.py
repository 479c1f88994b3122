"""Rescore each link in the light of the other links around its records.

This is stacked generalisation (Wolpert, 1992): boosted trees learn from a first matcher's out-of-fold scores. It is
transductive, since a link's new score depends on the rest of the table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from rayem.matchers.classic.small_model import SmallModel, scales_of
from rayem.matchers.classic.trees import FEW_FOR_BINS, Trees, training_threads
from rayem.resolution.link_features import BATCH, LOG_ODDS, link_features
from rayem.resolution.link_graph import TITLE, Graph, LinkGraphs
from rayem.resolution.links import LinkedTable

VERSION = 3
"""Raise it when the same scores would train another second stage. One that an earlier version stored still loads."""

_FEWEST_EXAMPLES = 20
"""The fewest matches, and the fewest non-matches, that trees are trained on."""
_MOST_EXAMPLES = 250_000
"""The trees learn from a sample of this many examples, and the calibration from all."""
_USUAL = 30_000
"""The features of about this many links show their usual scales."""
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
} | FEW_FOR_BINS

Scorer = Callable[[pl.DataFrame], np.ndarray]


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
    def fit(cls, graphs: LinkGraphs, examples: pl.DataFrame, seed: int) -> Self:
        """Learn from some of the graph's links, which have a `label`.

        Their scores must come from models that did not train on them, or the trees will trust those too much.
        """
        import lightgbm

        matches = examples["label"].sum()
        if min(matches, examples.height - matches) < _FEWEST_EXAMPLES:
            return cls(_plain_scale(graphs.linked.span), None)
        calibration = _calibration(graphs.linked.span, examples["score"].to_numpy(), examples["label"].to_numpy())
        examples = examples[np.sort(np.random.default_rng(seed).permutation(examples.height)[:_MOST_EXAMPLES])]
        features, labels = link_features(graphs.of(calibration)(), calibration, examples), examples["label"].to_numpy()
        del features[LOG_ODDS]
        data = lightgbm.Dataset(np.array(list(features.values()), np.float32).T, labels)
        booster = lightgbm.train(
            _PARAMETERS | {"seed": seed, "num_threads": training_threads(len(labels))}, data, _TREES
        )
        return cls(calibration, Trees(booster.model_to_string()), tuple(features))

    @classmethod
    def fit_to_few(cls, graphs: LinkGraphs, examples: pl.DataFrame, seed: int) -> Self:
        """The same for a few hundred pairs that were chosen for being hard, and so calibrate nothing."""
        calibration, count = _plain_scale(graphs.linked.span), sum(graphs.linked.heights)
        described = partial(link_features, graphs.of(calibration)(), calibration)
        features, labels = described(examples), examples["label"].to_numpy()
        usual = np.array([*described(graphs.linked.links.in_places(np.arange(0, count, count // _USUAL + 1))).values()])
        scales = scales_of(usual.T)
        # The log-odds keep nearly their own scale, so that the penalty holds them back less than the rest.
        scales[:, list(features).index(LOG_ODDS)] = 0, 0.5
        model = SmallModel.fit(np.array(list(features.values()), np.float32).T, labels, scales, _FREEDOM, seed)
        return cls(calibration, model, tuple(features))

    def scorer(self, graphs: LinkGraphs) -> Scorer:
        """Return what gives some of the graph's links their probabilities of being matches. A worker can be sent it."""
        return partial(self._scores, None if self.trees is None else graphs.of(self.calibration))

    def _scores(self, graph: Graph | None, pairs: pl.DataFrame) -> np.ndarray:
        if self.trees is None or graph is None:
            return np.asarray(np.interp(pairs["score"].to_numpy(), *self.calibration))
        scores, arrays = [np.zeros(0)], graph()
        for batch in pairs.iter_slices(BATCH):
            features = link_features(arrays, self.calibration, batch)
            scores.append(self.trees.probabilities(np.array([features[name] for name in self.features], np.float32).T))
        return np.concatenate(scores)


def rescored(linked: LinkedTable, score: Scorer | None) -> LinkedTable:
    """Return the links with their `matcher_score`, and with the new `score` where there is a scorer."""
    return linked.changed(partial(_with_new_scores, score), TITLE if score else "Scoring")


def _with_new_scores(score: Scorer | None, pairs: pl.DataFrame, _: int) -> pl.DataFrame:
    return pairs.rename({"score": "matcher_score"}).with_columns(score=score(pairs) if score else pairs["score"])


def _plain_scale(span: tuple[float, float]) -> np.ndarray:
    return np.array([[min(span[0], 0), max(span[1], 1)], [0, 1]], float)


def _calibration(span: tuple[float, float], scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the knots of the calibration curve, by centred isotonic regression (Oron and Flournoy, 2017).

    Isotonic regression pools neighbouring scores into blocks whose shares of matches rise. Each block gives one knot,
    at its mean score, and the table's extreme scores give 0 and 1. The curve therefore keeps different scores apart.
    """
    from scipy.optimize import isotonic_regression

    levels, level, counts = np.unique(scores.astype(float), return_inverse=True, return_counts=True)
    matches = np.bincount(level, labels)
    starts = isotonic_regression(matches / counts, weights=counts).blocks[:-1]
    pairs = np.add.reduceat(counts, starts)
    centres, shares = np.add.reduceat(levels * counts, starts) / pairs, np.add.reduceat(matches, starts) / pairs
    knots = np.column_stack([[span[0], 0], [centres, 0.001 + 0.998 * shares], [span[1], 1]])
    # An extreme score needs no knot of its own where a block is centred on it.
    return knots[:, np.r_[knots[0, 0] < centres[0], np.ones(len(centres), bool), knots[0, -1] > centres[-1]]]
