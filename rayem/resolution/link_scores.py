"""Score a table's candidates with a matcher that is bound to that table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rayem import keys
from rayem.errors import RunError
from rayem.matchers.paid.notices import unreadable
from rayem.packing import packed
from rayem.resolution.links import LinkedTable, Links
from rayem.resolution.table import Table
from rayem.scoring.bound import BoundMatcher
from rayem.scoring.engine import Part, ScoringJob
from rayem.scoring.records import RecordTable
from rayem.storage import Location
from rayem.work import on_all_cores


@dataclass(frozen=True)
class PairsOfRows:
    """The `pair_keys` of a part whose pairs are rows of the table already."""

    load: Callable[[], pl.DataFrame]

    def __call__(self, table: RecordTable | None = None) -> np.ndarray:
        return packed(*self.load()["left", "right"])


def scoring_job(matcher: BoundMatcher, candidates: Links, name: str = "candidates") -> ScoringJob:
    kind = matcher.matcher_class
    shards = list(map(PairsOfRows, candidates.loaders))
    heights, checksums = zip(*on_all_cores(lambda shard: _described(shard()), shards), strict=True)
    parts = []
    for number, (shard, height) in enumerate(zip(shards, heights, strict=True)):
        count = max(-(-height // kind.pairs_per_task), 1)
        parts += [Part(f"part-{number:05}-{each:05}", shard, each, count) for each in range(count)]
    if kind.needs_candidates:
        parts = [Part("all", PairsOfRows(candidates.gathered))]
    return matcher.job(name, keys.listed_scores_key(checksums, kind.pairs_per_task), parts)


def _described(pair_keys: np.ndarray) -> tuple[int, str]:
    return len(pair_keys), keys.pairs_checksum(pair_keys)


def scored(table: Table, matcher: BoundMatcher, candidates: Links) -> LinkedTable:
    """The candidates with the matcher's `score`. What was scored before is not scored again."""
    job = scoring_job(matcher, candidates)
    table.runner.score_or_raise([job], matcher.model)
    table.compute.notices.add(*unreadable(matcher.state["matcher"], job.cost))
    if matcher.matcher_class.needs_candidates:
        links = Links.of(_with_scores(candidates.gathered, job.files("")))
    else:
        files = (job.files(f"part-{number:05}-") for number in range(len(candidates.loaders)))
        links = Links(tuple(partial(_with_scores, *each) for each in zip(candidates.loaders, files, strict=True)))
    return LinkedTable.of(links, table.height, table.sources, table.workspace, "Scoring")


def _with_scores(load: Callable[[], pl.DataFrame], files: list[Location]) -> pl.DataFrame:
    pairs = load()
    return pairs.drop("rank").with_columns(score=scores_in_order(files, pairs.height))


def scores_in_order(files: list[Location], count: int) -> np.ndarray:
    """Return the scores in these parts of a job. Its key covers the pairs' order, so they need no join."""
    scores = pl.concat(file.read_table(["score"]) for file in files).to_series()
    if len(scores) != count:
        raise RunError(f"{files[0].parent}: some pairs have no score, or two. Remove this folder, and run again.")
    return scores.to_numpy()


def scores_of_pairs(table: Table, matcher: BoundMatcher, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the matcher's scores for some sorted pairs that are no candidates."""
    if not len(left):
        return np.zeros(0)
    pairs = Links.of(pl.DataFrame({"left": left, "right": right}))
    job = scoring_job(matcher, pairs, "bridges")
    table.runner.score_or_raise([job], matcher.model, len(left))
    return scores_in_order(job.files(""), len(left))
