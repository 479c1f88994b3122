"""Log a sweep or an audit to MLflow: a parent run, and a child per trial."""

import logging
import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl
from filelock import FileLock

from rayem.errors import InputError, cause
from rayem.evaluation.limits import headline
from rayem.schema import ENSEMBLE
from rayem.storage import Location
from rayem.tracking.pyfunc import save_as_mlflow_model

SQLITE = "sqlite:///"
_STATUSES = {"finished": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
Point = tuple[str, float, int]


@dataclass(frozen=True)
class TrialLog:
    name: str
    status: str
    params: dict[str, Any]
    history: list[dict[str, float]] = field(default_factory=list)
    error: str | None = None


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping) and all(str(name).isidentifier() for name in value)
        found |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": str(value)[:5000]}
    return found


def trial_metrics(tables: Mapping[str, pl.DataFrame]) -> Iterator[Point]:
    """Names hold no matcher, trial or group, so that any two runs line up in the compare view."""

    def test(row: dict) -> str:
        return f"{row['scenario']}/ratio_{row['test_ratio']:g}"

    results = tables["results"]
    for row in results.iter_rows(named=True):
        for name in ("f1", "precision", "recall", "threshold"):
            yield f"{name}/{test(row)}/{row['policy']}", row[name], 0
        if row["policy"] == "fixed":
            yield f"average_precision/{test(row)}", row["average_precision"], 0
    for row in headline(results.with_columns(selected=True)).iter_rows(named=True):
        for name in ("f1", "valid_f1", "worst_disparity"):
            yield f"headline/{name}", row[name], 0
    worst = tables["fairness"].group_by("scenario", "test_ratio", "policy", "measure").agg(pl.col("disparity").max())
    for row in worst.iter_rows(named=True):
        yield f"worst_disparity/{row['measure']}/{test(row)}/{row['policy']}", row["disparity"], 0
    steps = tables["curves"].filter("on_grid").with_columns(step=pl.int_range(pl.len()).over("scenario", "test_ratio"))
    for row in steps.iter_rows(named=True):
        yield f"f1_by_threshold/{test(row)}", row["f1"], row["step"]


class Tracker:
    def __init__(self, uri: str, experiment: str) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        from mlflow import MlflowClient

        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self._database = Path(uri.removeprefix(SQLITE)).resolve() if uri.startswith(SQLITE) else None
        self.uri = f"{SQLITE}{self._database}" if self._database else uri
        try:
            if self._database:
                self._database.parent.mkdir(parents=True, exist_ok=True)
            # Two processes that create one database at once both crash.
            with (
                FileLock(self._database.with_name(f".{self._database.name}.lock")) if self._database else nullcontext()
            ):
                self.client = MlflowClient(self.uri)
                self._experiment = self._open_experiment(experiment)
        except Exception as error:
            raise InputError(
                f"MLflow at {self.address} cannot be used ({cause(error)[:300]}). Give --tracking-uri a running "
                "server, or sqlite:///FILE in a writable folder."
            ) from None

    def _open_experiment(self, name: str) -> str:
        if (found := self.client.get_experiment_by_name(name)) is not None:
            if found.lifecycle_stage != "active":
                raise ValueError(f"the experiment {name!r} is deleted; restore it, or set `experiment`")
            return str(found.experiment_id)
        # Beside the database, because MLflow's default is under whichever folder the process runs in.
        artifacts = (self._database.parent / "mlartifacts").as_uri() if self._database else None
        return str(self.client.create_experiment(name, artifacts))

    @property
    def address(self) -> str:
        """The URI without its password."""
        parts = urlsplit(self.uri)
        return self.uri.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)

    @property
    def how_to_open(self) -> str:
        if self.uri.startswith("http"):
            return f"{self.address.rstrip('/')}/#/experiments/{self._experiment}/runs"
        return f"mlflow ui --backend-store-uri {shlex.quote(self.address)}"

    def _run(self, key: str, name: str, tags: dict[str, str]) -> Any:
        """The run with this key, so that a command run again adds no second one."""
        found = self.client.search_runs([self._experiment], f"tags.`rayem.key` = '{key}'", max_results=1)
        return (
            found[0]
            if found
            else self.client.create_run(self._experiment, tags={"rayem.key": key, **tags}, run_name=name)
        )

    @contextmanager
    def parent(self, key: str, name: str, params: dict[str, Any]) -> Iterator[str]:
        """Yields the run's id. The run never stays RUNNING past an exception or Ctrl-C."""
        run = self._run(key, name, {"rayem.role": "parent"})
        if not run.data.params:
            self._log(run.info.run_id, params, [])
        try:
            yield str(run.info.run_id)
        except BaseException as error:
            self.client.set_terminated(run.info.run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise

    def log_trials(
        self, parent: str, trials: list[TrialLog], tables: Mapping[str, pl.DataFrame], models: Mapping[str, Location]
    ) -> None:
        """The parent gets the whole tables, and the figures of the best trial on validation."""

        def of_trial(name: str) -> dict[str, pl.DataFrame]:
            return {each: table.filter(trial=name) for each, table in tables.items() if "trial" in table.columns}

        run = self.client.get_run(parent)
        for trial in trials:
            child = self._run(
                f"{parent}-{trial.name.encode().hex()}",
                trial.name,
                {"mlflow.parentRunId": parent, "rayem.role": "trial"},
            )
            if child.info.status == "FINISHED" and run.info.status == "FINISHED":
                continue
            own = of_trial(trial.name)
            points = [
                (name, value, int(figures.get("step", step)))
                for step, figures in enumerate(trial.history)
                for name, value in figures.items()
                if name != "step"
            ]
            if own["results"].height:
                points += trial_metrics(own)
                self._attach(child.info.run_id, {name: own[name] for name in ("results", "fairness")})
            if trial.name in models:
                with tempfile.TemporaryDirectory() as scratch:
                    save_as_mlflow_model(models[trial.name], Path(scratch) / "model")
                    self.client.log_artifacts(child.info.run_id, scratch)
            tags = {
                "selected": str(trial.name in models or own["results"]["selected"].any()).lower(),
                "status": trial.status,
                "error": trial.error or "",
            }
            self._log(
                child.info.run_id,
                {} if child.data.params else trial.params,
                [] if child.info.status == "FINISHED" else points,
                tags,
            )
            self.client.set_terminated(child.info.run_id, _STATUSES[trial.status])
        if run.info.status == "FINISHED":
            return
        top = headline(tables["results"]).filter(pl.col("matcher") != ENSEMBLE)
        if top.height == 1 or top["valid_f1"].is_not_null().any():
            best = top.sort("valid_f1", descending=True, maintain_order=True)["trial"][0]
            self._log(parent, {}, list(trial_metrics(of_trial(best))), {"best_trial": best})
        self._attach(parent, tables)
        self.client.set_terminated(
            parent, "FAILED" if any(trial.status == "failed" for trial in trials) else "FINISHED"
        )

    def _log(self, run: str, params: dict[str, Any], points: list[Point], tags: dict[str, str] | None = None) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self.client.log_batch(
            run,
            [Metric(name, float(value), now, step) for name, value, step in points if value is not None],
            [Param(name, value) for name, value in flattened(params).items()],
            [RunTag(f"rayem.{name}", value[:5000]) for name, value in (tags or {}).items()],
        )

    def _attach(self, run: str, tables: Mapping[str, pl.DataFrame]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, table in tables.items():
                table.write_parquet(Path(folder) / f"{name}.parquet")
            self.client.log_artifacts(run, folder)
