"""The workers that a command gets on its cluster. They have GPUs only where torch can use those."""

from dataclasses import dataclass, field

from rayem.errors import InputError, NoNodeError
from rayem.matchers import devices
from rayem.matchers.base import Needs
from rayem.notices import Notices
from rayem.reporting.terminal import Terminal
from rayem.runtime.growth import awaited
from rayem.runtime.resources import Capacity, Placement, Resources, Shape, place
from rayem.runtime.waiting import on_a_worker
from rayem.work import Mapper


@dataclass
class Workers:
    resources: Resources
    terminal: Terminal
    notices: Notices
    _gpus_work: bool | NoNodeError | None = field(default=None, init=False)
    """What a trial on a GPU showed. It is None until one was made."""

    def placement(self, capacity: Capacity, trials: int, needs: Needs, *, start_nodes: bool = True) -> Placement:
        """Where the trials run. A GPU is tried first, unless that takes a new node and `start_nodes` is off."""
        planned = place(capacity, self.resources, trials, needs)
        if not planned.worker.gpus or (not start_nodes and awaited(planned.worker)) or self._try_gpu(planned.worker):
            return planned
        return place(capacity, self.resources.model_copy(update={"gpus_per_worker": 0}), trials, needs)

    def _try_gpu(self, worker: Shape) -> bool:
        if self._gpus_work is None:
            try:
                self._gpus_work = self._gpu_works(worker)
            except NoNodeError as error:
                self._gpus_work = error
        if isinstance(self._gpus_work, NoNodeError):
            raise self._gpus_work
        return self._gpus_work

    def _gpu_works(self, worker: Shape) -> bool:
        if waiting := awaited(worker):
            self.terminal.say(waiting)
        problem = on_a_worker(devices.gpu_problem, worker, self.resources.wait_minutes)
        if problem and self.resources.gpus_per_worker:
            raise InputError(f"resources.gpus_per_worker asks for a GPU, but {problem}. See docs/clusters.md#gpus.")
        if problem:
            self.notices.add(f"Ray counts a GPU, but {problem}, so the CPUs do its work. See docs/clusters.md#gpus.")
        return not problem

    def scorers(self, capacity: Capacity, needs: Needs) -> tuple[Mapper, str]:
        """A mapper whose actors meet these needs, and their device."""
        from rayem.runtime.ray_mapper import RayMapper

        placed = self.placement(capacity, 1, needs)
        return RayMapper.of_scorers(placed, self.terminal.progress), placed.device

    def tasks(self, capacity: Capacity) -> Mapper:
        """A mapper that runs Ray Data tasks of one CPU each."""
        from rayem.runtime.ray_mapper import RayMapper

        most = capacity.pool_size(Shape(1), "Ray Data")
        settings = self.resources
        return RayMapper(Shape(1), most, settings.retries, self.terminal.progress, False, settings.wait_minutes)
