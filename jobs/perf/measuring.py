"""Time a command and all its child processes, Ray's included."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

LAST_RELEASE = "f95dcea"
_EVERY = 1
"""The most seconds between two readings of memory. A reading takes CPU time from what is measured."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    core_seconds: float
    gigabytes: float
    """The peak of the processes' summed proportional set sizes, so that shared pages count once."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.core_seconds:.0f} core-seconds, {self.gigabytes:.2f} GB"


def measure(*command: object, may_refuse: bool = False, source: Path | None = None) -> Cost:
    """With `may_refuse`, status 2 is a result too. With a `source`, every process imports rayem from that folder."""
    started, peak, used = time.perf_counter(), 0, {}
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=environment, cwd=source)
    while True:
        memory = 0
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                memory += each.memory_full_info().pss
                used[each.pid] = sum(each.cpu_times()[:2])
        peak = max(peak, memory)
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(min((time.perf_counter() - started) / 10 + 0.05, _EVERY)) not in (0, 2 * may_refuse):
                raise SystemExit(f"{command} failed")
            return Cost(time.perf_counter() - started, sum(used.values()), peak / 1e9)


def rayem(*arguments: object, may_refuse: bool = False, source: Path | None = None) -> Cost:
    return measure(Path(sys.executable).with_name("rayem"), *arguments, may_refuse=may_refuse, source=source)


def unpacked(folder: Path, commit: str = LAST_RELEASE) -> Path:
    """Unpack a commit's rayem from git under `folder`, as a `source` to measure against."""
    archive = subprocess.run(["git", "archive", commit, "rayem"], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / commit, filter="data")
    return folder / commit
