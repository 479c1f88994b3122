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
        for name, value in _texts(each.matcher.settings.model_dump()):
            compute.check_shipped(f"The setting `{name}` of {each.name}", value)
    if plan.invocation.config.whole_table:
        compute.check_shipped("--text-model", plan.invocation.config.resolution.text_model)
    check_tracking(compute, plan.invocation.tracking_uri(out))
    planned = pools(each.matcher.needs for each, _, _ in plan.variants)
    return {pool: compute.workers.placement(compute.cluster, *own, start_nodes=False) for pool, own in planned.items()}


def check_tracking(compute: Compute, uri: str) -> None:
    if uri.startswith(SQLITE):
        compute.check_shared({"MLflow's database": Location.of(uri.removeprefix(SQLITE))}, _START_A_SERVER)


def _texts(settings: Mapping[str, Any]) -> Iterator[tuple[str, str | Path]]:
    """The settings that may be paths, at any depth."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _texts(value)
        elif isinstance(value, str | Path):
            yield name, value
