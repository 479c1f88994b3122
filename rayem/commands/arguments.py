"""From the arguments of a public function to the settings and the inputs of its command."""

import warnings
from collections.abc import Mapping
from typing import Any

from pyarrow import parquet

from rayem.benchmarks.stored import Benchmark
from rayem.datasets.formats.in_memory import InMemory, Input, as_input, as_inputs
from rayem.errors import InputError
from rayem.invocation.config import ConfigSource, load_config, read_config
from rayem.invocation.invocation import Invocation
from rayem.matchers.stored import StoredModel
from rayem.run import Run
from rayem.storage import Location


def invoke(config: ConfigSource, given: Mapping[str, Any], applying: type, *sections: str, **own: Any) -> Invocation:
    """Lay the `given` keywords over the configuration, and warn of those that are settings of other commands only.

    `sections` hold the settings that may be given at all. `own` has those that the function names in its signature.
    """
    values = {**own, **given}
    tables: list[Input] = []
    files = {name: as_input(values.pop(name), name) for name in ("truth", "candidates") if values.get(name) is not None}
    if isinstance(data := values.get("data"), Benchmark):
        values["data"] = data.folder
    elif data is not None and not (
        isinstance(data, str) or (isinstance(data, list) and len(data) == 1 and isinstance(data[0], str))
    ):
        inputs = as_inputs(data, "records")
        tables = inputs if any(isinstance(each, InMemory) for each in inputs) else []
        values["data"] = [each.name if isinstance(each, InMemory) else str(each) for each in inputs]
    settings = load_config(config, values, *sections, *(["read"] if "columns" in sections else []))
    for name in (name for name, value in given.items() if value is not None and name not in applying.__annotations__):
        command = applying.__name__.removesuffix("Keywords").lower()
        warnings.warn(f"The keyword {name!r} does not apply to rayem.{command}, and has no effect.", stacklevel=3)
    return Invocation(settings, tables, files.get("truth"), files.get("candidates"))


def folder_of(given: Any) -> Location:
    """A path, or the folder of a benchmark, a model or a run."""
    return given.folder if isinstance(given, Benchmark | StoredModel | Run) else Location.of(given)


def named_out(config: ConfigSource, given: Mapping[str, Any]) -> Location | None:
    """The folder that a call names for its output. It is known even if the call's other settings are refused."""
    out = given.get("out") or read_config(config).get("out")
    return Invocation(load_config({}, {"out": out}, "")).out if out else None


def check_target(out: Location, mark: str) -> None:
    """Refuse a Parquet file that cannot be written, or that is there without this mark of rayem's in its metadata."""
    try:
        ours = not out.exists() or mark.encode() in (parquet.read_metadata(out.open()).metadata or {})
    except (OSError, ValueError):
        ours = False
    if not ours:
        raise InputError(f"{out}: it holds something else, which rayem will not overwrite. Choose another --out.")
    if not out.name.endswith(".parquet"):
        raise InputError(f"{out}: the output is written as Parquet. Give --out a name that ends in .parquet.")
    try:
        (out.parent / f".{out.name}.probe").write(b"")
        (out.parent / f".{out.name}.probe").remove()
    except OSError as error:
        raise InputError(f"{out}: cannot write here ({error}). Choose another --out.") from None
