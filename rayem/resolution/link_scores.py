"""Score a table's candidates with a matcher that is bound to that table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem import keys
from rayem.matchers.paid.notices import unreadable
from rayem.packing import packed
from rayem.resolution.links import Links
from rayem.resolution.table import Table
from rayem.scoring.bound import BoundMatcher
from rayem.scoring.engine import Part, ScoringJob, joined_scores
from rayem.scoring.records import RecordTable


@dataclass(frozen=True)
class PairsOfRows:
    """The `pair_keys` of a part whose pairs are rows of the table already."""

    load: Callable[[], pl.DataFrame]

    def __call__(self, table: RecordTable | None = None) -> np.ndarray:
        return packed(*self.load()["left", "right"])


def scoring_job(matcher: BoundMatcher, candidates: Links, name: str = "candidates") -> ScoringJob:
    kind = matcher.matcher_class
    shards = list(map(PairsOfRows, candidates.loaders))
    parts = []
    for number, shard in enumerate(shards):
        count = max(-(-len(shard()) // kind.pairs_per_task), 1)
        parts += [Part(f"part-{number:05}-{each:05}", shard, each, count) for each in range(count)]
    if kind.needs_candidates:
        parts = [Part("all", PairsOfRows(candidates.gathered))]
    return matcher.job(name, keys.listed_scores_key((shard() for shard in shards), kind.pairs_per_task), parts)


def scored(table: Table, matcher: BoundMatcher, candidates: Links) -> Links:
    """The candidates with the matcher's `score`. What was scored before is not scored again."""
    job = scoring_job(matcher, candidates)
    table.runner.score_or_raise([job], matcher.model)
    table.compute.notices.add(*unreadable(matcher.state["matcher"], job.cost))
    shards = []
    for number, pairs in enumerate(candidates):
        prefix = "" if matcher.matcher_class.needs_candidates else f"part-{number:05}-"
        shards.append(pairs.drop("rank").with_columns(score=joined_scores(table.with_ids(pairs), job.scores(prefix))))
    return Links.of(pl.concat(shards, rechunk=True))


def scores_of_pairs(table: Table, matcher: BoundMatcher, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the matcher's scores for some sorted pairs that are no candidates."""
    pairs = pl.DataFrame({"left": left, "right": right})
    if not pairs.height:
        return np.zeros(0)
    job = scoring_job(matcher, Links.of(pairs), "bridges")
    table.runner.score_or_raise([job], matcher.model, pairs.height)
    return joined_scores(table.with_ids(pairs), job.scores())
