"""How sure each record's place among the clusters is."""

import numpy as np
import polars as pl

from rayem.packing import unordered
from rayem.resolution.obeying import pairs_with
from rayem.resolution.resolution import Clustering, Resolution

CONFIDENCE = "confidence"
_WITHOUT_LINKS = 0.5
"""What speaks for the place of a record that only a bridge holds in its cluster."""


def confidence(resolution: Resolution) -> pl.Series:
    """Return, for each record in its given order, the lesser of two figures.

    One is the mean score of its links within its cluster, and the other 1 minus the score of its best link to another
    cluster. A record that is alone, has an equal row or has a yes gets 1 for the first, and a link with a no counts for
    nothing. Where the scores are no probabilities, the result is null.
    """
    clustering, numbers, answers = resolution.clustering, resolution.numbers, resolution.answers
    assert isinstance(clustering, Clustering)
    linked, copies = clustering.linked, clustering.copies
    if not linked.are_probabilities:
        return pl.repeat(None, linked.records, dtype=pl.Float64, eager=True).alias(CONFIDENCE)
    certain = np.array([copies.first, copies.second])
    if answers is not None:
        certain = np.hstack([certain, pairs_with(True, answers)])

    total, count, rival = np.zeros((3, linked.records))
    for links in linked:
        together, score = numbers[links.left] == numbers[links.right], links.score.astype(np.float64)
        across = ~together
        if answers is not None:
            across &= ~np.isin(unordered(links.left, links.right), unordered(*pairs_with(False, answers)))
        for side in (links.left, links.right):
            np.add.at(total, side, score * together)
            np.add.at(count, side, 1.0 * together)
            np.maximum.at(rival, side, score * across)
    inside = np.where(count > 0, total / count.clip(1), _WITHOUT_LINKS)
    inside[np.bincount(numbers)[numbers] == 1] = 1
    inside[certain[:, numbers[certain[0]] == numbers[certain[1]]]] = 1
    return pl.Series(CONFIDENCE, np.minimum(inside, 1 - rival)[resolution.table.row_of])
