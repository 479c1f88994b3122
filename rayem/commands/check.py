"""`rayem check`: try a cluster's every node type in a few minutes, before a sweep spends money on it."""

import uuid
from collections.abc import Iterator
from functools import partial
from typing import Unpack

import polars as pl

from rayem.commands.arguments import invoke
from rayem.commands.keywords import CheckKeywords, GateKeywords, SweepKeywords, shows
from rayem.compute import checks
from rayem.compute.checks import NodeChecks, Outcome, attempt
from rayem.errors import NoNodeError, RunError, cause
from rayem.experiments.matchers import configured_matchers
from rayem.experiments.reach import check_tracking
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Needs
from rayem.matchers.hub import Pretrained
from rayem.resolution import needs
from rayem.runtime.node_types import node_types, on_node_type
from rayem.runtime.resources import Capacity, Shape
from rayem.storage import Location
from rayem.tracking.runs import Tracker

_DRIVER = "driver"


@shows(CheckKeywords)
def check(config: ConfigSource = None, **keywords: Unpack[CheckKeywords]) -> pl.DataFrame:
    """Check the driver, one node of each type, and Ray Train. A node that is not up is started.

    The result has a row for each `node` and `check`, with whether it `passed` and the `detail`. Give it a sweep's
    configuration to check that sweep's storage, MLflow server and pretrained models. It leaves nothing in `out`.
    """
    invocation = invoke(config, keywords, CheckKeywords, SweepKeywords, GateKeywords)
    out = invocation.out if invocation.config.out else invocation.durable("runs/check")
    matchers = [each.matcher for each in configured_matchers(invocation.config)]
    encoders = [Pretrained(each.model, each.revision) for matcher in matchers if (each := matcher.encoder)]
    models, folder = [*(each for matcher in matchers for each in matcher.pretrained), *encoders], _scratch_in(out)
    invocation.keep_log_in(invocation.durable("runs/check"))
    with invocation.compute as compute:
        capacity = compute.cluster
        rows = [(_DRIVER, *each) for each in _of_driver(invocation, out, folder, models)]
        stores = any(name == "storage" and passed for _, name, passed, _ in rows)
        try:
            for number, shape in enumerate(node_types(capacity)):
                invocation.terminal.say(f"Checking a node with {shape} ...")
                own = NodeChecks(folder, f"node-{number}", checks.versions(), models, shape.gpus > 0)
                rows += [(str(shape), *each) for each in _of_node_type(own, shape, invocation)]
            rows.append(("workers", *attempt("Ray Train", partial(_train, invocation, capacity, folder))))
        finally:
            if stores:
                folder.remove()
    invocation.terminal.say(needs.in_general())
    return pl.DataFrame(rows, schema=["node", *Outcome._fields], orient="row")


def _scratch_in(out: Location) -> Location:
    """A hidden folder, so that `out` still counts as empty to a sweep if the check is killed."""
    return out / f".check-{uuid.uuid4().hex[:8]}"


def _of_driver(invocation: Invocation, out: Location, folder: Location, models: list[Pretrained]) -> Iterator[Outcome]:
    def storage() -> str:
        (folder / _DRIVER).write(b"")
        return f"wrote in {out}"

    def tracking() -> str:
        tracker = Tracker(invocation.tracking_uri(out), invocation.config.experiment)
        check_tracking(invocation.compute, tracker.uri)
        tracker.connect(invocation.notices).try_out()
        return f"logged a run and an artifact at {tracker.address}; workers never call it"

    yield Outcome("versions", True, checks.in_words(checks.versions()))
    yield attempt("storage", storage)
    yield attempt("MLflow", tracking)
    yield attempt("hub", partial(checks.reach_models, models))


def _of_node_type(own: NodeChecks, shape: Shape, invocation: Invocation) -> list[Outcome]:
    try:
        return on_node_type(own, shape, invocation.config.resources.wait_minutes)
    except Exception as error:
        return [Outcome("start", False, str(error) if isinstance(error, NoNodeError) else cause(error))]


def _train(invocation: Invocation, capacity: Capacity, folder: Location) -> str:
    from rayem.runtime.training import on_train_workers
    from rayem.runtime.waiting import bounded_wait

    placed = invocation.compute.workers.placement(capacity, 1, Needs(workers=2, gpu=True))
    invocation.terminal.say(f"Checking Ray Train on {placed.workers} × {placed.worker} ...")
    with bounded_wait(placed.worker, placed.workers, placed.wait_minutes):
        on_train_workers(checks.exchange_and_checkpoint, 0, placed, folder / "train", [])
    if not any(each.name.startswith("checkpoint_") and each.is_folder() for each in (folder / "train").children()):
        raise RunError("The workers' checkpoint did not reach the driver. Give --out a URI.")
    return f"{placed.workers} × {placed.worker} exchanged a tensor and stored a checkpoint"
