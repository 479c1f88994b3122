"""One call of a command: its settings, what it tells the user, and the places and the cluster that it works in."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rayem.compute.cluster_paths import check_shared
from rayem.compute.workers import Workers
from rayem.datasets.formats.in_memory import Input
from rayem.errors import InputError, RunError, cause
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected, job_copy
from rayem.runtime.resources import Capacity
from rayem.storage import Location, check_output, claim_output, locked, read_manifest
from rayem.tracking.database import SQLITE
from rayem.work import Mapper


@dataclass
class Invocation:
    config: Config
    tables: list[Input] = field(default_factory=list)
    """The records, where any of their tables is in memory and so cannot be a setting."""
    truth: Input | None = None
    candidates: Input | None = None
    terminal: Terminal = field(default_factory=Terminal)

    def __post_init__(self) -> None:
        self.notices = Notices(self.terminal.show_notice)
        self.workers = Workers(self.config.resources, self.terminal, self.notices)
        self.truth = self.truth or (Location.of(self.config.truth) if self.config.truth else None)
        if self.candidates is None and self.config.resolution.candidates:
            self.candidates = Location.of(self.config.resolution.candidates)

    def note_no_clustering(self) -> None:
        """A command that makes no clusters says so if it was given a rule for them."""
        if self.config.columns.one_to_one:
            self.notices.add("--one-to-one has no effect here, where nothing is clustered. See --whole-table.")

    def lasting(self, path: str) -> Location:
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
        return self.lasting(self.config.out)

    def tracking_uri(self, out: Location) -> str:
        """By default a database beside the run's folder, so that runs in one place compare in one UI."""
        uri = self.config.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        if uri is None:
            return f"{SQLITE}{(out.parent if out.is_local else self.lasting('runs')) / 'mlflow.db'}"
        return f"{SQLITE}{self.lasting(uri.removeprefix(SQLITE))}" if uri.startswith(SQLITE) else uri

    @contextmanager
    def owning(self, out: Location, kind: str, identity: dict[str, Any]) -> Iterator[None]:
        """Claim the folder if it is new, and keep a second command out of it. Earlier work in it stays whole."""
        check_output(out, kind, identity)
        with locked(out, self.terminal.say), storage_faults(out):
            check_output(out, kind, identity)
            if read_manifest(out, kind) is None:
                claim_output(out, kind, identity)
            yield

    def log_file(self, out: Location) -> Path:
        return Path((out if out.is_local else self.lasting(f"runs/{out.name}")) / "logs" / "ray.log")

    def cluster(self, out: Location) -> AbstractContextManager[Capacity]:
        """Ray runs, with its log under `out`, for as long as the context is open."""
        return connected(self.config.resources, self.log_file(out), self.terminal.say)

    @contextmanager
    def mapper_for(self, pairs: int, needed: dict[str, Location | None], out: Location) -> Iterator[Mapper | None]:
        """None, and no Ray, for work that is quicker in this process. `needed` is what workers would read or write."""
        if pairs <= self.config.resources.distribute_above:
            yield None
            return
        with self.cluster(out) as capacity:
            check_shared(capacity, self.config, needed)
            yield self.workers.cpu_mapper(capacity)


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
