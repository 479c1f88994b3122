"""Where a command writes, and the run folder that a sweep or an audit leaves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rayem.errors import InputError, RunError, cause
from rayem.evaluation.options import AuditOptions
from rayem.pipeline.config import Config
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import job_copy
from rayem.storage import Location, check_output, claim_output, finished, locked, read_manifest, write_manifest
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


@dataclass(frozen=True)
class Run:
    """A finished sweep or audit."""

    folder: Location
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Location) -> "Run":
        if (manifest := finished(folder, "run")) is None:
            state = "this run did not finish; run its command again" if read_manifest(folder, "run") else "not a run"
            raise InputError(f"{folder}: {state}. Give the --out folder of a finished sweep or audit.")
        return cls(folder, manifest)

    @staticmethod
    def reopen(folder: Location) -> None:
        """Mark the run as unfinished, while it is being replaced."""
        write_manifest(folder, "run", read_manifest(folder, "run") or {}, complete=False)

    @classmethod
    def store(cls, folder: Location, tables: dict[str, pl.DataFrame], about: dict[str, Any]) -> "Run":
        """The manifest names the tables, so that none is left from an earlier run."""
        cls.reopen(folder)
        for name in set((read_manifest(folder, "run") or {}).get("tables", [])) - set(tables):
            (folder / f"{name}.parquet").remove()
        for name, table in tables.items():
            (folder / f"{name}.parquet").write_table(table)
        write_manifest(folder, "run", about | {"tables": list(tables)})
        return cls.open(folder)

    def __repr__(self) -> str:
        return f"Run({self.folder}, tables={self.manifest['tables']})"

    def table(self, name: str) -> pl.DataFrame:
        """Empty where the run had nothing to put in it."""
        return (self.folder / f"{name}.parquet").read_table() if name in self.manifest["tables"] else pl.DataFrame()

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: self.table(name) for name in self.manifest["tables"]}

    @property
    def results(self) -> pl.DataFrame:
        return self.table("results")

    @property
    def fairness(self) -> pl.DataFrame:
        return self.table("fairness")

    @property
    def notices(self) -> list[str]:
        return list(self.manifest["notices"])

    @property
    def failures(self) -> dict[str, str]:
        """The error of each trial that failed."""
        return {trial["name"]: trial["error"] for trial in self.manifest["trials"] if trial["status"] == "failed"}

    @property
    def options(self) -> AuditOptions:
        return AuditOptions.parse(self.manifest["settings"]["audit"], str(self.folder))
