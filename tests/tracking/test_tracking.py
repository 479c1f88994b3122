import shutil
from pathlib import Path

import mlflow
import polars as pl

import rayem
from rayem.matchers.stored import StoredModel
from rayem.storage import Location
from rayem.tracking.pyfunc import save_as_mlflow_model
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
