"""`rayem inspect`."""

import json
import tempfile
from dataclasses import dataclass

import polars as pl

from rayem.benchmarks.giveaways import find_giveaways
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.records import attributes
from rayem.evaluation.diagnostics.explanations import group_shares
from rayem.evaluation.diagnostics.leaks import examine_sets, leak_notices, order_notices, set_ratios
from rayem.evaluation.fairness.groups import make_groupings
from rayem.pipeline.config import Config
from rayem.pipeline.experiment.scored_sets import Reader
from rayem.pipeline.sources import Source, open_source
from rayem.schema import ENTITY_ID, RECORD_ID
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

    def to_json(self) -> str:
        return json.dumps(vars(self), default=pl.DataFrame.to_dicts, indent=2, ensure_ascii=False)


def inspect_data(config: Config) -> Inspection:
    source = open_source(config)
    if source.needs_building:
        sets, groups, notices = pl.DataFrame(), _record_shares(source), order_notices(source.records)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark = source.benchmark(Location.of(scratch), in_process)
            sets, groups = examine_sets(benchmark, set_ratios(benchmark)), _pair_shares(source, benchmark)
        notices = benchmark.notices + leak_notices(sets)
    sizes = source.records.group_by(ENTITY_ID).len()["len"]
    giveaways = find_giveaways(attributes(source.records), source.sample)
    return Inspection(source.records.height, len(sizes), int((sizes == 1).sum()), sets, groups, giveaways, notices)


def _groupings(source: Source, records: pl.DataFrame) -> list:
    options = source.config.audit.model_copy(update={"lenses": ("single",)})
    return make_groupings(attributes(records), options, source.origin, records.height)


def _record_shares(source: Source) -> pl.DataFrame:
    tables = []
    for grouping in _groupings(source, source.records):
        sizes = (
            pl.DataFrame({"signature": grouping.signature})
            .join(grouping.members, on="signature")
            .group_by("group")
            .len()
            .sort("group")
        )
        names = {"attribute": pl.lit(grouping.attribute), "group": grouping.names.gather(sizes["group"])}
        tables.append(sizes.select(**names, records="len", record_share=pl.col("len") / source.records.height))
    return pl.concat(tables) if tables else pl.DataFrame()


def _pair_shares(source: Source, benchmark: Benchmark) -> pl.DataFrame:
    records = benchmark.records()
    if not (groupings := _groupings(source, records)):
        return pl.DataFrame()
    reader = Reader(benchmark, records[RECORD_ID])
    tables = [
        group_shares(reader.pairs(name, ratio), groupings).select(
            pl.lit(name).alias("set"), pl.lit(ratio).alias("ratio"), pl.all()
        )
        for name, ratio in set_ratios(benchmark)
    ]
    return pl.concat(tables).drop("lens", "other_group", "side", "level")
