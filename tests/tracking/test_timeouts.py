"""How long MLflow's client waits for each kind of request."""

import os

import polars as pl
import pytest
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT as TIMEOUT

import rayem


@pytest.mark.parametrize(("own", "expected"), [(None, (15, 900)), ("40", (40, 40))])
def test_an_upload_may_take_longer_than_a_call(tmp_path, tracking_uri, monkeypatch, own, expected):
    seen = {}

    def note(name):
        method = getattr(MlflowClient, name)

        def noted(*arguments):
            seen.setdefault(name, set()).add(TIMEOUT.get())
            return method(*arguments)

        monkeypatch.setattr(MlflowClient, name, noted)

    note("log_batch")
    note("log_artifacts")
    monkeypatch.delenv(TIMEOUT.name, raising=False)
    if own:
        monkeypatch.setenv(TIMEOUT.name, own)
    rayem.audit(pl.DataFrame({"label": [1, 0], "score": [0.9, 0.1]}), out=tmp_path, tracking_uri=tracking_uri)
    assert seen == {"log_batch": {expected[0]}, "log_artifacts": {expected[1]}}
    assert os.environ.get(TIMEOUT.name) == own
