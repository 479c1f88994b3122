"""Plan CPUs, GPUs and memory for trials, Train workers and Data actors together, so that nothing waits for ever.

Training and scoring never overlap, and a neural trial holds no CPU beyond its workers'. This module imports no Ray.
"""

import math
from dataclasses import dataclass

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from rayem.errors import InputError
from rayem.matchers.base import Needs
from rayem.settings import Settings

WAIT_MINUTES = 20.0
_MOST_CPUS_PER_GPU = 4


class NodeType(Settings):
    count: int = Field(ge=1, le=10_000)
    cpus: PositiveFloat
    gpus: NonNegativeInt = 0
    gigabytes: NonNegativeFloat = 0
    """The memory that Ray has for workers there. With 0, memory is neither planned nor asked for."""


class Resources(Settings):
    """What a command may use. A setting that is left out follows the size of the cluster."""

    cpus: PositiveInt | None = None
    """The CPUs of local mode. A running cluster has what it has."""
    workers: PositiveInt | None = None
    """Train workers per trial. By default, as many as its batches keep busy and one node has room for."""
    cpus_per_worker: PositiveFloat | None = None
    """By default 1. A worker with a GPU gets its share of the node's CPUs, up to four, to prepare its batches."""
    gpus_per_worker: NonNegativeInt | None = None
    gigabytes_per_worker: PositiveFloat | None = None
    """The memory of each process that trains or scores. By default, what its matcher says that it needs."""
    concurrent_trials: PositiveInt | None = None
    scoring_actors: PositiveInt | None = None
    retries: NonNegativeInt = 3
    """How often each trial, Train run, actor or task starts again after its process or node is lost."""
    shared_disk: bool = False
    """Set it where every node mounts the same disk, so that plain paths serve on a cluster."""
    nodes: tuple[NodeType, ...] = ()
    """The workers that the cluster can grow to, where its autoscaler's file cannot be read."""
    wait_minutes: PositiveFloat = WAIT_MINUTES
    """How long work waits while no running node could take it."""
    distribute_above: NonNegativeInt = 5_000_000
    """Up to this many pairs are built or counted in the driver, which is quicker than starting workers."""


@dataclass(frozen=True)
class Shape:
    """What a node has, or what one worker asks for."""

    cpus: float
    gpus: float = 0
    gigabytes: float = 0
    """Memory. It is 0 for a node that does not state it, and for a worker that asks for none."""

    def __str__(self) -> str:
        memory = f" with {self.gigabytes:,.1f} GB" if self.gigabytes else ""
        return f"{self.cpus:g} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "") + memory

    @property
    def for_ray(self) -> dict[str, float]:
        """The request under Ray's names."""
        asked = {"CPU": self.cpus, "GPU": self.gpus, "memory": round(self.gigabytes * 1e9)}
        return {name: amount for name, amount in asked.items() if amount}


@dataclass(frozen=True)
class Capacity:
    """Every node that the cluster has, or that its autoscaler may add."""

    nodes: tuple[Shape, ...]
    cpu_nodes: tuple[Shape, ...] | None = None
    """Where the cluster can grow, the nodes that work without GPUs may count on."""

    @property
    def for_cpu_work(self) -> "Capacity":
        """A plan that counted the CPUs of GPU nodes would make the autoscaler start those."""
        return self if self.cpu_nodes is None else Capacity(self.cpu_nodes)

    def pool_size(self, worker: Shape, setting: str) -> int:
        """The most such workers for Ray Data. It asks for one more than it runs, which must not start a GPU node."""
        room = self if worker.gpus else self.for_cpu_work
        return max(room.need(1, worker, setting) - (room.total.gpus < self.total.gpus), 1)

    @property
    def cpus_per_gpu(self) -> int:
        return max(1, min((int(node.cpus // node.gpus) for node in self.nodes if node.gpus), default=1))

    @property
    def total(self) -> Shape:
        memory = sum(node.gigabytes for node in self.nodes if node.cpus) * self.states_memory
        return Shape(sum(node.cpus for node in self.nodes), sum(node.gpus for node in self.nodes), memory)

    @property
    def states_memory(self) -> bool:
        """An autoscaler would never meet a request for memory with a node type that does not state any."""
        return all(node.gigabytes for node in self.nodes if node.cpus)

    def slots(self, worker: Shape) -> int:
        """How many such workers fit at once. A worker cannot span nodes."""

        def fitting(node: Shape) -> int:
            return math.floor(min(node.for_ray.get(name, 0) / each for name, each in worker.for_ray.items()) + 1e-9)

        return sum(map(fitting, self.nodes))

    def slots_on_one_node(self, worker: Shape) -> int:
        return max(Capacity((node,)).slots(worker) for node in set(self.nodes))

    def need(self, count: int, worker: Shape, setting: str) -> int:
        """`slots`, or a refusal where they are fewer than `count`."""
        if (slots := self.slots(worker)) < count:
            raise InputError(
                f"{setting} asks for {count} × {worker}, but the cluster can never fit more than {slots}: it has at "
                f"most {self.total} on {len(self.nodes)} node(s). Ask for less under `resources`, or add nodes."
            )
        return slots


@dataclass(frozen=True)
class Placement:
    """Where the trials of one kind of matcher train and score."""

    worker: Shape
    workers: int
    """The workers that train each trial."""
    concurrent_trials: int
    scorers: int
    retries: int
    wait_minutes: float

    @property
    def device(self) -> str:
        """The device of a worker, as torch names it."""
        return "cuda" if self.worker.gpus else "cpu"

    def __str__(self) -> str:
        return (
            f"{self.concurrent_trials} trial(s) at once, each on {self.workers} × {self.worker}; "
            f"scoring on up to {self.scorers} × {self.worker}"
        )


def place(capacity: Capacity, resources: Resources, trials: int, needs: Needs) -> Placement:
    """Where so many trials with these needs train and score."""
    gpus = min(capacity.total.gpus, 1) if resources.gpus_per_worker is None else resources.gpus_per_worker
    if needs.gpu and gpus > 1:
        raise InputError(
            f"resources.gpus_per_worker is {gpus}, but a worker uses one GPU. Raise resources.workers instead."
        )
    gpus *= needs.gpu
    room = capacity if gpus else capacity.for_cpu_work
    cpus = resources.cpus_per_worker or (min(room.cpus_per_gpu, _MOST_CPUS_PER_GPU) if gpus else 1)
    memory = (resources.gigabytes_per_worker or needs.gigabytes) * room.states_memory
    worker = Shape(cpus if needs.workers or needs.gpu else 1, gpus, memory)
    workers = (resources.workers or 1) if needs.workers else 1
    slots = room.need(workers, worker, "Training")
    room.need(resources.scoring_actors or 1, worker, "Scoring")
    at_once = min(trials, resources.concurrent_trials or trials)
    if needs.workers and resources.workers is None:
        busy = needs.gpu_workers if gpus and needs.gpu_workers else needs.workers
        workers = max(1, min(slots // at_once, busy, room.slots_on_one_node(worker)))
    pool = capacity.pool_size(worker, "Scoring")
    scorers = resources.scoring_actors or min(pool, needs.scorers or pool)
    return Placement(
        worker, workers, min(at_once, slots // workers), scorers, resources.retries, resources.wait_minutes
    )
