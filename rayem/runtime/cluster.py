"""Join the running Ray cluster, or start a local one, with Ray's chatter sent to a log file."""

import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from rayem.errors import InputError, NoNodeError, cause
from rayem.matchers.base import Matcher
from rayem.matchers.user_code import class_modules
from rayem.runtime.growth import capacity
from rayem.runtime.resources import Capacity, Resources, Shape
from rayem.runtime.waiting import on_a_worker
from rayem.work import this_node

_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


@contextmanager
def _logging_to(file: Path) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with (
        file.open("a", buffering=1, encoding="utf-8") as log,
        redirect_stdout(log),
        redirect_stderr(log),
        warnings.catch_warnings(),
    ):
        import ray.data
        import ray.train
        import ray.tune  # noqa: F401

        loggers = [logging.getLogger(name) for name in ("ray", "ray.data", "ray.train", "ray.tune")]
        before = [(logger.handlers, logger.propagate) for logger in loggers]
        for logger in loggers:
            logger.handlers, logger.propagate = [logging.StreamHandler(log)], False
        # Ray's C++ core writes to the descriptor itself.
        errors = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors, 2)
            os.close(errors)
            for logger, (handlers, propagate) in zip(loggers, before, strict=True):
                logger.handlers = [each for each in handlers if getattr(each, "stream", None) is not log]
                logger.propagate = propagate


@contextmanager
def connected(resources: Resources, log: Path, say: Callable[[str], None]) -> Iterator[Capacity]:
    """Uses the caller's connection or `RAY_ADDRESS`, which `ray job submit` sets; otherwise starts Ray here."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    with _logging_to(log):
        import ray

        own, on_sigterm = not ray.is_initialized(), signal.getsignal(signal.SIGTERM)
        if own and (address := os.environ.get("RAY_ADDRESS", "local")) != "local":
            try:
                ray.init(address)
            except ConnectionError as error:
                raise InputError(
                    f"No Ray cluster at RAY_ADDRESS={address} ({cause(error)}). Start it, or unset that."
                ) from None
        elif own:
            _start_locally(resources)
        # Ray answers SIGTERM by exiting at once, which would leave its trials and MLflow's runs as they are.
        if callable(on_sigterm) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)
        # Each step ends by collecting garbage, which need not look at all that was imported.
        gc.freeze()
        try:
            if not capacity(resources).total.cpus:
                _wait_for_a_worker(resources.wait_minutes, say)
            yield capacity(resources)
        finally:
            gc.unfreeze()
            if own:
                ray.shutdown()


def _start_locally(resources: Resources) -> None:
    import ray

    # Workers inherit this. Polars would otherwise start a thread per core in each of them.
    threads = os.environ.get("POLARS_MAX_THREADS")
    if "polars" in sys.modules:
        sys.modules["polars"].thread_pool_size()
    os.environ["POLARS_MAX_THREADS"] = threads or "1"
    try:
        ray.init("local", num_cpus=resources.cpus, include_dashboard=False)
    finally:
        if threads is None:
            del os.environ["POLARS_MAX_THREADS"]


def _wait_for_a_worker(minutes: float, say: Callable[[str], None]) -> None:
    """A task that waits for a CPU is also what makes an autoscaler add one."""
    say(f"The cluster has no worker yet. Waiting up to {minutes:g} minutes for one ...")
    try:
        on_a_worker(int, Shape(1), minutes)
    except NoNodeError as error:
        raise InputError(f"No worker joined the cluster. {error}") from None


def is_joinable() -> bool:
    """Whether a cluster is running already. Ray is not imported to find out."""
    return "RAY_ADDRESS" in os.environ or bool(this_node())


def ship(kind: type[Matcher]) -> None:
    """Send a user's class to the workers by value, so that its file need not be on every node."""
    from ray import cloudpickle

    for name in class_modules(kind):
        if name != "__main__" and name in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])


def job_copy() -> Path | None:
    """The copy of `--working-dir` that this job runs in. Ray deletes it, with all written there, when the job ends."""
    here = Path.cwd()
    return next((path for path in (here, *here.parents) if path.parent.name == "working_dir_files"), None)
