"""The one place that decides whether a step runs in this process or on Ray."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from enum import Enum, auto
from functools import cached_property
from math import inf
from pathlib import Path

from rayem.compute.workers import Workers
from rayem.errors import InputError
from rayem.matchers import devices
from rayem.matchers.base import Needs
from rayem.matchers.paid.broker import Broker, LocalBroker
from rayem.notices import Notices
from rayem.reporting.terminal import Terminal
from rayem.runtime.broker import shared_broker
from rayem.runtime.cluster import connected, is_joinable, job_copy
from rayem.runtime.growth import may_grow_unseen
from rayem.runtime.resources import Capacity, Resources
from rayem.storage import Location, cache_folder
from rayem.work import Mapper
from rayem.workspace import Workspace

Needed = Mapping[str, Location | None]
"""The paths that a step's workers read or write, each under its name in a message."""
_GIVE_A_URI = "Put it in object storage and give its URI, such as s3://bucket/name"
_SHIP_IT = "Name a model on the hub, or put the file under the job's --working-dir"


class Work(Enum):
    """The kinds of work that Ray can share out."""

    MATCHING = auto()
    """Training and scoring. Its size is a number of scoring tasks."""
    MORE_PAIRS = auto()
    """Scoring between two steps of the driver, with a matcher that is trained. Its size is a number of pairs."""
    WHOLE_TABLE = auto()
    """The neighbour search, the second stage and the clustering. Its size is the table's number of records."""
    EMBEDDING_TEXTS = auto()
    EMBEDDING_PICTURES = auto()
    CHECKING_PICTURES = auto()
    CHECKING_REMOTE_PICTURES = auto()
    BUILDING_PAIRS = auto()
    COUNTING_PAIRS = auto()


def _limits(resources: Resources) -> dict[Work, tuple[float, float]]:
    """The most work that stays in this process: where a cluster is at hand, and where Ray would have to start."""
    return {
        Work.MATCHING: (0, 20),
        Work.MORE_PAIRS: (300_000, 300_000),
        Work.WHOLE_TABLE: (100_000, 500_000),
        Work.EMBEDDING_TEXTS: (0, 5000),
        Work.EMBEDDING_PICTURES: (0, 300),
        Work.CHECKING_PICTURES: (20_000, inf),
        Work.CHECKING_REMOTE_PICTURES: (500, inf),
        Work.BUILDING_PAIRS: (resources.distribute_above, resources.distribute_above),
        Work.COUNTING_PAIRS: (resources.distribute_above, inf),
    }


def _remove_if_possible(folder: Location) -> None:
    """A fault here must not hide the one that ended the command. The next command removes what is left."""
    with suppress(OSError):
        folder.remove()


class Compute(ExitStack):
    """It joins or starts Ray at the first step that needs it, and leaves Ray when its context ends."""

    def __init__(self, resources: Resources, terminal: Terminal, notices: Notices) -> None:
        super().__init__()
        self.resources = resources
        self.terminal = terminal
        self.notices = notices
        self.workers = Workers(resources, terminal, notices)
        self.log: Path = cache_folder() / "logs" / "ray.log"
        """Where Ray's own output goes. A command with a folder of its own keeps it there."""
        self._capacity: Capacity | None = None

    @property
    def cluster(self) -> Capacity:
        """Join or start Ray if that has not been done, and return what the cluster can grow to."""
        if self._capacity is None:
            self.terminal.say(f"Ray's log is {self.log}.")
            self._capacity = self.enter_context(connected(self.resources, self.log, self.terminal.say))
        return self._capacity

    def on_ray(self, work: Work, size: float) -> bool:
        """A cluster is at hand where one runs already, or where the user gave any setting under `resources`."""
        is_at_hand = bool(self._capacity or self.resources.model_fields_set or is_joinable())
        with_a_cluster, without_one = _limits(self.resources)[work]
        return size > (with_a_cluster if is_at_hand else without_one)

    def mapper(self, work: Work, size: float, needed: Needed | None = None) -> Mapper:
        """The mapper for a step whose tasks take one CPU each."""
        if not self.on_ray(work, size):
            return self.terminal.mapper
        self.check_shared(needed or {})
        return self.workers.tasks(self.cluster)

    def workspace(self, records: int, folder: Location) -> Workspace:
        """Where a table's steps run. A large one keeps files in the folder, which is removed when the context ends.

        If other nodes cannot reach that folder, the steps run on this process's threads.
        """
        if not self.on_ray(Work.WHOLE_TABLE, records):
            return Workspace(self.terminal.threaded_mapper)
        self.callback(_remove_if_possible, folder)
        if self.reaches(folder):
            return Workspace(self.workers.tasks(self.cluster), folder)
        self.terminal.say("This node blocks and clusters the table alone. To let the others help, give --out a URI.")
        return Workspace(self.terminal.threaded_mapper, folder)

    def scorers(self, work: Work, size: float, needs: Needs, needed: Needed | None = None) -> tuple[Mapper, str]:
        """The mapper for a step whose workers each load a model, and their device."""
        if not self.on_ray(work, size):
            return self.terminal.mapper, devices.own_device(needs.gpu and self.resources.gpus_per_worker != 0)
        self.check_shared(needed or {})
        return self.workers.scorers(self.cluster, needs)

    @cached_property
    def broker(self) -> Broker:
        """The one broker of this command's paid questions. It is an actor if Ray runs when it is first asked for."""
        return self.enter_context(shared_broker()) if self._capacity else LocalBroker()

    def reaches(self, where: Location) -> bool:
        """Whether every node sees what is written there. The nodes of a cluster share no disk."""
        stays_one_node = len(self.cluster.nodes) == 1 and not may_grow_unseen()
        return stays_one_node or self.resources.shared_disk or not where.is_local

    def check_shared(self, needed: Needed, remedy: str = _GIVE_A_URI) -> None:
        """Refuse a path of this node's own. Ray copies a job's `--working-dir` to every node, so that one serves."""
        copy = job_copy()
        for what, where in needed.items():
            if where is None or self.reaches(where) or (copy and Path(where.uri).is_relative_to(copy)):
                continue
            nodes = len(self.cluster.nodes)
            others = f"the cluster has up to {nodes} nodes" if nodes > 1 else "KubeRay may add more nodes"
            raise InputError(
                f"{what} is {where}, on this node's own disk, but {others}. {remedy}. If every node mounts this disk, "
                "set `resources: {shared_disk: true}`."
            )

    def check_shipped(self, what: str, setting: str | Path | None) -> None:
        """Refuse a setting, such as a pretrained model, if it names a file that only this node has."""
        if setting and Path(setting).is_absolute() and Path(setting).exists():
            self.check_shared({what: Location.of(setting)}, _SHIP_IT)
