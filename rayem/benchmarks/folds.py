"""Cross-validation over entities, for a benchmark that has no validation set of unseen entities.

The training entities are split into folds, and each fold is paired anew. Only the records of training and validation
pairs take part. Each fold's pairs are scored by a model that was fitted without the fold's entities, and one threshold
is chosen on all folds together.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.benchmarks.planning import Quota, spread
from rayem.benchmarks.pools import Pool, Side
from rayem.benchmarks.sampling import Sampler
from rayem.benchmarks.stored import Benchmark, rows_of, shuffled_order
from rayem.datasets.values import readable
from rayem.schema import ENTITY_ID, RECORD_ID, only
from rayem.text import word_matrix

FOLDS = 3
_MATCHES_PER_ENTITY = 2
"""The matches that a fold takes from each entity.

The open-world paper's tests take 5 from whole entities. Training has 60% of an entity's records, and so 36% of its
pairs.
"""
_FEWEST_MATCHES, _MOST_PAIRS = 10, 200_000
"""The fewest matches that a fold needs, and the most pairs that it is given."""


@dataclass(frozen=True)
class Folds:
    fold_of: pl.DataFrame
    """A table of each record's `record_id` and `fold`."""
    pairs: pl.DataFrame
    """The pairs of all folds, each with its `fold`. Their ratios are nested, as in a built benchmark."""


def make_folds(benchmark: Benchmark, similar_by: list[str], ratio: int) -> Folds | None:
    """Split the training entities into `FOLDS` folds, and pair each fold's records at `ratio`.

    The result is None where the entities are too few for the ratio, or were derived from matches, the tests' included.
    """
    if benchmark.manifest["entities_derived"]:
        return None
    known = pl.concat(
        ids for name in ("train", "valid") for ids in benchmark.keyed_pairs(name)[["left_id", "right_id"]]
    )
    records = benchmark.keyed_records().filter(pl.col(RECORD_ID).is_in(known.implode()))
    entities = records[ENTITY_ID].unique()
    fold = rows_of(records[ENTITY_ID], entities.gather(shuffled_order(entities))) % FOLDS
    fold_pairs = []
    for number in range(FOLDS):
        if (pairs := pairs_among(records.filter(fold == number), similar_by, ratio, _MATCHES_PER_ENTITY)) is None:
            return None
        fold_pairs.append(pairs.with_columns(fold=number))
    return Folds(records.select(RECORD_ID, fold=fold), pl.concat(fold_pairs))


def pairs_among(records: pl.DataFrame, similar_by: list[str], ratio: int, matches_each: int) -> pl.DataFrame | None:
    """Pair these records as the builder would for `open`. Return None where they are too few for the ratio."""
    if records.height < _FEWEST_MATCHES:
        return None
    entities = records[ENTITY_ID].unique()
    entity = rows_of(records[ENTITY_ID], entities.gather(shuffled_order(entities))).astype(np.int64)
    rows = np.argsort(entity, kind="stable")
    pool = Pool("valid-open", Side(rows, entity[rows], None, len(entities)))
    room = np.minimum(pool.capacity[0], pool.capacity[1] // ratio)
    wanted = min(matches_each * len(room), int(room.sum()), _MOST_PAIRS // (ratio + 1))
    if wanted < _FEWEST_MATCHES or (matches := spread(wanted, room)) is None:
        return None
    words = word_matrix(readable(only(records, similar_by)), records.height)
    left, right, _, min_ratio = Sampler(pool, [Quota(pool.name, ratio, matches)], words, "mixed", (0, 0)).pairs(
        0, len(room)
    )
    ids = {"left_id": records[RECORD_ID].gather(left), "right_id": records[RECORD_ID].gather(right)}
    return pl.DataFrame(ids | {"label": (min_ratio == 0).astype(np.int8), "min_ratio": min_ratio})
