"""The nodes of a cluster share no disk, so what they all need must be in object storage or on a server."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rayem.errors import InputError
from rayem.pipeline.config import Config
from rayem.pipeline.experiment.plan import Candidate
from rayem.pipeline.sources import Source
from rayem.runtime.cluster import job_copy
from rayem.runtime.resources import Capacity
from rayem.storage import Location
from rayem.tracking.runs import SQLITE

_URI = "Put it in object storage and give its URI, such as s3://bucket/name"
_SHIPPED = "Name a model on the hub, or put the file under the job's --working-dir"
_SERVER = "Start `mlflow server`, and give its address as --tracking-uri or MLFLOW_TRACKING_URI"


def check_shared(capacity: Capacity, config: Config, needed: Mapping[str, Location | None], remedy: str = _URI) -> None:
    """Refuse a path of this node's own. Ray copies a job's `--working-dir` to every node, so that one serves."""
    if len(capacity.nodes) == 1 or config.resources.shared_disk:
        return
    for what, where in needed.items():
        if where and where.is_local and not ((copy := job_copy()) and Path(where.uri).is_relative_to(copy)):
            raise InputError(
                f"{what} is {where}, on this node's own disk, but the cluster has up to {len(capacity.nodes)} nodes. "
                f"{remedy}. If every node mounts this disk, set `resources: {{shared_disk: true}}`."
            )


def check_sweep(
    capacity: Capacity, config: Config, source: Source, found: list[Candidate], out: Location, tracking_uri: str
) -> None:
    """A records file or a published benchmark may be local: the driver alone reads it, and stores it under `out`."""
    pictures = source.images if any(each.encoder for each in found) else None
    benchmark = source.stored.folder if source.stored else None
    check_shared(capacity, config, {"--out": out, "The benchmark": benchmark, "The pictures' folder": pictures})
    for each in found:
        check_shared(capacity, config, dict(_files(each.settings.model_dump(), each.matcher)), _SHIPPED)
    if tracking_uri.startswith(SQLITE):
        check_shared(capacity, config, {"MLflow's database": Location.of(tracking_uri.removeprefix(SQLITE))}, _SERVER)


def _files(settings: Mapping[str, Any], matcher: str) -> Iterator[tuple[str, Location]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _files(value, matcher)
        elif isinstance(value, str | Path) and Path(value).is_absolute() and Path(value).exists():
            yield f"The setting `{name}` of {matcher}", Location.of(value)
