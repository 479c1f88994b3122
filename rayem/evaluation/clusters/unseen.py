"""The decisions about a whole table that its tested entities cannot speak for.

A sample of entities says nothing about what it holds no example of. So a record's pairs are *unseen* if it has more of
them than any tested record has, as in a giant cluster that the sample missed. So is each pair with a record that came
after the labels were made.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.inputs import ScoredPairs
from rayem.evaluation.uncertainty.differences import Differences, Judged
from rayem.evaluation.versions import NOT_PROPOSED, ClusteredVersion, Version


class Decided(Protocol):
    def partners(self, *sets: np.ndarray) -> np.ndarray:
        """Return each record's number of accepted pairs whose two records have one value in each of these arrays."""


def _earlier_partners(truth: TableTruth, version: Decided) -> np.ndarray:
    """Return each record's number of pairs in which both records existed when the labels were made."""
    return version.partners(truth.later) * ~truth.later


def _seen(truth: TableTruth, partners: np.ndarray) -> np.ndarray:
    return partners * (partners <= partners[truth.tested].max(initial=0))


def unseen_pairs(truth: TableTruth, accepted: Decided) -> list[Callable[[], ScoredPairs]]:
    """Return the unseen decisions, and the matches that may be missed unseen, on the scale of the tested counts.

    Those matches are of two kinds: the matches of a labelled entity that is larger than any tested one, and those of
    later records, which are taken to have as many as the earlier ones.
    """
    if truth.weight.all() and not truth.later.any():
        return []
    seen = _seen(truth, _earlier_partners(truth, accepted))
    counted = truth.weight @ seen
    scale = counted / seen.sum() if counted else truth.weight.mean()
    matches = ClusteredVersion(truth.entity, truth.sources).partners() * (truth.entity > 0)
    growth = (len(truth.later) / np.sum(~truth.later)) ** 2 - 1
    missed = scale * (matches - _seen(truth, matches)) + growth * truth.weight * matches
    batches: list[Callable[[], ScoredPairs]] = []
    for ends, score in ((scale * (accepted.partners() - seen), np.inf), (missed, NOT_PROPOSED)):
        if len(places := np.flatnonzero(ends)):
            rows = truth.rows[places]
            scores = np.full(len(rows), score)
            batches.append(partial(ScoredPairs, rows, rows, scores < 0, scores, weight=ends[places] / 2, unseen=True))
    return batches


def table_differences(truth: TableTruth, new: Version, old: Version) -> Differences:
    common, of_new, of_old = (_counts(truth, each) for each in (new.shared_with(old), new, old))
    return Differences(_judged(truth, *common), _judged(truth, *(of_new - common)), _judged(truth, *(of_old - common)))


def _counts(truth: TableTruth, version: Version) -> np.ndarray:
    """Return each record's numbers of pairs: all, with earlier records, with its entity, and with listed records."""
    listed = version.partners(truth.later | truth.unlisted)
    return np.stack([version.partners(), _earlier_partners(truth, version), version.partners(truth.entity), listed])


def _judged(truth: TableTruth, every: np.ndarray, earlier: np.ndarray, true: np.ndarray, listed: np.ndarray) -> Judged:
    def by_entity(partners: np.ndarray) -> np.ndarray:
        return np.bincount(truth.entity, truth.weight * partners)

    unseen = every - _seen(truth, earlier)
    return Judged(
        every.sum() / 2, unseen.sum() / 2, by_entity(earlier), by_entity(true), by_entity(true + earlier - listed)
    )
