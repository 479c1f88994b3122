"""Blocking on one core, beside exact sparse top-k TF-IDF over character trigrams, on a generated table or a given one.

python -m jobs.perf.candidates [RECORDS.parquet ENTITY_COLUMN ATTRIBUTE ...]
"""

import os
import sys
import time

# Polars reads this when it is imported.
os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn
from threadpoolctl import threadpool_limits

from rayem.datasets.generators.demo import generate_demo
from rayem.search.neighbours import DEFAULT_NEIGHBOURS, nearest_neighbours
from rayem.workspace import Workspace

CORPUS = 126_277


def blocked(table: pl.DataFrame) -> pl.DataFrame:
    return nearest_neighbours(table, None, DEFAULT_NEIGHBOURS, Workspace()).gathered()


def exact(table: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs of each record with its nearest neighbours, by the cosine of all its values as one text."""
    texts = table.select(pl.concat_str(pl.all().cast(pl.String), separator=" ", ignore_nulls=True)).to_series()
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32).fit_transform(texts)
    # A record is its own nearest neighbour.
    nearest = sp_matmul_topn(vectors, vectors.T.tocsr(), DEFAULT_NEIGHBOURS + 1, n_threads=1).tocoo()
    pairs = pl.DataFrame({"left": np.minimum(nearest.row, nearest.col), "right": np.maximum(nearest.row, nearest.col)})
    return pairs.filter(pl.col("left") != pl.col("right")).unique()


def recall(pairs: pl.DataFrame, entities: pl.Series) -> float:
    """Return the share of the table's matches that are among the pairs."""
    sizes = entities.unique_counts().to_numpy().astype(np.int64)
    matches = (entities.gather(pairs["left"]) == entities.gather(pairs["right"])).sum()
    return float(matches / np.sum(sizes * (sizes - 1) // 2))


if __name__ == "__main__":
    records = pl.read_parquet(sys.argv[1]) if sys.argv[1:] else generate_demo(CORPUS)
    entity, *attributes = sys.argv[2:] or ["entity_id", "title", "price", "category", "market"]
    print(f"{records.height:,} records, {DEFAULT_NEIGHBOURS} neighbours each, one thread")
    seconds, recalls = [], []
    for name, search in (("rayem", blocked), ("Exact top-k", exact)):
        started = time.process_time()
        with threadpool_limits(1):
            pairs = search(records.select(attributes))
        seconds.append(time.process_time() - started)
        recalls.append(recall(pairs, records[entity]))
        print(f"{name}: {seconds[-1]:.1f} core-seconds, {pairs.height:,} pairs, {recalls[-1]:.1%} of the matches")
    print(f"{seconds[1] / seconds[0]:.1f} times as fast, with {100 * (recalls[0] - recalls[1]):+.1f} points of recall")
