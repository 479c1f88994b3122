"""From the arguments of a public function to the settings and the inputs of its command."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyarrow import parquet

from rayem.benchmarks.stored import Benchmark
from rayem.datasets.formats.in_memory import InMemory, Input, as_input, as_inputs
from rayem.errors import InputError
from rayem.invocation.config import Config, ConfigSource, read_config
from rayem.invocation.invocation import Invocation, storage_faults
from rayem.invocation.overlay import Accepted, load_config
from rayem.matchers.stored import StoredModel
from rayem.run import Run
from rayem.storage import Location, check_writable


def invoke(config: ConfigSource, keywords: Mapping[str, Any], own: type, *others: type, **named: Any) -> Invocation:
    """Lay the keywords over the configuration, and refuse any setting that the command does not use.

    `own` declares the command's keywords, and `named` has those of its signature. The configuration may also be one
    that serves the commands whose keywords `others` declare.
    """
    values = {**named, **keywords}
    predicted = values.pop("predicted", None) if "predicted" in own.__annotations__ else None
    files = {name: as_input(values[name], name) for name in ("truth", "candidates") if values.get(name) is not None}
    values |= {name: file.name for name, file in files.items()}
    labels = [] if values.get("labels") is None else as_inputs(values["labels"], "labels")
    if labels:
        values["labels"] = [each.name for each in labels]
    tables: list[Input] = []
    data = values.get("data")
    names = data if isinstance(data, list) and len(data) == 1 else [data]
    if isinstance(data, Benchmark):
        values["data"] = data.folder
    elif data is not None and not isinstance(names[0], str):
        inputs = as_inputs(data, "records")
        tables = inputs if any(isinstance(each, InMemory) for each in inputs) else []
        values["data"] = [each.name if isinstance(each, InMemory) else str(each) for each in inputs]
    settings, given = load_config(
        config, values, Accepted.of(own, *named), [Accepted.of(each, "data") for each in others]
    )
    return Invocation(settings, tables, files.get("truth"), files.get("candidates"), given, predicted, labels)


def folder_of(given: Any) -> Location:
    """A path, or the folder of a benchmark, a model or a run."""
    return given.folder if isinstance(given, Benchmark | StoredModel | Run) else Location.of(given)


def model_of(given: Any) -> StoredModel:
    return given if isinstance(given, StoredModel) else StoredModel(folder_of(given))


def named_out(config: ConfigSource, keywords: Mapping[str, Any]) -> Location | None:
    """The folder that a call names for its output. It is known even if the call's other settings are refused."""
    out = keywords.get("out") or read_config(config).get("out")
    return Invocation(Config(out=str(out))).out if out else None


@contextmanager
def scratch_folder() -> Iterator[Location]:
    with tempfile.TemporaryDirectory(prefix="rayem-") as folder, storage_faults(Location.of(folder)):
        yield Location.of(folder)


def refuse_to_replace(inputs: Iterable[Input | None], *replaced: Location) -> None:
    """Refuse an input that is one of the files or folders that the command is going to write."""
    for file in inputs:
        if isinstance(file, Location) and (file in replaced or file.parent in replaced):
            raise InputError(f"{file}: this input would be replaced by the result. Choose another --out, or copy it.")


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
    check_writable(out, "--out")
