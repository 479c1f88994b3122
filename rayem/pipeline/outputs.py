"""Where a command writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rayem.errors import RunError, cause
from rayem.pipeline.config import Config
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import job_copy
from rayem.storage import Location, check_output, claim_output, locked, read_manifest
from rayem.tracking.runs import SQLITE


def lasting(path: str, terminal: Terminal) -> Location:
    """`path`, or a place under the home folder where Ray would delete it with the job's copy of `--working-dir`."""
    where, copy = Location.of(path), job_copy()
    if copy is None or not where.is_local or not Path(where.uri).is_relative_to(copy.parent.parent.parent):
        return where
    moved = Location.of(
        Path.home() / "rayem" / Path(*(part for part in Path(os.path.relpath(where.uri, copy)).parts if part != ".."))
    )
    terminal.note(f"Ray deletes this job's copy of --working-dir when it ends, so {path} is kept at {moved} instead.")
    return moved


def tracking_uri(config: Config, out: Location, terminal: Terminal) -> str:
    """By default a database beside the run's folder, so that runs in one place compare in one UI."""
    uri = config.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    if uri is None:
        return f"{SQLITE}{(out.parent if out.is_local else lasting('runs', terminal)) / 'mlflow.db'}"
    return f"{SQLITE}{lasting(uri.removeprefix(SQLITE), terminal)}" if uri.startswith(SQLITE) else uri


def ray_log(out: Location, terminal: Terminal) -> Path:
    return Path(str((out if out.is_local else lasting(f"runs/{out.name}", terminal)) / "logs" / "ray.log"))


@contextmanager
def owning(out: Location, kind: str, identity: dict[str, Any], terminal: Terminal) -> Iterator[None]:
    """Claim the folder if it is new, and keep a second command out of it. Earlier work in it stays whole."""
    with locked(out, terminal.say):
        check_output(out, kind, identity)
        if read_manifest(out, kind) is None:
            claim_output(out, kind, identity)
        try:
            yield
        except OSError as error:
            raise RunError(
                f"{out}: reading or writing failed ({cause(error)}). Finished work is kept: free some space or mend "
                "the storage, then run the same command again."
            ) from error
