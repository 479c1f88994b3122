"""What rayem does to a local MLflow database beyond the calls of MLflow's client."""

import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rayem.storage import Location

SQLITE = "sqlite:///"
ARTIFACTS = "mlartifacts"
"""The folder beside the database. MLflow's own default is under whichever folder the process runs in."""
_FINISHED = """
    SELECT experiment_id FROM runs JOIN tags USING (run_uuid) JOIN experiments USING (experiment_id)
    WHERE experiments.name = ? AND tags.key = 'rayem.key' AND tags.value = ?
        AND runs.status = 'FINISHED' AND runs.lifecycle_stage = 'active'
"""


def create(database: Path) -> None:
    """Lay out a new database elsewhere and put it in place whole, since MLflow cannot open one that it half made."""
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, database.name)
        MlflowClient(f"{SQLITE}{made}")
        Location.of(database).write(made.read_bytes())


def experiment_of_finished_run(database: Path, experiment: str, key: str) -> str | None:
    """The experiment's id, if the run with this key was logged to its end. An unreadable database holds no run.

    This spares a finished sweep the import of MLflow, which takes seconds.
    """
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        for (number,) in connection.execute(_FINISHED, (experiment, key)):
            return str(number)
    return None


def follow_move(database: Path, experiment_id: str, location: str) -> str | None:
    """Point a moved database at the artifacts beside it, and return a notice if it was moved.

    MLflow stores the absolute `location` of an experiment's artifacts, would make that folder again, and has no call
    to change it.
    """
    old, new = Path(url2pathname(urlsplit(location).path)), database.parent / ARTIFACTS
    if not location.startswith("file:") or old.name != ARTIFACTS or old == new:
        return None
    if old.exists():
        return f"MLflow's database {database} keeps its artifacts in {old}, which is not beside it."
    with closing(sqlite3.connect(database)) as connection, connection:
        runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", (experiment_id,)).fetchall()
        moved = [((new / run / "artifacts").as_uri(), run) for (run,) in runs if (new / run).exists()]
        connection.executemany("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", moved)
        connection.execute(
            "UPDATE logged_models SET artifact_location = replace(artifact_location, ?, ?) WHERE experiment_id = ?",
            (location, new.as_uri(), experiment_id),
        )
        connection.execute(
            "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (new.as_uri(), experiment_id)
        )
    return (
        f"MLflow's database kept its artifacts in {old}, which is gone. It now keeps them in {new}, where those of "
        f"{len(moved):,} of its {len(runs):,} runs were found."
    )
