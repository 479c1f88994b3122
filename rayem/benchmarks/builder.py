"""Build the open-world scenarios from a table of records."""

from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from rayem.benchmarks.options import BuildOptions
from rayem.benchmarks.planning import ROLES, BenchmarkPlan, Corpus, Quota, plan_benchmark
from rayem.benchmarks.sampling import Sampler
from rayem.benchmarks.stored import (
    SHARD_PAIRS,
    Benchmark,
    Shard,
    finish_benchmark,
    rows_of,
    shuffled_order,
    write_shard,
)
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.schema import ENTITY_ID, RECORD_ID, only
from rayem.storage import Location
from rayem.text import word_matrix
from rayem.work import Mapper

VERSION = 1
"""Raise it when the same records and settings would give other pairs."""
_SHARD_ENTITIES = 5000


@dataclass(frozen=True)
class Blueprint:
    """A benchmark whose records, entities and sizes are decided, but whose pairs are not yet picked or written."""

    records: pl.DataFrame
    corpus: Corpus
    plan: BenchmarkPlan
    options: BuildOptions
    similar_by: list[str]
    negatives: str
    notices: list[str]

    def with_text(self, similar_by: list[str]) -> "Blueprint":
        """Name the text columns whose similarity makes a pair hard."""
        if similar_by or self.negatives == "random":
            return replace(self, similar_by=similar_by)
        if self.options.negatives:
            remedy = "Name it with --text, or use random."
            raise InputError(f"{self.corpus.origin}: --negatives {self.negatives} needs text. {remedy}")
        notice = "The records have no text to compare, so pairs are picked at random."
        return replace(self, negatives="random", notices=[notice, *self.notices])

    @property
    def roles(self) -> pl.DataFrame:
        """The `role` of each record that is used. Used entities come first, so these are the head of the table."""
        role = self.plan.role[self.plan.role >= 0]
        return self.records.head(len(role)).select(RECORD_ID, pl.Series("role", ROLES).gather(role))

    def outline(self, folder: Location) -> Benchmark:
        """Return the sets and sizes that the benchmark will have, for a dry run. The result has no files."""
        shards = [_planned_shard(quota) for _, quotas in self.plan.pools for quota in quotas]
        return Benchmark(folder, self.facts | {"records_checksum": "", "shards": list(map(asdict, shards))})

    @property
    def facts(self) -> dict[str, Any]:
        """The entries that the plan contributes to the benchmark's manifest."""
        return {
            "nested": True,
            "entities_derived": False,
            **self.plan.ratios,
            "negatives": self.negatives,
            "similar_by": self.similar_by,
            "notices": self.notices,
        }


def _planned_shard(quota: Quota) -> Shard:
    size = int(quota.matches.sum())
    return Shard(
        quota.set, "", list(range(quota.ratio + 1)), [size] + [0] * quota.ratio, [0] + [size] * quota.ratio, ""
    )


def draft(records: pl.DataFrame, origin: str, options: BuildOptions, source: str | None) -> Blueprint:
    """Shuffle the records by the seed, and plan a benchmark from them without writing anything.

    With a `source` column, every pair joins two different sources.
    """
    salt = f"{options.seed}:"
    entities = records[ENTITY_ID].unique()
    records = records[shuffled_order(records[RECORD_ID], salt)]
    entity = rows_of(records[ENTITY_ID], entities.gather(shuffled_order(entities, salt))).astype(np.int64)
    order = np.argsort(entity, kind="stable")
    records = records[order]
    sources = (
        records[source].cast(pl.String).fill_null("").rank("dense").to_numpy().astype(np.int64) if source else None
    )
    corpus = Corpus(entity[order], sources, origin)
    plan = plan_benchmark(corpus, options)
    return Blueprint(records, corpus, plan, options, [], options.negatives or "mixed", plan.notices)


@dataclass(frozen=True)
class ShardWriter:
    """Picks the pairs of a range of one pool's entities, and writes a shard for each set that draws on the pool."""

    samplers: list[Sampler]
    ids: pl.Series
    sources: np.ndarray | None
    folder: Location

    def __call__(self, entity_range: tuple[int, int, int]) -> list[Shard]:
        pool, first, stop = entity_range
        sampler = self.samplers[pool]
        rng = np.random.default_rng([*sampler.seed, first, stop])
        picked = sampler.pairs(first, stop)
        left, right, quota, ratio = picked[:, rng.permutation(picked.shape[1])]
        if self.sources is not None:
            swap = self.sources[left] > self.sources[right]
        else:
            swap = (rng.random(len(left)) < 0.5) & (sampler.pool.others is None)
        left, right = np.where(swap, [right, left], [left, right])
        columns = {"left_id": self.ids.gather(left), "right_id": self.ids.gather(right), "min_ratio": ratio}
        pairs = pl.DataFrame({**columns, "label": ratio == 0, "quota": quota})
        return [
            write_shard(self.folder, sampler.quotas[number].set, f"part-{first:08}", part)
            for (number,), part in pairs.partition_by("quota", as_dict=True).items()
        ]


def _shard_ranges(plan: BenchmarkPlan) -> list[tuple[int, int, int]]:
    """Cut each pool's entities into ranges of about one shard each, as (pool number, first entity, stop).

    The cuts follow the number of pairs and not of workers, so that the files are the same on any cluster.
    """
    entity_ranges = []
    for number, (pool, quotas) in enumerate(plan.pools):
        sizes = np.sum([quota.matches * (quota.ratio + 1) for quota in quotas], axis=0)
        shard = (np.cumsum(sizes) - sizes) // SHARD_PAIRS + np.arange(len(sizes)) // _SHARD_ENTITIES
        edges = [*np.unique(shard, return_index=True)[1].tolist(), pool.anchors.entities]
        entity_ranges += [(number, a, b) for a, b in pairwise(edges) if sizes[a:b].any()]
    return entity_ranges


def write_benchmark(blueprint: Blueprint, folder: Location, about: dict[str, Any], mapper: Mapper) -> Benchmark:
    """Pick the planned pairs through `mapper`, and write the benchmark to `folder`. `about` joins its manifest."""
    plan = blueprint.plan
    records = blueprint.records
    used = records.head(blueprint.roles.height)
    words = word_matrix(readable(only(used, blueprint.similar_by)), used.height)
    samplers = [
        Sampler(pool, quotas, words, blueprint.negatives, (blueprint.options.seed, number))
        for number, (pool, quotas) in enumerate(plan.pools)
    ]
    (folder / "pairs").remove()
    writer = ShardWriter(samplers, used[RECORD_ID], blueprint.corpus.source, folder)
    shards = [shard for written in mapper(writer, _shard_ranges(plan), "Building pairs") for shard in written]
    (folder / "roles.parquet").write_table(with_own_ids(blueprint.roles))
    return finish_benchmark(folder, records.sort(RECORD_ID), shards, about | blueprint.facts)
