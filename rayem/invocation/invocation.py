"""One call of a command: its settings, what it tells the user, and the places and the cluster that it works in."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rayem.compute.compute import Compute
from rayem.datasets.formats.in_memory import Input
from rayem.errors import InputError, RunError, cause
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import job_copy
from rayem.storage import Location, check_output, claim_output, locked, read_manifest
from rayem.tracking.database import SQLITE

WORK = ".work"
"""The folder, inside a command's own, for what it needs only until it has finished. No user's file is there."""


@dataclass
class Invocation:
    config: Config
    tables: list[Input] = field(default_factory=list)
    """The records, where any of their tables is in memory and so cannot be a setting."""
    truth: Input | None = None
    candidates: Input | None = None
    given: Collection[str] = ()
    """The keywords of the settings that the user gave, as flags, as keywords or in YAML."""
    predicted: Any = None
    """Other tools' clusters, as `[NAME=]COLUMN` or `[NAME=]FILE[:COLUMN]`: one, a list or a mapping."""
    labels: list[Input] = field(default_factory=list)
    terminal: Terminal = field(default_factory=Terminal)

    def __post_init__(self) -> None:
        self.notices = Notices(self.terminal.show_notice)
        self.compute = Compute(self.config.resources, self.terminal, self.notices)
        if self.truth is None and self.config.truth:
            self.truth = Location.of(self.config.truth)
        self.labels = self.labels or [Location.of(each) for each in self.config.labels or ()]
        if self.candidates is None and self.config.resolution.candidates:
            self.candidates = Location.of(self.config.resolution.candidates)

    def refuse(self, keywords: Iterable[str], reason: str) -> None:
        """Refuse any of these settings, which this use of the command would ignore."""
        for name in keywords:
            if name in self.given:
                raise InputError(f"--{name.replace('_', '-')} {reason}")

    def durable(self, path: str) -> Location:
        """`path`, or a place under the home folder if Ray would delete it with the job's copy of `--working-dir`."""
        where, copy = Location.of(path), job_copy()
        if copy is None or not where.is_local or not Path(where.uri).is_relative_to(copy.parent.parent.parent):
            return where
        inside = (part for part in Path(os.path.relpath(where.uri, copy)).parts if part != "..")
        moved = Location.of(Path(Path.home(), "rayem", *inside))
        self.notices.add(
            f"Ray deletes this job's copy of --working-dir when it ends, so {path} is kept at {moved} instead."
        )
        return moved

    @property
    def out(self) -> Location:
        if self.config.out is None:
            raise InputError("No output folder. Name one with --out.")
        return self.durable(self.config.out)

    def tracking_uri(self, out: Location) -> str:
        """By default a database beside the run's folder, so that runs in one place compare in one UI."""
        uri = self.config.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        if uri is None:
            return f"{SQLITE}{(out.parent if out.is_local else self.durable('runs')) / 'mlflow.db'}"
        return f"{SQLITE}{self.durable(uri.removeprefix(SQLITE))}" if uri.startswith(SQLITE) else uri

    def keep_log_in(self, out: Location) -> None:
        self.compute.log = Path((out if out.is_local else self.durable(f"runs/{out.name}")) / "logs" / "ray.log")

    @contextmanager
    def owning(self, out: Location, kind: str, identity: dict[str, Any]) -> Iterator[None]:
        """Claim the folder if it is new, and keep a second command out of it. Earlier work in it stays whole.

        Any Ray that the work needs runs for as long as the context is open.
        """
        check_output(out, kind, identity)
        with locked(out, self.terminal.say), storage_faults(out), self.compute:
            check_output(out, kind, identity)
            if read_manifest(out, kind) is None:
                claim_output(out, kind, identity)
            yield


@contextmanager
def storage_faults(out: Location) -> Iterator[None]:
    """Turn a failure to read or write into a message that names the storage."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"{out}: reading or writing failed ({cause(error)}). Finished work is kept: free some space or mend "
            "the storage, then run the same command again."
        ) from error
