"""Remove most records of each training entity, so that the trees learn when nearest neighbours cannot be trusted.

A matcher has no entity ids. Records joined by training matches are of one entity, and a training non-match between two
such clusters makes all their pairs non-matches.
"""

import numpy as np
import polars as pl

from rayem.matchers.base import Pairs
from rayem.matchers.neighbourhood.spaces import SPACES
from rayem.matchers.neighbourhood.survey import Survey

_MATCHES_PER_CLUSTER = 2
_VOTERS = 10
"""A record counts as part of a larger cluster's entity if that holds two of this many of its nearest neighbours."""


def thinned(train: Pairs, survey: Survey, size: int, rng: np.random.Generator) -> tuple[np.ndarray, Pairs] | None:
    """Thin the largest region to `size` records per training entity. Return its rows, and labelled pairs among them.

    The result is None where the entities are about that small already.
    """
    count = len(survey.place)
    matches = train[train.labels == 1]
    cluster = train.entities
    sizes = np.bincount(cluster)[cluster]
    inside = survey.region == 0
    near = survey.neighbours[SPACES.index("projected"), :, :_VOTERS]
    # An entity's other records, and its smaller clusters, show by the cluster that they stand next to.
    voters = np.where(sizes[near] > sizes[:, None], cluster[near], -1 - np.arange(_VOTERS))
    absorbed = (voters[:, :, None] == voters[:, None, :]).sum(axis=2).max(axis=1) >= 2
    shuffled = rng.permutation(count)
    shuffled = shuffled[(inside & (sizes > 1) & ~absorbed)[shuffled]]
    kept = pl.DataFrame({"row": shuffled, "cluster": cluster[shuffled]})
    kept = kept.filter(pl.int_range(pl.len()).over("cluster") < size, pl.len().over("cluster") > 1)
    rows = np.union1d(np.flatnonzero(inside & (sizes == 1) & ~absorbed), kept["row"])
    if not kept.height or len(rows) > 0.8 * inside.sum():
        return None
    non_matches = train[train.labels == 0]
    apart = pl.DataFrame({"cluster": cluster[non_matches.left_rows], "other": cluster[non_matches.right_rows]})
    apart = apart.filter(pl.col("cluster") != pl.col("other")).join(kept, on="cluster")
    candidates = (
        kept.join(kept, on="cluster").filter(pl.col("row") < pl.col("row_right")),
        apart.join(kept, left_on="other", right_on="cluster"),
    )
    same, different = (each.select("row", "row_right").sort(pl.all()).to_numpy() for each in candidates)
    same = rng.permutation(same)[: _MATCHES_PER_CLUSTER * kept["cluster"].n_unique()]
    different = rng.permutation(different)[: len(same) * len(non_matches) // len(matches)]
    labels = np.repeat([1, 0], [len(same), len(different)])
    left, right = np.concatenate([same, different]).T
    return rows, Pairs(train.records, left, right, labels)
