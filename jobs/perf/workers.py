"""The full-scale job's scoring step with two one-core actors, beside one. The actors' start is included.

python -m jobs.perf.workers
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rayem.pipeline.config import load_config
from rayem.pipeline.sweeping import run_sweep
from rayem.reporting.terminal import Terminal
from rayem.work import Advance


class Stopwatch(Terminal):
    seconds = 0.0

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Advance]:
        started = time.perf_counter()
        yield lambda count, state: None
        self.seconds += (time.perf_counter() - started) * (title == "Scoring")


with tempfile.TemporaryDirectory() as folder:
    seconds = []
    for actors in (1, 2):
        build = {"matches": 32_000, "test_ratios": 100}
        settings = {"generate": {"size": 126_277}, "build": build, "resources": {"scoring_actors": actors}}
        run = run_sweep(load_config(settings | {"out": f"{folder}/run"}, {}), watch := Stopwatch())
        for name in ("scores", "report.html"):
            (run.folder / name).remove()
        seconds.append(watch.seconds)
print(f"One actor: {seconds[0]:.1f} s. Two: {seconds[1]:.1f} s, or {seconds[0] / seconds[1]:.2f} times as fast.")
