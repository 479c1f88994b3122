"""Refuse a sweep whose workers could not reach its files or fit on the cluster, before any work is done."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rayem.compute.compute import Compute
from rayem.compute.pools import WorkerPool, pools
from rayem.experiments.plan import Plan
from rayem.experiments.sources import StoredSource
from rayem.runtime.resources import Placement
from rayem.storage import Location
from rayem.tracking.database import SQLITE

_SHIP_IT = "Name a model on the hub, or put the file under the job's --working-dir"
_START_A_SERVER = "Start `mlflow server`, and give its address as --tracking-uri or MLFLOW_TRACKING_URI"


def check_cluster(plan: Plan, out: Location) -> dict[WorkerPool, Placement]:
    """Return where each pool of trials would run, as far as that can be told without starting a node.

    A records file or a published benchmark may be local: the driver alone reads it, and stores it under `out`.
    """
    source, compute = plan.source, plan.invocation.compute
    stored = source.stored.folder if isinstance(source, StoredSource) else None
    pictures = source.images if plan.uses_pictures else None
    compute.check_shared({"--out": out, "The benchmark": stored, "The pictures' folder": pictures})
    for each in plan.matchers:
        compute.check_shared(dict(_files(each.matcher.settings.model_dump(), each.name)), _SHIP_IT)
    check_tracking(compute, plan.invocation.tracking_uri(out))
    planned = pools(each.matcher.needs for each, _, _ in plan.variants)
    return {pool: compute.workers.placement(compute.cluster, *own, start_nodes=False) for pool, own in planned.items()}


def check_tracking(compute: Compute, uri: str) -> None:
    if uri.startswith(SQLITE):
        compute.check_shared({"MLflow's database": Location.of(uri.removeprefix(SQLITE))}, _START_A_SERVER)


def _files(settings: Mapping[str, Any], matcher: str) -> Iterator[tuple[str, Location]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _files(value, matcher)
        elif isinstance(value, str | Path) and Path(value).is_absolute() and Path(value).exists():
            yield f"The setting `{name}` of {matcher}", Location.of(value)
