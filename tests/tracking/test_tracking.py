import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import mlflow
import polars as pl
import pytest
import sqlalchemy

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.storage import Location
from rayem.tracking.pyfunc import save_as_mlflow_model
from rayem.tracking.runs import Tracker
from tests.conftest import ROOT

V1 = ROOT / "tests" / "fixtures" / "v1"


def test_a_moved_database_takes_its_artifacts_along(tmp_path, capfd):
    pairs = pl.DataFrame({"label": [1, 0], "score": [0.9, 0.1]})
    rayem.audit(pairs, out=tmp_path / "old" / "first", tracking_uri=f"sqlite:///{tmp_path}/old/mlflow.db")
    shutil.move(tmp_path / "old", new := tmp_path / "new place")
    rayem.audit(pairs, out=new / "second", tracking_uri=f"sqlite:///{new}/mlflow.db")
    assert not (tmp_path / "old").exists()
    assert "those of 2 of its 2 runs were found" in capfd.readouterr().err
    runs = mlflow.MlflowClient(f"sqlite:///{new}/mlflow.db").search_runs(["1"])
    assert [(Path(Location.of(run.info.artifact_uri)) / "results.parquet").exists() for run in runs] == [True] * 4


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError("disk is full"), rayem.InputError)]
)
def test_a_command_that_stops_while_the_database_is_laid_out_can_be_run_again(tmp_path, fault, raised):
    database = tmp_path / "runs" / "mlflow.db"
    altered = []

    def stop_midway(connection, cursor, statement, *more):
        # So a killed process, which cleans nothing up, leaves no database either.
        assert not database.exists()
        if "ALTER TABLE" in statement:
            altered.append(statement)
        if len(altered) == 5:
            raise fault

    sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", stop_midway)
    try:
        with pytest.raises(raised):
            Tracker(f"sqlite:///{database}", "rayem").connect(Notices())
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "after_cursor_execute", stop_midway)
    assert len(altered) == 5
    assert not database.exists()
    rayem.audit(
        pl.DataFrame({"label": [1, 0], "score": [0.9, 0.1]}), out=tmp_path / "a", tracking_uri=f"sqlite:///{database}"
    )
    runs = mlflow.MlflowClient(f"sqlite:///{database}").search_runs(["1"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2


def test_a_half_made_database_is_refused_with_its_cause_and_kept(tmp_path):
    database = tmp_path / "mlflow.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE _alembic_tmp_experiments (name)")
        connection.execute("CREATE TABLE alembic_version (other)")
    with pytest.raises(rayem.InputError, match=r"no such column.*move it away"):
        Tracker(f"sqlite:///{database}", "rayem").connect(Notices())
    assert database.exists()


def test_a_servers_database_is_refused_before_any_run_is_added(tmp_path):
    client = mlflow.MlflowClient(uri := f"sqlite:///{tmp_path}/mlflow.db")
    experiment = client.create_experiment("rayem", "mlflow-artifacts:/1")
    with pytest.raises(rayem.InputError, match=r"database of an MLflow server.*that server's address"):
        rayem.train(generate_demo(600), "boosted", whole_table=True, out=tmp_path / "model", tracking_uri=uri)
    assert not client.search_runs([experiment])


def test_the_signature_lets_through_every_table_that_score_reads(tmp_path):
    model = StoredModel(Location.of(V1 / "models" / "boosted"))
    save_as_mlflow_model(model, tmp_path / "logged")
    logged = mlflow.pyfunc.load_model(tmp_path / "logged")
    assert {"left_title", "right_price"} <= set(logged.metadata.signature.inputs.input_names())
    assert logged.metadata.signature.outputs.input_names() == ["score", "match"]
    side = {"title": ["red kettle k-100", None], "price": [20, 30], "category": ["kitchen"] * 2, "market": [None] * 2}
    for names in (("left_{}", "right_{}"), ("{}_l", "{}_r")):
        pairs = pl.DataFrame({each.format(name): values for each in names for name, values in side.items()})
        expected = rayem.score(model, pairs)["score"].to_list()
        assert logged.predict(pairs.with_columns(note=1).to_pandas())["score"].to_list() == expected


def test_a_logged_model_holds_every_file_of_rayem(tmp_path):
    save_as_mlflow_model(StoredModel(Location.of(V1 / "models" / "boosted")), tmp_path / "logged")
    code = tmp_path / "logged" / "code"
    assert sorted(each.name for each in code.iterdir()) == ["rayem.zip", "rayem_model_loader.py"]
    with zipfile.ZipFile(code / "rayem.zip") as archive:
        for name in ("rayem/reporting/templates/report.css", "rayem/tracking/pyfunc.py"):
            assert archive.read(name) == (ROOT / name).read_bytes()
    assert "rayem" not in (tmp_path / "logged" / "requirements.txt").read_text()
