"""Time a command and all its child processes, Ray's included."""

import contextlib
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    core_seconds: float
    gigabytes: float
    """The peak of the processes' summed proportional set sizes, so that shared pages count once."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.core_seconds:.0f} core-seconds, {self.gigabytes:.2f} GB"


def measure(*command: object, may_refuse: bool = False) -> Cost:
    """With `may_refuse`, status 2 is a result too."""
    started, peak, used = time.perf_counter(), 0, {}
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while True:
        memory = 0
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                memory += each.memory_full_info().pss
                used[each.pid] = sum(each.cpu_times()[:2])
        peak = max(peak, memory)
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(0.5) not in (0, 2 * may_refuse):
                raise SystemExit(f"{command} failed")
            return Cost(time.perf_counter() - started, sum(used.values()), peak / 1e9)


def rayem(*arguments: object, may_refuse: bool = False) -> Cost:
    return measure(Path(sys.executable).with_name("rayem"), *arguments, may_refuse=may_refuse)
