"""Wait for nodes, but never for ever: an autoscaler goes on trying when a quota is 0 or spot capacity is gone."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from rayem.errors import NoNodeError
from rayem.runtime.growth import running
from rayem.runtime.resources import Shape

T = TypeVar("T")
_LOOK_EVERY = 5
"""Seconds between two looks at the running nodes."""


def _no_node(worker: Shape, count: int, minutes: float) -> NoNodeError:
    return NoNodeError(
        f"No node could take {count} × {worker} for {minutes:g} minutes. Look in the autoscaler's log: the cloud's "
        "quota for such nodes may be 0, as it is for GPUs on a new account, or it may have none to spare. To wait "
        "longer, raise resources.wait_minutes."
    )


@contextmanager
def bounded_wait(worker: Shape, count: int, minutes: float) -> Iterator[None]:
    """Raise `NoNodeError` in the body once the running nodes have had no room for these workers for so long.

    Ray Tune and Ray Data take no deadline for that, but both stop cleanly on Ctrl-C, so the main thread is sent one.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    done, expired, main = threading.Event(), threading.Event(), threading.get_ident()

    def watch() -> None:
        deadline = time.monotonic() + 60 * minutes
        while not done.wait(min(_LOOK_EVERY, 6 * minutes)):
            if running().slots(worker) >= count:
                deadline = time.monotonic() + 60 * minutes
            elif time.monotonic() > deadline:
                expired.set()
                signal.pthread_kill(main, signal.SIGINT)
                return

    before, watcher = signal.getsignal(signal.SIGINT), threading.Thread(target=watch, daemon=True)
    if not callable(before):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher.start()
    try:
        yield
    except KeyboardInterrupt:
        if expired.is_set():
            raise _no_node(worker, count, minutes) from None
        raise
    finally:
        done.set()
        watcher.join()
        # Tune leaves its own handler in place when it ends, where it would swallow the next Ctrl-C.
        if before is not None:
            signal.signal(signal.SIGINT, before)


def on_a_worker(function: Callable[[], T], worker: Shape, minutes: float, **options: Any) -> T:
    """Run the function in a Ray task of this shape, which must start within `minutes`, and return its result."""
    import ray

    asked: dict[str, Any] = {"num_cpus": worker.cpus, "num_gpus": worker.gpus, "memory": worker.for_ray.get("memory")}
    # Only the end of its process frees all that a task took of a GPU. Ray ends it if `remote` itself is told of one.
    remote: Any = ray.remote(**asked, **options)
    task = remote(_started_and_result).remote(function)
    if not ray.wait([task], timeout=60 * minutes)[0]:
        ray.cancel(task)
        raise _no_node(worker, 1, minutes)
    result: T = [ray.get(each) for each in task][-1]
    return result


def _started_and_result(function: Callable[[], T]) -> Iterator[T | None]:
    yield None
    yield function()
