"""A sweep's scoring step with two one-core actors, beside one: as a whole, and from the first block's end.

Two bare processes beside one show what the machine allows: two cloud cores are often the halves of one.

python -m jobs.perf.workers MATCHER RECORDS MATCHES
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from jobs.stored import Sweep
from rayem.commands.sweep import run_sweep
from rayem.pipeline.config import load_config
from rayem.reporting.terminal import Terminal
from rayem.storage import Location
from rayem.work import Advance

MATCHER, RECORDS, MATCHES = sys.argv[1:]


class Stopwatch(Terminal):
    marks: list[float]
    """When scoring began, and when it reported each block."""

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Advance]:
        marks: list[float] = []
        yield lambda count, state: marks.append(time.perf_counter())
        if title == "Scoring":
            self.marks = marks


def scoring_seconds(out: str, actors: int) -> tuple[float, float]:
    for name in ("scores", "report.html"):
        (Location.of(out) / name).remove()
    settings = {"matchers": MATCHER, "generate": {"size": RECORDS}, "build": {"matches": MATCHES, "test_ratios": 100}}
    run_sweep(load_config(settings | {"out": out, "resources": {"scoring_actors": actors}}, {}), watch := Stopwatch())
    return watch.marks[-1] - watch.marks[0], watch.marks[-1] - watch.marks[1]


def bare_rate(out: str) -> float:
    """Pairs a second, over half a minute."""
    (model,) = (sweep := Sweep(out)).models(MATCHER)
    pairs, matcher = sweep.pairs(model, "open", 100)[:50_000], model.matcher
    with threadpool_limits(1):
        matcher.score(pairs)
        started, done = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < 30:
            done += len(matcher.score(pairs))
    return done / seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        seconds = [scoring_seconds(f"{folder}/run", actors) for actors in (1, 2)]
        for name, one, two in zip(("The whole step", "Once started"), *seconds, strict=True):
            print(f"{name}: {one:.1f} s with one actor and {two:.1f} s with two, or {one / two:.2f} times as fast.")
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            one, two = (sum(pool.map(bare_rate, [f"{folder}/run"] * count)) for count in (1, 2))
        print(f"Two bare processes are {two / one:.2f} times as fast as one.")
