import numpy as np
import polars as pl

from rayem.resolution.links import LinkedTable, Links
from rayem.workspace import Workspace


def linked_table(records, left, right, score, sources=None, similarity=1.0):
    """The links lie in three shards."""
    columns = {"left": np.asarray(left, np.int32), "right": np.asarray(right, np.int32)}
    pairs = pl.DataFrame(columns).with_columns(score=np.asarray(score, float), similarity=similarity)
    shards = Links(tuple(pairs[rows].clone for rows in np.array_split(np.arange(pairs.height), 3)))
    return LinkedTable.of(shards, records, sources, Workspace(), "Linking")
