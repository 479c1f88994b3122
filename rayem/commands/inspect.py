"""`rayem inspect`: what in a benchmark or a table of records would flatter a matcher."""

import json
import tempfile
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from rayem.benchmarks.giveaways import find_giveaways, order_notices, sample_of_records
from rayem.benchmarks.stored import Benchmark
from rayem.commands.arguments import invoke
from rayem.commands.keywords import InspectKeywords, Tables, shows
from rayem.datasets.records import attributes
from rayem.evaluation.diagnostics.explanations import group_shares
from rayem.evaluation.diagnostics.leaks import CodedPairs, examine, leak_notices, leak_table
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Test
from rayem.evaluation.options import AuditOptions
from rayem.experiments.scored_sets import BenchmarkSets, population_of
from rayem.experiments.sources import RecordsSource, Source, open_source
from rayem.invocation.config import ConfigSource
from rayem.notices import Notices
from rayem.schema import ENTITY_ID, SOURCE
from rayem.storage import Location
from rayem.work import in_process


@dataclass(frozen=True)
class Inspection:
    """A records file has no pairs yet, so its `sets` is empty and its `groups` are shares of records."""

    records: int
    entities: int
    single_record_entities: int
    sets: pl.DataFrame
    groups: pl.DataFrame
    giveaways: dict[str, str]
    notices: list[str]
    read: list[dict[str, Any]]

    def to_json(self, *, ascii_only: bool = False) -> str:
        return json.dumps(vars(self), default=pl.DataFrame.to_dicts, indent=2, ensure_ascii=ascii_only)


@shows(InspectKeywords)
def inspect(
    data: Tables | Benchmark, *, config: ConfigSource = None, **keywords: Unpack[InspectKeywords]
) -> Inspection:
    """Say whether a benchmark flatters its matchers: seen entities, leaked pairs, columns that give labels away."""
    invocation = invoke(config, keywords, InspectKeywords, data=data)
    settings = invocation.config
    source, options = (
        open_source(settings, Notices(), invocation.tables, invocation.truth),
        settings.audit.model_copy(update={"lenses": ("single",)}),
    )
    if isinstance(source, RecordsSource):
        sets, groups, sample = pl.DataFrame(), _record_shares(source, options), sample_of_records(source.records)
        source.notices.add(*order_notices(source.records))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark, sample = source.benchmark(Location.of(scratch), in_process), source.sample()
            sets, groups = _examined(benchmark, options, source.origin)
        source.notices.add(*benchmark.notices, *leak_notices(sets))
    source.notices.read("the attributes", groups=settings.group_columns or "none", sources=source.columns.source)
    sizes, giveaways = (
        source.records.group_by(ENTITY_ID).len()["len"],
        find_giveaways(attributes(source.records).drop([SOURCE] * (source.columns.source == SOURCE)), sample),
    )
    return Inspection(
        source.records.height,
        len(sizes),
        int((sizes == 1).sum()),
        sets,
        groups,
        giveaways,
        source.notices,
        source.notices.readings,
    )


def _record_shares(source: Source, options: AuditOptions) -> pl.DataFrame:
    tables = []
    for grouping in make_groupings(attributes(source.records), options, source.origin, source.records.height):
        sizes = (
            pl.DataFrame({"signature": grouping.signature})
            .join(grouping.members, on="signature")
            .group_by("group")
            .len()
            .sort("group")
        )
        names: dict[str, pl.Expr | pl.Series] = {
            "attribute": pl.lit(grouping.attribute),
            "group": grouping.names.gather(sizes["group"]),
        }
        tables.append(sizes.select(**names, records="len", record_share=pl.col("len") / source.records.height))
    return pl.concat(tables) if tables else pl.DataFrame()


def _examined(benchmark: Benchmark, options: AuditOptions, origin: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each set and ratio: its leaks and faults, and each group's share of it."""
    population, rows, shares = population_of(benchmark, [], options, origin), [], [pl.DataFrame()]
    sets = BenchmarkSets(benchmark, population.ids)
    train = CodedPairs.of(sets.pairs("train", max(benchmark.ratios("train"))), population)
    for name, ratio in benchmark.set_ratios:
        rows.append(examine(Test(name, ratio), sets.pairs(name, ratio), population, None if name == "train" else train))
        if population.groupings:
            table = group_shares(sets.pairs(name, ratio), population.groupings).drop(
                "lens", "other_group", "side", "level"
            )
            shares.append(table.select(pl.lit(name).alias("set"), pl.lit(ratio).alias("ratio"), pl.all()))
    return leak_table(rows), pl.concat(shares[1:] or shares)
