"""Records as TF-IDF vectors, and a large table cut into regions that keep likely duplicates together."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from rayem.matchers.features.column_kinds import describe
from rayem.matchers.features.similarity import views
from rayem.text import token_matrix

REGION = 8000
"""Records. Every two in a region are compared, so this bounds the time and the memory for each record."""
_WEIGHTS = {"words": 1.0, "characters": 1.0, "items": 0.8, "codes": 0.3, "names": 0.3, "value": 0.2, "numbers": 0.1}
_TELLING = 200
"""A token in more records than this does not help to find a record's duplicates in a large table."""
_GROUP = 64


def unit_rows(matrix: sparse.sparray) -> sparse.csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1)) + 1e-12
    return sparse.csr_array(matrix.multiply(1 / lengths[:, None]), dtype=np.float32)


def record_vectors(records: pl.DataFrame) -> sparse.csr_array:
    """Of unit length. A token that only one record holds links nothing, and is left out."""
    parts = [sparse.csr_array((records.height, 1), dtype=np.float32)]
    for name, tokens in views(describe(records)).items():
        if name == "all/words":
            continue
        present = token_matrix(records.select(tokens).to_series())
        counts = present.sum(axis=0)
        idf = np.log((records.height + 1) / counts[counts > 1])
        parts.append(unit_rows(present[:, counts > 1].multiply(idf)) * _WEIGHTS[name.rpartition("/")[2]])
    return unit_rows(sparse.hstack(parts, format="csr"))


def _likely_duplicates(vectors: sparse.csr_array) -> pl.DataFrame:
    """Each record's five nearest among those that share a rare token with it, the most alike first."""
    rare = vectors[:, np.bincount(vectors.indices, minlength=vectors.shape[1]) <= _TELLING]
    postings, found = rare.T.tocsr(), []
    for start in range(0, vectors.shape[0], 2000):
        shared = (rare[start : start + 2000] @ postings).tocoo()
        edges = pl.DataFrame({"left": shared.row + start, "right": shared.col, "rare": shared.data})
        best = (
            edges.filter(pl.col("left") != pl.col("right"))
            .group_by("left")
            .agg(pl.col("right").top_k_by(["rare", "right"], 20))
        )
        edges = best.explode("right", empty_as_null=False)
        left, right = (vectors[side.to_numpy()] for side in edges)
        edges = edges.with_columns(cosine=left.multiply(right).sum(axis=1))
        found.append(edges.sort("cosine", "right", descending=True).group_by("left").head(5))
    return pl.concat(found).sort("cosine", "left", "right", descending=True)


def regions(vectors: sparse.csr_array) -> list[np.ndarray]:
    """The rows of each, the largest first. Small groups form before regions do, so that few are cut in two."""
    count = vectors.shape[0]
    if count <= REGION:
        return [np.arange(count)]
    groups, edges = DisjointSet(range(count)), _likely_duplicates(vectors).select("left", "right").rows()
    for limit in (_GROUP, REGION):
        for left, right in edges:
            if groups.subset_size(left) + groups.subset_size(right) <= limit:
                groups.merge(left, right)
    packed: list[list[int]] = []
    for group in sorted(groups.subsets(), key=lambda rows: (-len(rows), min(rows))):
        if not packed or len(packed[-1]) + len(group) > REGION:
            packed.append([])
        packed[-1].extend(group)
    return sorted(map(np.sort, packed), key=len, reverse=True)
