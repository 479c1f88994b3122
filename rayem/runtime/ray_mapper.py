"""Run a plain function over pieces of work with Ray Data."""

import gc
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray
from ray import cloudpickle

from rayem.errors import WorkersLostError, cause
from rayem.runtime.growth import awaited
from rayem.runtime.resources import Placement, Shape
from rayem.work import Item, Progress, Result


class _Worker:
    """Fetches the function once, so that whatever it loads or caches serves every piece that it is given.

    The NumPy arrays in it stay in the node's object store, where all its workers read one copy, and none may write.
    """

    def __init__(self, function: list[ray.ObjectRef]) -> None:
        self.function = ray.get(function[0])

    def __call__(self, batch: pa.Table) -> pa.Table:
        return pa.table({"result": pa.array(map(self._result, batch["item"].to_pylist()), pa.large_binary())})

    def _result(self, item: bytes) -> bytes:
        try:
            return cloudpickle.dumps(self.function(cloudpickle.loads(item)))
        except Exception as error:
            # The driver raises it as it is. So an error from Ray itself always means that a worker was lost.
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            return cloudpickle.dumps(error)


_last_worker: dict[str, _Worker] = {}


def _as_task(batch: pa.Table, function: list[ray.ObjectRef]) -> pa.Table:
    """Ray gives a process task after task, so the last function is kept for the next."""
    if (key := function[0].hex()) not in _last_worker:
        _last_worker.clear()
        _last_worker[key] = _Worker(function)
    return _last_worker[key](batch)


@dataclass(frozen=True)
class RayMapper:
    """Workers write their own output under fixed names, so a retry neither loses nor doubles any."""

    worker: Shape
    most: int
    retries: int
    """Ray Data's own default retries a crashing worker without end."""
    progress: Progress
    actors: bool = True
    """A pool of actors suits a model. Tasks suit quick passes, since they reuse processes that have started already."""

    @classmethod
    def of_scorers(cls, placement: Placement, progress: Progress) -> "RayMapper":
        return cls(placement.worker, placement.scorers, placement.retries, progress)

    def __call__(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        try:
            yield from self._results(function, items, title) if items else ()
        except (Exception, KeyboardInterrupt) as error:
            # Ray Data ends its actors by dropping their handles. A traceback would keep those, and so the CPUs.
            linked: BaseException | None = error
            while linked:
                linked = linked.with_traceback(None).__context__ or linked.__cause__
            gc.collect()
            if isinstance(error, ray.exceptions.RayError):
                raise WorkersLostError(cause(error)) from None
            raise
        # A finished dataset is a cycle of references, which would keep its pieces in the object store.
        gc.collect()

    def _results(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        rows = [{"item": cloudpickle.dumps(item)} for item in items]
        shared, size = ([ray.put(function)],), min(self.most, len(rows))
        pool, tries = ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=2), self.retries
        how: dict[str, Any] = (
            {"fn": _Worker, "fn_constructor_args": shared, "max_restarts": tries, "max_task_retries": tries}
            if self.actors
            else {"fn": _as_task, "fn_args": shared, "max_retries": tries}
        )
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            batch_size=1,
            batch_format="pyarrow",
            compute=pool if self.actors else ray.data.TaskPoolStrategy(size=size),
            num_cpus=self.worker.cpus,
            num_gpus=self.worker.gpus,
            memory=self.worker.for_ray.get("memory"),
            **how,
        )
        with self.progress(title, len(rows)) as advance:
            advance(0, awaited(self.worker))
            for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for result in map(cloudpickle.loads, pa.table(batch)["result"].to_pylist()):
                    if isinstance(result, Exception):
                        raise result
                    advance(1, "")
                    yield result
