"""The nodes of a cluster share no disk, so what they all need must be in object storage or on a server."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rayem.errors import InputError
from rayem.invocation.config import Config
from rayem.runtime.cluster import job_copy
from rayem.runtime.resources import Capacity
from rayem.settings import Settings
from rayem.storage import Location
from rayem.tracking.database import SQLITE

_URI = "Put it in object storage and give its URI, such as s3://bucket/name"
_SHIPPED = "Name a model on the hub, or put the file under the job's --working-dir"
_SERVER = "Start `mlflow server`, and give its address as --tracking-uri or MLFLOW_TRACKING_URI"


def reaches(capacity: Capacity, config: Config, where: Location) -> bool:
    """Whether every node sees what is written there."""
    return len(capacity.nodes) == 1 or config.resources.shared_disk or not where.is_local


def is_shared(capacity: Capacity, config: Config, where: Location) -> bool:
    """Whether every node can reach the path. Ray copies a job's `--working-dir` to every node, so that one serves."""
    if reaches(capacity, config, where):
        return True
    return (copy := job_copy()) is not None and Path(where.uri).is_relative_to(copy)


def check_shared(capacity: Capacity, config: Config, needed: Mapping[str, Location | None], remedy: str = _URI) -> None:
    """Refuse a path of this node's own."""
    for what, where in needed.items():
        if where and not is_shared(capacity, config, where):
            raise InputError(
                f"{what} is {where}, on this node's own disk, but the cluster has up to {len(capacity.nodes)} nodes. "
                f"{remedy}. If every node mounts this disk, set `resources: {{shared_disk: true}}`."
            )


def check_settings(capacity: Capacity, config: Config, matcher: str, settings: Settings) -> None:
    """Refuse a matcher whose settings name a file that only this node has."""
    check_shared(capacity, config, dict(_files(settings.model_dump(), matcher)), _SHIPPED)


def check_tracking(capacity: Capacity, config: Config, uri: str) -> None:
    if uri.startswith(SQLITE):
        check_shared(capacity, config, {"MLflow's database": Location.of(uri.removeprefix(SQLITE))}, _SERVER)


def _files(settings: Mapping[str, Any], matcher: str) -> Iterator[tuple[str, Location]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _files(value, matcher)
        elif isinstance(value, str | Path) and Path(value).is_absolute() and Path(value).exists():
            yield f"The setting `{name}` of {matcher}", Location.of(value)
