"""What a cluster has now, and what its autoscaler may add."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rayem.runtime.resources import Capacity, Resources, Shape

_CONFIG_FLAG = "--autoscaling-config="


def shape_of(resources: Mapping[str, float]) -> Shape:
    return Shape(resources.get("CPU", 0), resources.get("GPU", 0), resources.get("memory", 0) / 1e9)


def running() -> Capacity:
    import ray

    return Capacity(tuple(shape_of(node["Resources"]) for node in ray.nodes() if node["Alive"]))


def awaited(worker: Shape, count: int = 1) -> str:
    """Return a message for the user if the running nodes cannot hold these workers, or else an empty string."""
    return "" if running().slots(worker) >= count else f"Waiting for the autoscaler to add {count} × {worker}."


def may_grow_unseen() -> bool:
    """Whether this is a pod of KubeRay, which adds nodes by limits that a job cannot read."""
    return "RAY_USAGE_STATS_KUBERAY_IN_USE" in os.environ


def _autoscaling_config() -> dict[str, Any]:
    """Read the config file of this cluster's autoscaler. The result is empty where there is no autoscaler.

    Ray's autoscaler publishes no limits. It runs on the head, as a job does, so its file can be read.
    """
    import psutil
    import ray

    address_flag = f"--gcs-address={ray.get_runtime_context().gcs_address}"
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if address_flag in words and (flags := [word for word in words if word.startswith(_CONFIG_FLAG)]):
            file = Path(process.cwd()) / Path(flags[0].removeprefix(_CONFIG_FLAG)).expanduser()
            return dict(yaml.safe_load(file.read_text()))
    return {}


def grown(config: Mapping[str, Any]) -> Capacity:
    """Return the cluster at its largest: the head, and as many workers as the autoscaler's limits allow.

    Workers with GPUs are taken first, then the largest.
    """
    kinds, max_workers = config["available_node_types"], config.get("max_workers", 2)
    shapes = {name: shape_of(kind.get("resources", {})) for name, kind in kinds.items()}
    head = config["head_node_type"]
    counts = {name: kind.get("max_workers", 0 if name == head else max_workers) for name, kind in kinds.items()}
    workers = [shapes[name] for name, count in counts.items() for _ in range(min(count, max_workers))]
    return _growing(shapes[head], sorted(workers, key=lambda node: (-node.gpus, -node.cpus)), max_workers)


def _growing(head: Shape, workers: list[Shape], most: int) -> Capacity:
    """Work without GPUs counts on one GPU node only if no other node has a CPU."""
    cpu_nodes = [head, *[node for node in workers if not node.gpus][:most]]
    if not any(node.cpus for node in cpu_nodes):
        cpu_nodes += workers[:1]
    return Capacity((head, *workers[:most]), tuple(cpu_nodes))


def capacity(resources: Resources) -> Capacity:
    """Return the nodes to plan for: those the user stated, or else the larger of the running and the grown cluster."""
    if resources.nodes:
        stated = [Shape(kind.cpus, kind.gpus, kind.gigabytes) for kind in resources.nodes for _ in range(kind.count)]
        return _growing(Shape(0), stated, len(stated))
    config = _autoscaling_config()
    possible = [grown(config)] if "available_node_types" in config else []
    return max([*possible, running()], key=lambda each: (each.total.cpus, len(each.nodes)))
