"""Time a command and all its child processes, Ray's included."""

import contextlib
import io
import os
import re
import subprocess
import sys
import tarfile
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

LAST_RELEASE = "f95dcea"
_EVERY = 0.2
"""The most seconds between two readings of memory."""


@dataclass(frozen=True)
class Cost:
    """Memory is a peak, and leaves out mapped files, whose pages the system can take back at any time."""

    seconds: float
    core_seconds: float
    gigabytes: float
    """The sum over all processes, with Ray's object store counted once."""
    driver_gigabytes: float
    steps: dict[str, float]
    """The seconds from each title that rayem printed to the next, summed by title."""

    def __str__(self) -> str:
        memory = f"{self.gigabytes:.2f} GB, {self.driver_gigabytes:.2f} of them in the driver"
        return f"{self.seconds:.1f} s, {self.core_seconds:.0f} core-seconds, {memory}"


def _kilobytes(file: str, field: str) -> int:
    """Return a figure from a file under Linux's /proc, or 0 for a process that has ended."""
    with contextlib.suppress(OSError):
        if found := re.search(rf"^{field}:\s+(\d+)", Path("/proc", file).read_text(), re.MULTILINE):
            return int(found[1])
    return 0


def _note_steps(lines: Iterable[str], starts: list[tuple[str, float]]) -> None:
    for line in lines:
        print(line, end="", file=sys.stderr)
        if line.endswith(" ...\n"):
            starts.append((line.removesuffix(" ...\n"), time.perf_counter()))


def _summed(starts: list[tuple[str, float]]) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for (title, start), (_, end) in pairwise([*starts, ("", time.perf_counter())]):
        seconds[title] = round(seconds.get(title, 0) + end - start, 1)
    return seconds


def measure(*command: object, may_refuse: bool = False, source: Path | None = None) -> Cost:
    """With `may_refuse`, status 2 is a result too. With a `source`, every process imports rayem from that folder."""
    started, peak, driver_peak, used = time.perf_counter(), 0, 0, {}
    shared_before = _kilobytes("meminfo", "Shmem")
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen(list(map(str, command)), env=environment, cwd=source, **streams)
    starts = [("Reading", started)]
    threading.Thread(target=_note_steps, args=(process.stderr, starts), daemon=True).start()
    while True:
        family = [process, *process.children(recursive=True)]
        own = [_kilobytes(f"{each.pid}/status", "RssAnon") for each in family]
        peak = max(peak, sum(own) + max(_kilobytes("meminfo", "Shmem") - shared_before, 0))
        driver_peak = max(driver_peak, own[0])
        for each in family:
            with contextlib.suppress(psutil.Error):
                used[each.pid] = sum(each.cpu_times()[:2])
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(min((time.perf_counter() - started) / 10 + 0.05, _EVERY)) not in (0, 2 * may_refuse):
                raise SystemExit(f"{command} failed")
            memory = peak * 1024e-9, driver_peak * 1024e-9
            return Cost(time.perf_counter() - started, sum(used.values()), *memory, _summed(starts))


def rayem(*arguments: object, may_refuse: bool = False, source: Path | None = None) -> Cost:
    return measure(Path(sys.executable).with_name("rayem"), *arguments, may_refuse=may_refuse, source=source)


def unpacked(folder: Path) -> Path:
    """Unpack the last release's rayem from git under `folder`, as a `source` to measure against."""
    archive = subprocess.run(["git", "archive", LAST_RELEASE, "rayem"], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / LAST_RELEASE, filter="data")
    return folder / LAST_RELEASE
