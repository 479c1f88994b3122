"""A logged model, served by MLflow from an environment that it builds from the model's own requirements."""

import os
import sys
from pathlib import Path

import polars as pl
import pytest
import requests

import rayem
from rayem.matchers.stored import StoredModel
from rayem.storage import Location
from rayem.tracking.pyfunc import save_as_mlflow_model
from tests.cluster.servers import Machine, answers, free_port
from tests.conftest import ROOT


def test_mlflow_serves_a_model_from_a_new_environment(tmp_path):
    model = StoredModel(Location.of(ROOT / "tests" / "fixtures" / "v1" / "models" / "boosted"))
    save_as_mlflow_model(model, tmp_path / "logged")
    assert "torch" not in (tmp_path / "logged" / "requirements.txt").read_text()
    side = {"price": [20, None], "category": ["kitchen"] * 2, "market": ["marketplace"] * 2}
    pairs = pl.DataFrame({f"{each}_{name}": values for each in ("left", "right") for name, values in side.items()})
    pairs = pairs.with_columns(left_title=pl.lit("red kettle k-100"), right_title=pl.Series(["kettle k-100", "lamp"]))
    with Machine(tmp_path) as machine:
        del machine.environment["PYTHONPATH"]
        # MLflow asks uv for this very version of Python, which uv must find here and not download.
        machine.environment["PATH"] += os.pathsep + str(Path(sys.base_prefix) / "bin")
        machine.environment["UV_PYTHON_DOWNLOADS"] = "never"
        options = ["--model-uri", tmp_path / "logged", "--env-manager", "uv", "--port", port := free_port()]
        server = machine.start("mlflow", "models", "serve", *options, MLFLOW_ENV_ROOT=str(tmp_path / "environments"))
        server.until(lambda: answers(f"http://127.0.0.1:{port}/ping"), "the model")
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": pairs.to_dicts()})
    installed = {each.name for each in (tmp_path / "environments").rglob("site-packages/*")}
    assert "numba" in installed
    assert not any("rayem" in name for name in installed)
    served = [each["score"] for each in answer.json()["predictions"]]
    assert served == pytest.approx(rayem.score(model, pairs)["score"].to_list(), abs=1e-12)
