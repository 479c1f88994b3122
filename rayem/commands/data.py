"""`rayem data`: list, download or generate the data sets that have a name."""

from typing import Unpack

import polars as pl

from rayem.commands.arguments import invoke
from rayem.commands.keywords import DataKeywords, shows
from rayem.datasets.catalog import named
from rayem.datasets.catalog.downloads import downloads, fetch
from rayem.errors import InputError, suggestion
from rayem.experiments.sources import social_source
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation
from rayem.storage import Location, table_checksum, write_manifest
from rayem.work import in_process


@shows(DataKeywords)
def data(
    action: str = "list", name: str = "", *, config: ConfigSource = None, **keywords: Unpack[DataKeywords]
) -> pl.DataFrame:
    """`list`, `get` or `generate`. Returns the data sets concerned, with the `path` of each that is on disk."""
    invocation = invoke(config, keywords, DataKeywords)
    if action == "list":
        return named.listing()
    if action == "get":
        path = str(fetch(downloads()[name := named.need_name(name, list(downloads()), action)]))
    elif action == "generate":
        path = str(_generate(name := named.need_name(name, list(named.GENERATED), action), invocation))
    else:
        raise InputError(f"There is no action {action!r}. {suggestion(action, ['list', 'get', 'generate'])}")
    return named.listing().filter(name=name).with_columns(path=pl.lit(path))


def _generate(name: str, invocation: Invocation) -> Location:
    out, options = invocation.out, invocation.config.generate
    if name != named.DEMO:
        source = social_source(name, invocation.config, invocation.notices)
        with invocation.owning(out, "benchmark", {"key": source.key}):
            return source.benchmark(out, in_process).folder
    records = named.demo_records(options)
    identity = {"generated": name, "size": records.height, "seed": options.seed, "pictures": options.pictures}
    with invocation.owning(out, "records", identity):
        (out / "records.parquet").write_table(records)
        write_manifest(out, "records", identity | {"records_checksum": table_checksum(records)})
    return out
