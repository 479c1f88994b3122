"""`rayem build` and `rayem data generate`."""

import re
from dataclasses import replace

import polars as pl

from rayem.benchmarks.stored import Benchmark
from rayem.datasets.catalog import named
from rayem.datasets.formats.tables import need_column
from rayem.datasets.values import as_text
from rayem.errors import InputError
from rayem.pipeline.config import Config
from rayem.pipeline.mappers import mapper_for
from rayem.pipeline.outputs import lasting, owning
from rayem.pipeline.sources import Source, checksums, open_source
from rayem.reporting.terminal import Terminal
from rayem.schema import ENTITY_ID
from rayem.storage import Location, check_output, finished, table_checksum, write_manifest
from rayem.work import in_process

MAX_CATEGORIES = 200


def need_out(config: Config, terminal: Terminal) -> Location:
    if config.out is None:
        raise InputError("No output folder. Name one with --out.")
    return lasting(config.out, terminal)


def build_benchmark(config: Config, terminal: Terminal) -> Benchmark:
    """The benchmark over all records. With `per`, one for each category stands in its `categories` folder."""
    out, source = need_out(config, terminal), open_source(config)
    if not source.needs_building:
        raise InputError(f"{source.origin}: this is a benchmark already. Sweep it as it is, or give a records file.")
    check_output(out, "benchmark", {"key": source.about["key"]})
    wanted = {out: source} | {out / "categories" / name: part for name, part in _categories(source, terminal).items()}
    todo = {folder: part for folder, part in wanted.items() if not finished(folder, "benchmark")}
    pairs = sum(part.blueprint.plan.pair_count for part in todo.values())
    with (
        owning(out, "benchmark", {"key": source.about["key"]}, terminal),
        mapper_for(pairs, config, {"--out": out}, out, terminal) as mapper,
    ):
        built = [part.benchmark(folder, mapper or in_process) for folder, part in wanted.items()]
    terminal.note(*source.notices, *built[0].notices)
    terminal.note(*(f"{each.folder.name}: {notice}" for each in built[1:] for notice in each.notices))
    return built[0]


def _categories(source: Source, terminal: Terminal) -> dict[str, Source]:
    """By folder name. An entity goes, whole, to the category of most of its records."""
    if source.config.build.per is None:
        return {}
    column = need_column(source.records.columns, source.config.build.per, source.origin, "--per")
    values = source.records.select(ENTITY_ID, value=as_text(source.records[column]).fill_null("missing"))
    category = values.select(pl.col("value").mode().min().over(ENTITY_ID)).to_series()
    if category.n_unique() > MAX_CATEGORIES:
        raise InputError(f"{source.origin}: {column!r} has over {MAX_CATEGORIES} values. Give --per a coarser column.")
    found: dict[str, Source] = {}
    build = source.config.build.model_copy(update={"images": source.about["images"]})
    source = replace(source, config=source.config.model_copy(update={"build": build}))
    for value in category.unique().sort():
        part = replace(
            source, origin=f"{column} {value!r}", records=source.records.filter(category == value), notices=[]
        )
        try:
            part.blueprint  # noqa: B018
        except InputError as error:
            terminal.note(f"A category is left out. {error}")
            continue
        name = re.sub(r"\W+", "-", value).strip("-").lower()[:60] or "category"
        found[f"{name}-{len(found)}" if name in found else name] = part
    return found


def generate(name: str, config: Config, terminal: Terminal) -> Location:
    out = need_out(config, terminal)
    if name != named.DEMO:
        given, file = named.social_pairs(name, config.generate)
        source = Source(name, given.records, checksums([file]), config, given=given)
        check_output(out, "benchmark", {"key": source.about["key"]})
        with owning(out, "benchmark", {"key": source.about["key"]}, terminal):
            return source.benchmark(out, in_process).folder
    records = named.demo_records(config.generate)
    identity = {"generated": name, "size": records.height, "seed": config.generate.seed}
    identity["pictures"] = config.generate.pictures
    check_output(out, "records", identity)
    with owning(out, "records", identity, terminal):
        (out / "records.parquet").write_table(records)
        write_manifest(out, "records", identity | {"records_checksum": table_checksum(records)})
    return out
