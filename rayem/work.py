"""How plain functions are spread over pieces of work. `rayem.runtime` has the mapper that uses Ray."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_POOL = "rayem-core"
_MOST_THREADS = 16
"""Each thread holds a piece of work, so this bounds their memory."""


class Mapper(Protocol):
    def __call__(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        """`function` of each item, in any order. `title` names the step for the user."""


def in_process(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
    return map(function, items)


def cores() -> int:
    """The threads that this process may keep busy. Ray sets `OMP_NUM_THREADS` to a worker's share of the CPUs."""
    import polars as pl

    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(pl.thread_pool_size(), int(allowed) if allowed.isdigit() else _MOST_THREADS, _MOST_THREADS) or 1


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Return `function` of each item, in their order, from a thread for each core. Those threads start no more."""
    threads = min(cores(), len(items))
    if threads < 2 or threading.current_thread().name.startswith(_POOL):
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads, _POOL) as pool:
        yield from pool.map(function, items)


Advance = Callable[[int, str], None]
"""Takes the number of items just finished, and a few words on the current state."""
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Shows a step, by its title and its number of items, for as long as it runs."""


def this_node() -> str:
    """The id of the Ray node that this process is on. It is empty without Ray, which is not imported to find out."""
    ray = sys.modules.get("ray")
    return str(ray.get_runtime_context().get_node_id()) if ray and ray.is_initialized() else ""
