"""Run a function on one node of each type that a cluster has, or that its autoscaler may add."""

from collections.abc import Callable
from typing import TypeVar

from rayem.errors import NoNodeError
from rayem.runtime.growth import shape_of
from rayem.runtime.resources import Capacity, Shape
from rayem.runtime.waiting import on_a_worker

T = TypeVar("T")
_MOST_CPUS = 4


def node_types(capacity: Capacity) -> list[Shape]:
    """The nodes that take work, told apart by their CPUs and GPUs. The smallest come first."""
    shapes = {Shape(node.cpus, node.gpus) for node in capacity.nodes if node.cpus}
    return sorted(shapes, key=lambda node: (node.gpus, node.cpus))


def _running_node(kind: Shape) -> str | None:
    import ray

    shapes = {node["NodeID"]: shape_of(node["Resources"]) for node in ray.nodes() if node["Alive"]}
    return next((name for name, node in shapes.items() if Shape(node.cpus, node.gpus) == kind), None)


def on_node_type(function: Callable[[], T], kind: Shape, minutes: float) -> T:
    """Where no such node is up, a task that asks for all of one makes the autoscaler start it."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    if _running_node(kind) is None:
        on_a_worker(int, kind, minutes)
    if (node := _running_node(kind)) is None:
        raise NoNodeError(f"Work for {kind} went to a larger node, so none of this type was started or checked.")
    worker = Shape(min(kind.cpus, _MOST_CPUS), min(kind.gpus, 1))
    return on_a_worker(function, worker, minutes, scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
