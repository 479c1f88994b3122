"""Log a sweep or an audit to MLflow: a parent run, and a child per trial."""

import json
import logging
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote, urlencode

import polars as pl
from filelock import FileLock

from rayem.errors import InputError, RunError, cause, without_credentials
from rayem.evaluation.headline import ranked
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.schema import ENSEMBLE
from rayem.storage import Location, fingerprint
from rayem.tracking.database import ARTIFACTS, SQLITE, create, experiment_of_finished_run, follow_move
from rayem.tracking.names import Point, flattened, history_metrics, trial_metrics
from rayem.tracking.pyfunc import save_as_mlflow_model

if TYPE_CHECKING:
    from mlflow.entities import Run

T = TypeVar("T")
_STATUSES = {"finished": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
_OPENS_ON_RUNS = {"mlflow.experimentKind": "custom_model_development"}
"""Without this tag, MLflow's page takes an experiment to be of generative AI, and opens on its traces."""
_CONTEXT = ("mlflow.data.context", "evaluation")
_NOT_THERE = "Give --tracking-uri a running server, or sqlite:///FILE in a writable folder."
_UNKNOWN_HOST = "The server answers only to names that it knows: add this host and port to its --allowed-hosts."
_BEHIND_A_SERVER = "mlflow-artifacts:"
"""The scheme of artifacts that can be reached only through the server that made their experiment."""
_CALL_SECONDS = 15
"""With MLflow's own limits, a server that hangs would hold a command for a quarter of an hour."""
_UPLOAD_SECONDS = 900
"""A server answers an upload only once it has passed the file on to its own store, and a model may be gigabytes."""


class ServersDatabaseError(Exception):
    """A run could be added to this database, but its artifacts could not be uploaded."""


@contextmanager
def _waiting(seconds: int) -> Iterator[None]:
    """Limit MLflow's requests, unless the user has. The caller's own later use of MLflow keeps MLflow's limits."""
    limits = {"MLFLOW_HTTP_REQUEST_TIMEOUT": str(seconds), "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}
    unset = {name: value for name, value in limits.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


@dataclass(frozen=True)
class TrialLog:
    name: str
    status: str
    params: dict[str, Any]
    history: list[dict[str, float]] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0
    """The time that it took to train, and that its workers took to score."""


class Tracker:
    """Making one is quick. `connect` imports MLflow, and must come before anything is logged."""

    def __init__(self, uri: str, experiment: str) -> None:
        self._database = Path(uri.removeprefix(SQLITE)).resolve() if uri.startswith(SQLITE) else None
        self.uri = f"{SQLITE}{self._database}" if self._database else uri
        self._name = experiment

    def connect(self, notices: Notices) -> Self:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        # The import sets the levels of MLflow's loggers, so it comes first.
        import mlflow  # noqa: F401

        for name in ("mlflow", "alembic", "urllib3"):
            logging.getLogger(name).setLevel(logging.ERROR)
        try:
            if self._database:
                self._open_database(self._database, notices)
            else:
                with _waiting(_CALL_SECONDS):
                    self._open_experiment()
        except Exception as error:
            # SQLAlchemy ends its message with a link, and keeps the database's own error apart.
            said = cause(getattr(error, "orig", error))[:300]
            raise InputError(f"MLflow at {self.address} cannot be used ({said}). {self._remedy(error)}") from None
        return self

    def _remedy(self, error: Exception) -> str:
        if "Invalid Host header" in str(error):
            return _UNKNOWN_HOST
        if isinstance(error, ServersDatabaseError):
            return "Give --tracking-uri that server's address, or another database."
        if self._database and self._database.is_file():
            return f"If the file is damaged, move it away, and a new one is made. Or else: {_NOT_THERE}"
        return _NOT_THERE

    def _open_database(self, database: Path, notices: Notices) -> None:
        database.parent.mkdir(parents=True, exist_ok=True)
        # Two processes that create one database or experiment at once both crash.
        with FileLock(database.with_name(f".{database.name}.lock")):
            if not database.exists():
                create(database)
            artifacts = self._open_experiment((database.parent / ARTIFACTS).as_uri())
            if artifacts.startswith(_BEHIND_A_SERVER):
                raise ServersDatabaseError("it is the database of an MLflow server, which keeps the artifacts")
            if moved := follow_move(database, self._experiment, artifacts):
                notices.add(moved)

    def _open_experiment(self, artifacts: str | None = None) -> str:
        """Return where the experiment keeps its artifacts. A new one keeps them in `artifacts`."""
        from mlflow import MlflowClient

        self.client = MlflowClient(self.uri)
        experiment = self.client.get_experiment_by_name(self._name)
        if experiment is None:
            experiment = self.client.get_experiment(
                self.client.create_experiment(self._name, artifacts, _OPENS_ON_RUNS)
            )
        if experiment.lifecycle_stage != "active":
            raise ValueError(f"the experiment {self._name!r} is deleted; restore it, or set `experiment`")
        self._experiment: str = experiment.experiment_id
        return str(experiment.artifact_location)

    def try_out(self) -> None:
        """Log a run with an artifact, and delete it again."""
        run = self._call(self.client.create_run, self._experiment, None, {"rayem.role": "check"}, "check")
        try:
            with self._artifacts(run, {}) as folder:
                (folder / "check.txt").write_text("`rayem check` wrote this.\n")
        finally:
            self._end(run, "FINISHED")
            self._call(self.client.delete_run, run.info.run_id)

    @property
    def address(self) -> str:
        return without_credentials(self.uri)

    def how_to_open(self, out: Location) -> str:
        """Say how to see the runs that were logged for this output folder, and how to find their main figures."""
        view = {"workflowType": "machine_learning", "searchFilter": f"tags.`rayem.place` = '{fingerprint(str(out))}'"}
        page = f"#/experiments/{self._experiment}/runs?{urlencode(view, quote_via=quote)}"
        if self.uri.startswith("http"):
            how = f"open {self.address.replace('***@', '').rstrip('/')}/{page}"
        else:
            how = f"mlflow ui --backend-store-uri {shlex.quote(self.address)}\nThen open http://127.0.0.1:5000/{page}"
        return f"Compare runs in MLflow: {how}\nTo find the main figures there, search its Columns for headline/."

    def _call(self, method: Callable[..., T], *arguments: Any, seconds: int = _CALL_SECONDS) -> T:
        """Call MLflow's client. Only what goes wrong in there is MLflow's failure; a fault of rayem's stays its own."""
        try:
            with _waiting(seconds):
                return method(*arguments)
        except Exception as error:
            raise RunError(
                f"MLflow at {self.address} failed ({cause(error)[:300]}). Finished work is kept in the output folder: "
                "run the same command again to log it."
            ) from None

    def _tagged(self, name: str, value: str, more: str = "") -> list["Run"]:
        return list(self._call(self.client.search_runs, [self._experiment], f"tags.`rayem.{name}` = '{value}' {more}"))

    def _run(self, key: str, name: str, tags: dict[str, str], start: int | None = None) -> "Run":
        """The run with this key, so that a command run again adds no second one."""
        if runs := self._tagged("key", key):
            return runs[0]
        return self._call(self.client.create_run, self._experiment, start, {"rayem.key": key, **tags}, name)

    def _end(self, run: "Run", status: str, seconds: float | None = None) -> None:
        end = None if seconds is None else run.info.start_time + round(1000 * seconds)
        self._call(self.client.set_terminated, run.info.run_id, status, end)

    def _end_running(self, place: str, status: str) -> None:
        for run in self._tagged("place", place, "AND attributes.status = 'RUNNING'"):
            self._end(run, status)

    def has_finished(self, key: str, out: Location) -> bool:
        """Whether the parent run with this key was logged to its end."""
        key = fingerprint(key, fingerprint(str(out)))
        if self._database:
            self._experiment = experiment_of_finished_run(self._database, self._name, key) or ""
            return bool(self._experiment)
        return bool(self.connect(Notices())._tagged("key", key, "AND attributes.status = 'FINISHED'"))

    @contextmanager
    def parent(self, key: str, out: Location, params: dict[str, Any]) -> Iterator["Run"]:
        """The caller holds the lock on `out`, so any run for it that is still RUNNING is a killed command's."""
        place = fingerprint(str(out))
        self._end_running(place, "KILLED")
        run = self._run(fingerprint(key, place), out.name, {"rayem.role": "parent", "rayem.place": place})
        if run.info.status != "FINISHED":
            self._call(self.client.update_run, run.info.run_id, "RUNNING")
            self._log(run, params, [], {"out": str(out)})
            self._log_dataset(run, params["data"])
        self._data = params["data"]
        try:
            yield run
        except BaseException as error:
            with suppress(RunError):
                self._end_running(place, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise

    def log_trials(
        self,
        parent: "Run",
        trials: list[TrialLog],
        tables: Mapping[str, pl.DataFrame],
        models: Mapping[str, StoredModel],
        report: Location | None = None,
    ) -> None:
        """The parent gets the whole tables, the report, and the figures of the best trial on validation."""
        if parent.info.status == "FINISHED":
            return
        for trial in trials:
            self._log_trial(parent, trial, _of_trial(tables, trial.name), models.get(trial.name))
        top = ranked(tables["results"]).filter(pl.col("matcher") != ENSEMBLE)
        if top.height == 1 or top["valid_f1"].is_not_null().any():
            self._log(parent, {}, trial_metrics(_of_trial(tables, top["trial"][0])), {"best_trial": top["trial"][0]})
        with self._artifacts(parent, tables) as folder:
            if report:
                (folder / report.name).write_bytes(report.read())
        failed = any(trial.status == "failed" for trial in trials)
        self._end(parent, "FAILED" if failed else "FINISHED")

    def _log_trial(
        self, parent: "Run", trial: TrialLog, tables: Mapping[str, pl.DataFrame], model: StoredModel | None
    ) -> None:
        above = {"mlflow.parentRunId": parent.info.run_id, "rayem.place": parent.data.tags["rayem.place"]}
        key = fingerprint(parent.info.run_id, trial.name)
        run = self._run(key, trial.name, {"rayem.role": "trial", **above}, parent.info.start_time)
        evaluated = {name: tables[name] for name in ("results", "fairness") if tables["results"].height}
        with self._artifacts(run, evaluated) as folder:
            if model:
                save_as_mlflow_model(model, folder / "model")
                self._log_model(run, folder / "model", trial)
        self._log_dataset(run, self._data)
        selected = model is not None or tables["results"]["selected"].any()
        tags = {"selected": str(selected).lower(), "status": trial.status, "error": trial.error or ""}
        self._log(
            run, trial.params, [*history_metrics(trial.history), *(trial_metrics(tables) if evaluated else ())], tags
        )
        self._end(run, _STATUSES[trial.status], trial.seconds)

    def _log_dataset(self, run: "Run", data: Mapping[str, Any]) -> None:
        """Fill MLflow's column of data sets. It keeps one of equal inputs, and gets no record."""
        from mlflow.entities import Dataset, DatasetInput, InputTag

        place = without_credentials(str(data["name"]))
        name = "/".join(place.rstrip("/").split("/")[-2:])[:200]
        dataset = Dataset(name, str(data["checksum"])[:32], "local", json.dumps({"uri": place}))
        self._call(self.client.log_inputs, run.info.run_id, [DatasetInput(dataset, [InputTag(*_CONTEXT)])])

    def _log_model(self, run: "Run", folder: Path, trial: TrialLog) -> None:
        """Fill MLflow's column of models. A command that is run again finishes the model that it began."""
        from mlflow.entities import LoggedModelOutput

        run_id = run.info.run_id
        begun = self._call(self.client.search_logged_models, [self._experiment], f"source_run_id = '{run_id}'")
        name = re.sub(r"[^\w-]", "_", trial.name)
        model = begun[0] if begun else self._call(self.client.create_logged_model, self._experiment, name, run_id)
        if model.status != "READY":
            self._call(self.client.log_model_artifacts, model.model_id, str(folder), seconds=_UPLOAD_SECONDS)
            self._call(self.client.finalize_logged_model, model.model_id, "READY")
        outputs = self._call(self.client.get_run, run_id).outputs
        if not (outputs and outputs.model_outputs):
            self._call(self.client.log_outputs, run_id, [LoggedModelOutput(model.model_id, 0)])

    def _log(self, run: "Run", params: dict[str, Any], points: Iterable[Point], tags: dict[str, str]) -> None:
        """Safe to repeat: a parameter is set once, and MLflow keeps one of equal points with equal times."""
        from mlflow.entities import Metric, Param, RunTag

        self._call(
            self.client.log_batch,
            run.info.run_id,
            [
                Metric(name, float(value), run.info.start_time, step)
                for name, value, step in points
                if value is not None
            ],
            [Param(name, value) for name, value in flattened(params).items() if name not in run.data.params],
            [RunTag(f"rayem.{name}", value[:5000]) for name, value in tags.items()],
        )

    @contextmanager
    def _artifacts(self, run: "Run", tables: Mapping[str, pl.DataFrame]) -> Iterator[Path]:
        """Uploads the tables, and whatever else is put into the folder."""
        with tempfile.TemporaryDirectory() as folder:
            for name, table in tables.items():
                table.write_parquet(Path(folder) / f"{name}.parquet")
            yield Path(folder)
            self._call(self.client.log_artifacts, run.info.run_id, folder, seconds=_UPLOAD_SECONDS)


def _of_trial(tables: Mapping[str, pl.DataFrame], name: str) -> dict[str, pl.DataFrame]:
    return {each: table.filter(trial=name) for each, table in tables.items() if "trial" in table.columns}
