"""Count how often each task or actor was started. Ray Data would retry one that kills its process without end."""

from collections import Counter
from collections.abc import Hashable
from functools import cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayem.work import this_node


class _Attempts:
    def __init__(self) -> None:
        self._calls: dict[str, Counter[Hashable]] = {}

    def begin(self, call: str, what: Hashable) -> int:
        """Return the number of earlier attempts."""
        attempts = self._calls.setdefault(call, Counter())
        attempts[what] += 1
        return attempts[what] - 1

    def forget(self, call: str) -> None:
        self._calls.pop(call, None)


def attempts_actor() -> Any:
    """One actor serves a whole Ray job. It is on the driver's node, so it outlives any worker and keeps none up."""
    return _actor_of(this_node(), ray.get_runtime_context().get_job_id())


@cache
def _actor_of(node: str, job: str) -> Any:
    here = NodeAffinitySchedulingStrategy(node, soft=True)
    options = {"num_cpus": 0, "scheduling_strategy": here, "max_restarts": -1, "max_task_retries": -1}
    return ray.remote(_Attempts).options(**options).remote()
