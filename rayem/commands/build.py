"""`rayem build`: the open-world scenarios from records with entity ids."""

import re
from dataclasses import replace
from typing import Unpack

import polars as pl

from rayem.benchmarks.stored import Benchmark
from rayem.commands.arguments import invoke
from rayem.commands.keywords import BuildKeywords, Path, Tables, shows
from rayem.compute.compute import Work
from rayem.datasets.formats.tables import need_column
from rayem.datasets.values import as_text
from rayem.errors import InputError
from rayem.experiments.sources import RecordsSource, open_source
from rayem.invocation.config import ConfigSource
from rayem.notices import Notices
from rayem.schema import ENTITY_ID, TABLE_SCENARIOS
from rayem.storage import check_output, finished

MAX_CATEGORIES = 200


@shows(BuildKeywords)
def build(
    records: Tables, out: Path | None = None, *, config: ConfigSource = None, **keywords: Unpack[BuildKeywords]
) -> Benchmark:
    """Build the four open-world scenarios from records, at any ratios.

    With `per`, a benchmark for each value of that column stands in the folder `categories` of the whole one.
    """
    invocation = invoke(config, keywords, BuildKeywords, data=records, out=out)
    folder = invocation.out
    source = open_source(invocation.config, invocation.notices, invocation.tables, invocation.truth)
    if not isinstance(source, RecordsSource):
        raise InputError(f"{source.origin}: this is a benchmark already. Sweep it as it is, or give a records file.")
    if unfit := set(source.config.build.scenarios or ()) & set(TABLE_SCENARIOS):
        raise InputError(f"The scenario {min(unfit)} has no pairs to build. Run `rayem sweep --whole-table`.")
    identity = {"key": source.key}
    check_output(folder, "benchmark", identity)
    source.say_read()
    wanted = {folder: source} | {folder / "categories" / name: part for name, part in _categories(source).items()}
    pairs = sum(part.pairs_to_build for where, part in wanted.items() if not finished(where, "benchmark"))
    invocation.keep_log_in(folder)
    with invocation.owning(folder, "benchmark", identity):
        mapper = invocation.compute.mapper(Work.BUILDING_PAIRS, pairs, {"--out": folder})
        invocation.notices.announce()
        built = [part.benchmark(where, mapper) for where, part in wanted.items()]
    invocation.notices.add(
        *built[0].notices, *(f"{b.folder.name}: {notice}" for b in built[1:] for notice in b.notices)
    )
    return built[0]


def _categories(source: RecordsSource) -> dict[str, RecordsSource]:
    """Each category's records, by its folder's name. An entity goes, whole, to the category of most of its records."""
    if source.config.build.per is None:
        return {}
    column = need_column(source.records.columns, source.config.build.per, source.origin, "--per")
    values = source.records.select(ENTITY_ID, value=as_text(source.records[column]).fill_null("missing"))
    category = values.select(pl.col("value").mode().min().over(ENTITY_ID)).to_series()
    if category.n_unique() > MAX_CATEGORIES:
        raise InputError(f"{source.origin}: {column!r} has over {MAX_CATEGORIES} values. Give --per a coarser column.")
    parts: dict[str, RecordsSource] = {}
    options = source.config.build.model_copy(update={"images": source.about["images"]})
    config = source.config.model_copy(update={"build": options})
    for value in category.unique().sort():
        records = source.records.filter(category == value)
        part = replace(source, origin=f"{column} {value!r}", records=records, config=config, notices=Notices())
        try:
            part.blueprint  # noqa: B018
        except InputError as error:
            source.notices.add(f"A category is left out. {error}")
            continue
        name = re.sub(r"\W+", "-", value).strip("-").lower()[:60] or "category"
        parts[f"{name}-{len(parts)}" if name in parts else name] = part
    return parts
