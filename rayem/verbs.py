"""The public functions: one per command, with its flags as keywords.

Each also takes `config`, a YAML file or a mapping of the same shape, and raises `InputError` on bad input.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, overload

import polars as pl

from rayem.benchmarks.stored import Benchmark
from rayem.datasets import named
from rayem.datasets.downloads import downloads, fetch
from rayem.errors import InputError, suggestion
from rayem.evaluation.limits import Decision
from rayem.matchers.applying import StoredModel
from rayem.pipeline.auditing import AuditFiles, named_files, run_audit
from rayem.pipeline.building import build_benchmark, generate
from rayem.pipeline.config import ConfigSource, load_config
from rayem.pipeline.gating import gate_run
from rayem.pipeline.inspecting import Inspection, inspect_data
from rayem.pipeline.outputs import Run
from rayem.pipeline.scoring import score_file
from rayem.pipeline.sweeping import Preview, preview, run_sweep
from rayem.pipeline.training import train_model
from rayem.reporting.terminal import Terminal
from rayem.storage import Location

Path = str | PathLike[str]
ScoreFiles = Path | Sequence[Path] | Mapping[str, Path] | None


def _path(data: Path | Benchmark | None) -> Path | None:
    return str(data.folder) if isinstance(data, Benchmark) else data


@overload
def sweep(
    config: ConfigSource = None, *, data: Path | Benchmark | None = None, dry_run: Literal[False] = False, **flags: Any
) -> Run: ...
@overload
def sweep(
    config: ConfigSource = None, *, data: Path | Benchmark | None = None, dry_run: Literal[True], **flags: Any
) -> Preview: ...
def sweep(
    config: ConfigSource = None, *, data: Path | Benchmark | None = None, dry_run: bool = False, **flags: Any
) -> Run | Preview:
    """Train, score, evaluate and track. A trial that fails raises nothing: see `Run.failures`."""
    settings = load_config(config, {"data": _path(data), **flags}, "", "columns", "build", "audit")
    return (preview if dry_run else run_sweep)(settings, Terminal())


def build(records: Path, out: Path | None = None, *, config: ConfigSource = None, **flags: Any) -> Benchmark:
    """Make the open-world scenarios from records with entity ids."""
    return build_benchmark(
        load_config(config, {"data": records, "out": out, **flags}, "", "columns", "build"), Terminal()
    )


def inspect(data: Path | Benchmark, *, config: ConfigSource = None, **flags: Any) -> Inspection:
    """Find what in a benchmark or a records file would flatter a matcher."""
    return inspect_data(load_config(config, {"data": _path(data), **flags}, "", "columns", "audit"))


def train(
    data: Path | Benchmark, matcher: str | None = None, *, config: ConfigSource = None, **flags: Any
) -> StoredModel:
    """Train one matcher and store it in `out`, with its threshold. Raises `RunError` if it fails."""
    settings = load_config(config, {"data": _path(data), "matchers": matcher, **flags}, "", "columns", "build")
    return train_model(settings, Terminal())


def score(
    model: Path | StoredModel, pairs: Path, *, records: Path | None = None, config: ConfigSource = None, **flags: Any
) -> pl.DataFrame:
    """Score pairs with a stored model, row for row, and write them to the Parquet file `out`."""
    folder = model.folder if isinstance(model, StoredModel) else Location.of(model)
    settings = load_config(config, flags, "", "columns", "build")
    return score_file(folder, Location.of(pairs), Location.of(records) if records else None, settings, Terminal())


def _score_files(files: ScoreFiles) -> list[str]:
    if isinstance(files, Mapping):
        return [f"{name}={file}" for name, file in files.items()]
    return [str(files)] if isinstance(files, str | PathLike) else [str(file) for file in files or ()]


def audit(
    pairs: Path,
    scores: ScoreFiles = None,
    *,
    records: Path | None = None,
    valid: Path | None = None,
    valid_scores: ScoreFiles = None,
    train: Path | None = None,
    config: ConfigSource = None,
    **flags: Any,
) -> Run:
    """Audit any matchers' scores or decisions. Thresholds are tuned only where `valid` is given."""
    settings, tested = load_config(config, flags, "", "columns", "audit"), named_files(_score_files(scores))
    records_file, valid_file, train_file = (Location.of(file) if file else None for file in (records, valid, train))
    validated = named_files(_score_files(valid_scores), list(tested))
    return run_audit(
        AuditFiles(Location.of(pairs), tested, records_file, valid_file, validated, train_file), settings, Terminal()
    )


def gate(run: Path | Run, *, config: ConfigSource = None, **flags: Any) -> Decision:
    """Hold a run to limits. The decision is true only if every limit is shown to be met."""
    limits = load_config(config, flags, "gate").gate
    return gate_run(run if isinstance(run, Run) else Run.open(Location.of(run)), limits)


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
