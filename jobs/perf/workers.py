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
from unittest.mock import patch

from threadpoolctl import threadpool_limits

import rayem
from jobs.stored import Sweep
from rayem.reporting.terminal import Terminal
from rayem.storage import Location
from rayem.work import Advance

MATCHER, RECORDS, MATCHES = sys.argv[1:]


def scoring_seconds(out: str, actors: int) -> tuple[float, float]:
    marks: list[float] = []

    @contextmanager
    def stopwatch(terminal: Terminal, title: str, total: int) -> Iterator[Advance]:
        """Note when scoring begins, and when it reports each part."""
        yield lambda count, state: marks.extend([time.perf_counter()] * (title == "Scoring"))

    for name in ("scores", "report.html"):
        (Location.of(out) / name).remove()
    settings = {"matchers": MATCHER, "generate": {"size": RECORDS}, "build": {"matches": MATCHES, "test_ratios": 100}}
    with patch.object(Terminal, "progress", stopwatch):
        rayem.sweep(settings, out=out, resources={"scoring_actors": actors})
    return marks[-1] - marks[0], marks[-1] - marks[1]


def bare_rate(out: str) -> float:
    """Pairs a second, over half a minute."""
    (model,) = (sweep := Sweep(out)).models(MATCHER)
    pairs, matcher = sweep.pairs(model, "open", 100)[:50_000], model.load()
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
