"""Choose the pairs whose answers teach a matcher most, by uncertainty sampling (Lewis and Gale, 1994)."""

import numpy as np
import polars as pl

from rayem.datasets.answers import TEACH
from rayem.labelling.journal import UNSURE, YES, Answer, Question
from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.few_labels import FREEDOM, similarities_for
from rayem.matchers.classic.small_model import log_odds, logistic_weights, scales_of, standardised
from rayem.packing import unordered
from rayem.resolution.link_features import link_features
from rayem.resolution.link_graph import TITLE, LinkGraphs
from rayem.resolution.links import LinkedTable, Links
from rayem.resolution.table import Table
from rayem.rounding import power

BATCH = 20
_FIRST = 40
"""The first questions are spread geometrically along the candidates' similarity, since no model exists yet."""
_POOL = 100_000
"""Questions are chosen among this many candidates, so that choosing takes no longer in a large table."""
_AS_THEY_ARE = np.array([[0.0, 1.0], [0.0, 1.0]])
_NOISE = 0.3
"""The scale of the Gumbel noise on the log-odds, which keeps a batch from holding one kind of pair."""


def _with_likeness(pairs: pl.DataFrame) -> pl.DataFrame:
    """The cubed similarity stands in for a matcher's score."""
    return pairs.with_columns(score=power(pairs["similarity"].to_numpy().clip(0), 3))


class Teacher:
    """Its model is a logistic regression on a pair's features, and on those of the similarities around it."""

    def __init__(self, table: Table, attributes: list[str], candidates: Links, seed: int) -> None:
        # The first fit would keep the reviewer waiting for this.
        import sklearn.linear_model  # noqa: F401

        self._seed = seed
        pool = candidates.in_places(np.random.default_rng(seed).permutation(candidates.height)[:_POOL])
        pool = pool.sort("similarity", descending=True, maintain_order=True)
        self._left, self._right = pool["left"].to_numpy(), pool["right"].to_numpy()
        self._pairs = unordered(self._left, self._right)
        records = table.attributes(attributes)
        rows, (own_left, own_right) = np.unique([self._left, self._right], return_inverse=True)
        features = similarities_for(records).features(Pairs(Records(records[rows]), own_left, own_right))
        with table.workspace.scratch() as scratch:
            linked = LinkedTable.of(candidates.map(_with_likeness), table.height, table.sources, scratch, TITLE)
            around = link_features(LinkGraphs(linked).of(_AS_THEY_ARE)(), _AS_THEY_ARE, _with_likeness(pool))
        features = np.column_stack([features, *around.values()])
        self._features = np.ascontiguousarray(standardised(features, scales_of(features[::4])))

    @property
    def most_questions(self) -> int:
        """Half of the candidates are left for the checks."""
        return (len(self._pairs) + 1) // 2

    def questions(self, answers: list[Answer]) -> list[Question]:
        """Return the next batch. It holds no pair that was answered for any purpose, and learns from no check."""
        rng = np.random.default_rng([self._seed, len(answers)])
        asked = unordered(*np.reshape([each.question.pair for each in answers], (-1, 2)).T.astype(int))
        order = self._pairs.argsort()
        places = order[self._pairs.searchsorted(asked, sorter=order).clip(max=len(order) - 1)]
        in_pool = self._pairs[places] == asked
        teaches = in_pool & np.array(
            [each.question.purpose == TEACH and each.label != UNSURE for each in answers], bool
        )
        labels = np.array([each.label == YES for each in answers], bool)[teaches]
        urgency: np.ndarray
        ranks = np.arange(len(self._pairs)) + 1.0
        if len(labels) < min(_FIRST, self.most_questions // 2):
            # With chances in proportion to 1 / rank, each tenfold step along the ranks gets as many questions.
            urgency = -np.log(ranks + BATCH) + rng.gumbel(size=len(ranks))
        elif len(np.unique(labels)) < 2:
            urgency = ranks if labels.any() else -ranks
        else:
            weights = logistic_weights(self._features[places[teaches]], labels, FREEDOM).astype(np.float32)
            urgency = -np.abs(log_odds(self._features, weights)) + _NOISE * rng.gumbel(size=len(ranks))
        urgency[places[in_pool]] = -np.inf
        best = np.argsort(-urgency, stable=True)[:BATCH]
        chosen = rng.permutation(best[np.isfinite(urgency[best])])
        return [Question(int(self._left[each]), int(self._right[each]), TEACH) for each in chosen]
