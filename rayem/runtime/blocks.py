"""Run a plain function over blocks of work with Ray Data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray
from ray import cloudpickle

from rayem.errors import InputError
from rayem.runtime.resources import Shape
from rayem.work import Item, Progress, Result

RETRIES = 3
"""Ray Data's own default retries a crashing worker without end."""


class _Worker:
    """Fetches the function once, so that whatever it loads or caches serves every block that it is given."""

    def __init__(self, function: list[ray.ObjectRef]) -> None:
        self.function = cloudpickle.loads(ray.get(function[0]))

    def __call__(self, batch: pa.Table) -> pa.Table:
        return pa.table({"result": pa.array(map(self._result, batch["item"].to_pylist()), pa.large_binary())})

    def _result(self, item: bytes) -> bytes:
        try:
            return cloudpickle.dumps(self.function(cloudpickle.loads(item)))
        except InputError as error:
            return cloudpickle.dumps(error)


@dataclass(frozen=True)
class RayMapper:
    """A pool of actors. Blocks write their own output under fixed names, so a retry neither loses nor doubles any."""

    worker: Shape
    most: int
    progress: Progress

    def __call__(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        if not items:
            return
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        options: dict[str, Any] = {"max_restarts": RETRIES, "max_task_retries": RETRIES}
        rows = [{"item": cloudpickle.dumps(item)} for item in items]
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            _Worker,
            fn_constructor_args=([ray.put(cloudpickle.dumps(function))],),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=min(self.most, len(rows)), max_tasks_in_flight_per_actor=2),
            num_cpus=self.worker.cpus,
            num_gpus=self.worker.gpus,
            **options,
        )
        with self.progress(title, len(rows)) as advance:
            for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for result in map(cloudpickle.loads, pa.table(batch)["result"].to_pylist()):
                    if isinstance(result, InputError):
                        raise result
                    advance(1, "")
                    yield result
