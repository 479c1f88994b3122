"""The public functions: one per command, with its flags as keywords.

Each also takes `config`, a YAML file or a mapping of the same shape, and raises `InputError` on bad input. Wherever a
file is read, a Polars, pandas or Arrow table will do.
"""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, Protocol, overload

import polars as pl

from rayem.benchmarks.stored import Benchmark
from rayem.commands.audit import run_audit
from rayem.commands.build import build_benchmark, generate
from rayem.commands.gate import gate_run
from rayem.commands.inspect import Inspection, inspect_data
from rayem.commands.score import score_file
from rayem.commands.sweep import Preview, preview, run_sweep
from rayem.commands.train import train_model
from rayem.datasets.catalog import named
from rayem.datasets.catalog.downloads import downloads, fetch
from rayem.datasets.formats.in_memory import as_files
from rayem.errors import InputError, cause, suggestion
from rayem.evaluation.gate import Decision
from rayem.matchers.applying import StoredModel
from rayem.pipeline.audit.inputs import AuditFiles, named_files
from rayem.pipeline.config import ConfigSource, load_config
from rayem.pipeline.run import Run, write_report
from rayem.reporting.terminal import Terminal
from rayem.storage import Location


class _ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Path = str | PathLike[str]
Table = Path | _ArrowTable | pl.LazyFrame
Data = Table | Benchmark


def _folder(given: Any) -> Any:
    return given.folder if isinstance(given, Benchmark | StoredModel | Run) else given


@overload
def sweep(
    config: ConfigSource = None, *, data: Data | None = None, dry_run: Literal[False] = False, **flags: Any
) -> Run: ...
@overload
def sweep(
    config: ConfigSource = None, *, data: Data | None = None, dry_run: Literal[True], **flags: Any
) -> Preview: ...
def sweep(
    config: ConfigSource = None, *, data: Data | None = None, dry_run: bool = False, **flags: Any
) -> Run | Preview:
    """Train, score, evaluate and track. A trial that fails raises nothing: see `Run.failures`."""
    with as_files() as path:
        settings = load_config(
            config, {"data": path(_folder(data), "records"), **flags}, "", "columns", "build", "audit"
        )
        return (preview if dry_run else run_sweep)(settings, Terminal())


def build(records: Table, out: Path | None = None, *, config: ConfigSource = None, **flags: Any) -> Benchmark:
    """Make the open-world scenarios from records with entity ids."""
    with as_files() as path:
        settings = load_config(config, {"data": path(records, "records"), "out": out, **flags}, "", "columns", "build")
        return build_benchmark(settings, Terminal())


def inspect(data: Data, *, config: ConfigSource = None, **flags: Any) -> Inspection:
    """Find what in a benchmark or a table of records would flatter a matcher."""
    with as_files() as path:
        return inspect_data(
            load_config(config, {"data": path(_folder(data), "records"), **flags}, "", "columns", "audit")
        )


def train(data: Data, matcher: str | None = None, *, config: ConfigSource = None, **flags: Any) -> StoredModel:
    """Train one matcher and store it in `out`, with its threshold. Raises `RunError` if it fails."""
    with as_files() as path:
        given = {"data": path(_folder(data), "records"), "matchers": matcher, **flags}
        return train_model(load_config(config, given, "", "columns", "build"), Terminal())


def score(
    model: Path | StoredModel, pairs: Table, *, records: Table | None = None, config: ConfigSource = None, **flags: Any
) -> pl.DataFrame:
    """Score pairs with a stored model, row for row. With `out`, also write them to that Parquet file."""
    with as_files() as path:
        settings, known = load_config(config, flags, "", "columns", "build"), path(records, "records")
        folder, file = Location.of(_folder(model)), Location.of(path(pairs, "pairs"))
        return score_file(folder, file, known and Location.of(known), settings, Terminal())


def audit(
    pairs: Table,
    scores: Any = None,
    *,
    records: Table | None = None,
    valid: Table | None = None,
    valid_scores: Any = None,
    train: Table | None = None,
    config: ConfigSource = None,
    **flags: Any,
) -> Run:
    """Audit any matchers' scores or decisions. Thresholds are tuned only where `valid` is given.

    `scores` is a file, a table or a column; a mapping from matchers' names to those; or a list of `[NAME=]FILE`.
    """
    with as_files() as path:

        def files(given: Any, names: list[str] | None = None) -> dict[str, Location]:
            if isinstance(given, Mapping):
                return named_files([(str(name), path(each, "scores")) for name, each in given.items()])
            several = isinstance(given, list | tuple) and all(isinstance(each, str | PathLike) for each in given)
            return named_files(
                [path(each, "score") for each in (given if several else [given]) if each is not None], names
            )

        def file(given: Table | None, what: str) -> Any:
            return None if given is None else Location.of(path(given, what))

        settings, tested = load_config(config, flags, "", "columns", "audit"), files(scores)
        others = file(records, "records"), file(valid, "valid"), files(valid_scores, list(tested)), file(train, "train")
        return run_audit(AuditFiles(file(pairs, "pairs"), tested, *others), settings, Terminal())


def gate(run: Path | Run, *, config: ConfigSource = None, **flags: Any) -> Decision:
    """Hold a run to limits. The decision is true only if every limit is shown to be met."""
    limits = load_config(config, flags, "gate").gate
    return gate_run(Run.open(Location.of(_folder(run))), limits)


def report(run: Path | Run, *, config: ConfigSource = None) -> Run:
    """Write a run's `report.html` anew from its tables, and return the run."""
    load_config(config, {})
    found = Run.open(Location.of(_folder(run)))
    try:
        write_report(found)
    except OSError as error:
        raise InputError(
            f"{found.folder}: {cause(error)}. Give a whole run, in a folder that can be written."
        ) from None
    return found


def data(action: str = "list", name: str = "", *, config: ConfigSource = None, **flags: Any) -> pl.DataFrame:
    """`list`, `get` or `generate`. Returns the data sets concerned, with the `path` of each that is on disk."""
    settings = load_config(config, flags, "", "generate")
    if action == "list":
        return named.listing()
    if action == "get":
        name = named.need_name(name, list(downloads()), "get")
        path = str(fetch(downloads()[name]))
    elif action == "generate":
        name = named.need_name(name, list(named.GENERATED), "generate")
        path = str(generate(name, settings, Terminal()))
    else:
        raise InputError(f"There is no action {action!r}. {suggestion(action, ['list', 'get', 'generate'])}")
    return named.listing().filter(name=name).with_columns(path=pl.lit(path))
