"""Run a plain function over pieces of work with Ray Data."""

import gc
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray import cloudpickle

from rayem.errors import WorkersLostError, cause
from rayem.runtime.attempts import attempts_actor
from rayem.runtime.growth import awaited, running
from rayem.runtime.resources import WAIT_MINUTES, Placement, Shape
from rayem.runtime.waiting import bounded_wait
from rayem.work import Item, Progress, Result

_PIECES_PER_NEW_GPU = 500
"""A GPU finishes fewer pieces of work than this before the autoscaler could start a node for another."""
_TASKS_PER_WORKER, _MOST_AT_ONCE = 3, 16
"""Starting a task costs as much as a small piece of work, so where there are many, each task takes several."""
_LOST = "{} process(es) died in turn, perhaps for lack of memory. Ray's log has the cause"


@dataclass(frozen=True)
class _Call:
    """What all pieces of one call of the mapper share."""

    function: ray.ObjectRef
    attempts: Any
    retries: int

    @property
    def name(self) -> str:
        return self.function.hex()

    def begin(self, what: int | str | None) -> WorkersLostError | None:
        """Note that this piece or actor starts. Return an error if it was lost more often than it may be."""
        lost = ray.get(self.attempts.begin.remote(self.name, what))
        return WorkersLostError(_LOST.format(lost)) if lost > self.retries else None


class _Worker:
    """Fetches the function once, so that whatever it loads or caches serves every piece that it is given.

    The NumPy arrays in it stay in the node's object store, where all its workers read one copy, and none may write.
    """

    def __init__(self, call: _Call, is_actor: bool = True) -> None:
        self._lost = call.begin(ray.get_runtime_context().get_actor_id()) if is_actor else None
        self._function: Any = None if self._lost else ray.get(call.function)

    def __call__(self, batch: pa.Table) -> pa.Table:
        return _as_batch(self._lost or self._result(batch["item"][0].as_py()))

    def _result(self, items: bytes) -> list | Exception:
        try:
            return list(map(self._function, cloudpickle.loads(items)))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            return error


def _as_batch(result: Any) -> pa.Table:
    return pa.table({"result": pa.array([cloudpickle.dumps(result)], pa.large_binary())})


_last_worker: dict[str, _Worker] = {}


def _as_task(batch: pa.Table, call: _Call) -> pa.Table:
    """Ray gives a process task after task, so the last function is kept for the next."""
    if lost := call.begin(batch["number"][0].as_py()):
        return _as_batch(lost)
    if call.name not in _last_worker:
        _last_worker.clear()
        _last_worker[call.name] = _Worker(call, is_actor=False)
    return _last_worker[call.name](batch)


@dataclass(frozen=True)
class RayMapper:
    """Workers write their own output under fixed names, so a retry neither loses nor doubles any."""

    worker: Shape
    most: int
    retries: int
    """How often a task or an actor is started again after its process or its node was lost."""
    progress: Progress
    actors: bool = True
    """A pool of actors suits a model. Tasks suit quick passes, since they reuse processes that have started already."""
    wait_minutes: float = WAIT_MINUTES

    @classmethod
    def of_scorers(cls, placement: Placement, progress: Progress) -> "RayMapper":
        return cls(placement.worker, placement.scorers, placement.retries, progress, True, placement.wait_minutes)

    def __call__(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        try:
            with bounded_wait(self.worker, 1, self.wait_minutes):
                yield from self._results(function, items, title) if items else ()
        except (Exception, KeyboardInterrupt) as error:
            # Ray Data ends its actors by dropping their handles. A traceback would keep those, and so the CPUs.
            linked: BaseException | None = error
            while linked:
                linked = linked.with_traceback(None).__context__ or linked.__cause__
            gc.collect()
            raise
        # A finished dataset is a cycle of references, which would keep its pieces in the object store.
        gc.collect()

    def _results(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        turns = max(_TASKS_PER_WORKER, ceil(len(items) / _MOST_AT_ONCE / self.most))
        tasks = len(items) if self.actors else min(len(items), turns * self.most)
        cut = pairwise(len(items) * number // tasks for number in range(tasks + 1))
        rows = [{"number": start, "item": cloudpickle.dumps([*items[start:end]])} for start, end in cut]
        call = _Call(ray.put(function), attempts_actor(), self.retries)
        size = min(self.most, len(rows))
        if self.worker.gpus:
            size = min(size, max(running().slots(self.worker), len(rows) // _PIECES_PER_NEW_GPU, 1))
        pieces = ray.data.from_items(rows, override_num_blocks=len(rows))
        context = pieces.context
        context.enable_progress_bars = context.print_on_execution_start = False
        # Ray Data would end work that finishes no piece in half an hour, and ask for nodes beyond the plan.
        context.execution_no_progress_timeout_s = -1
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
            cpu=size * self.worker.cpus, gpu=size * self.worker.gpus
        )
        how: dict[str, Any] = {"fn": _as_task, "fn_args": [call], "compute": ray.data.TaskPoolStrategy(size=size)}
        if self.actors:
            pool = ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=2)
            how = {"fn": _Worker, "fn_constructor_args": [call], "compute": pool}
        results = pieces.map_batches(
            batch_size=1,
            batch_format="pyarrow",
            num_cpus=self.worker.cpus,
            num_gpus=self.worker.gpus,
            memory=self.worker.for_ray.get("memory"),
            **how,
        )
        with self.progress(title, len(items)) as advance:
            advance(0, awaited(self.worker))
            for result in map(cloudpickle.loads, _pickled_results(results)):
                if isinstance(result, Exception):
                    raise result
                advance(len(result), "")
                yield from result
        call.attempts.forget.remote(call.name)


def _pickled_results(results: ray.data.Dataset) -> Iterator[bytes]:
    """Workers return the function's own errors, so whatever Ray Data raises means that it lost them."""
    try:
        for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from pa.table(batch)["result"].to_pylist()
    except Exception as error:
        raise WorkersLostError(cause(error)) from None
