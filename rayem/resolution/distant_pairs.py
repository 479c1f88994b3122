"""Training pairs like those that a bridge is judged on: far apart within a large entity, or between it and its nearest.

A large entity's candidates are all its closest copies. From those alone a matcher learns that any two records with
common words match, and it never meets a match that looks different.
"""

import numpy as np
import polars as pl

from rayem.resolution.bridges import random_pairs
from rayem.resolution.labels import TRAIN, Labels
from rayem.resolution.nearest_clusters import NearestClusters
from rayem.resolution.recipe import Blocker
from rayem.resolution.table import Table

_NEAREST = 10
_PAIRS_PER_RECORD = 4
"""An entity gets this many matches for each of its records, and as many non-matches."""
_MOST_RECORDS = 100
"""A larger entity gets only as many pairs as one of this size, so that it does not outweigh the others."""
_MOST_PAIRS = 50_000


def distant_pairs(table: Table, blocker: Blocker, labels: Labels) -> pl.DataFrame:
    """Return `left`, `right` and `label`, for the training entities that are larger than a list of neighbours."""
    entities = labels.entities_of(TRAIN).rank("dense").cast(pl.Int64)
    alone = entities.n_unique() + pl.int_range(table.height, eager=True) + 1
    clusters = entities.fill_null(alone).rank("dense").to_numpy() - 1
    sizes = np.bincount(clusters)
    is_large = sizes > (blocker.neighbours or np.inf)
    if not is_large.any() or not blocker.attributes:
        return pl.DataFrame(schema={"left": pl.Int32, "right": pl.Int32, "label": pl.Int8})

    wanted = _PAIRS_PER_RECORD * np.minimum(sizes, _MOST_RECORDS) * is_large
    within = np.repeat(np.arange(len(sizes)), wanted)
    first, second = NearestClusters(table, blocker, clusters)(clusters, is_large, _NEAREST)
    counts = np.maximum(wanted[first], wanted[second]) // _NEAREST
    first, second = np.append(within, first.repeat(counts)), np.append(within, second.repeat(counts))

    rng = np.random.default_rng(0)
    kept = rng.permutation(len(first))[:_MOST_PAIRS]
    _, left, right = random_pairs(clusters, first[kept], second[kept], table.sources, rng)
    pairs = pl.DataFrame({"left": left, "right": right}).cast(pl.Int32)
    return (
        pairs.with_columns(label=pl.Series(clusters[left] == clusters[right]).cast(pl.Int8))
        .unique()
        .sort("left", "right")
    )
