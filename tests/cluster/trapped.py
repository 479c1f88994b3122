"""Real matchers that stand still at a chosen step while a trap is set, so that a test can strike at that moment."""

import os
import time
from pathlib import Path

from rayem import Step
from rayem.matchers.classic.boosted import Boosted
from rayem.matchers.deep.cross_encoder import CrossEncoder


def step(name):
    """Counts the step. The first process to reach a set trap stays in it until the test removes its note."""
    folder = Path(os.environ["TRAPS"])
    with (folder / "steps").open("a") as steps:
        steps.write(f"{name}\n")
    try:
        note = (folder / name).rename(folder / f"caught-{os.getpid()}")
    except FileNotFoundError:
        return
    while note.exists():
        time.sleep(0.1)


def after_step(name, function, item):
    """The work is done first, so that a lost task leaves its files behind."""
    result = function(item)
    step(name)
    return result


class Trees(Boosted):
    pairs_per_task = 300

    def fit(self, train, valid, context):
        step(f"fit-{context.seed}")
        super().fit(train, valid, context)

    def score(self, pairs):
        step("score")
        # Long enough for a second actor to get its share.
        time.sleep(0.2)
        return super().score(pairs)


class Prepared(Boosted):
    @property
    def steps(self):
        return [*super().steps, Step("trap", self.trap)]

    def trap(self, records):
        step("prepare")
        return {"price": records["price"].to_numpy()}

    def score(self, pairs):
        assert len(pairs.records.prepared(self.steps[-1])["price"]) == pairs.records.table.height
        return super().score(pairs)


class Encoder(CrossEncoder):
    def fit(self, train, valid, context):
        report = context.on_report

        def reporting(figures, checkpoint):
            if context.rank == 0:
                step(f"epoch-{figures['step']}")
            report(figures, checkpoint)

        context.on_report = reporting
        super().fit(train, valid, context)
