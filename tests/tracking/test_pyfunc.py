"""A logged model gives the scores of `rayem score`, however its input arrives. The records are generated."""

import json

import mlflow
import numpy as np
import polars as pl
import pytest
from mlflow.pyfunc.scoring_server import invocations

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.tracking.pyfunc import save_as_mlflow_model

RECORDS = generate_demo(700).select(
    "record_id", "entity_id", "category", code=(pl.col("entity_id").rank("dense") // 2).cast(str).str.zfill(5)
)
PAIRS = pl.DataFrame(
    {"left_code": ["00123"] * 3, "right_code": ["00123", "123", None]}
    | {"left_category": ["kitchen"] * 3, "right_category": ["kitchen"] * 3}
)


@pytest.fixture(scope="module")
def model(tmp_path_factory, tracking_uri):
    matcher = {"name": "boosted", "settings": {"trees": 20}}
    out = tmp_path_factory.mktemp("codes") / "model"
    return rayem.train(RECORDS, matcher, text="code,category", matches=40, out=out, tracking_uri=tracking_uri)


@pytest.fixture(scope="module")
def logged(model, tmp_path_factory):
    save_as_mlflow_model(model, folder := tmp_path_factory.mktemp("logged") / "model")
    return mlflow.pyfunc.load_model(folder)


@pytest.mark.parametrize("index", [[7, 3, 5], ["a", "a", "b"], [["a", "a", "b"], [1, 2, 1]]], ids=str)
def test_the_scores_have_the_index_of_the_pairs(model, logged, index):
    pairs = PAIRS.to_pandas().set_axis(index)
    scores = logged.predict(pairs)
    assert scores.index.equals(pairs.index)
    assert scores["score"].to_list() == rayem.score(model, PAIRS)["score"].to_list()


def test_a_column_that_one_side_lacks_is_refused_and_a_blank_one_is_not(model, logged):
    for score in (logged.predict, lambda pairs: rayem.score(model, pairs)):
        with pytest.raises(rayem.InputError, match="only one side has a column for 'category'"):
            score(PAIRS.drop("right_category").to_pandas())
        assert len(score(PAIRS.to_pandas().assign(right_category=np.nan))) == 3


@pytest.mark.parametrize(
    ("kind", "body"),
    [("text/csv", PAIRS.write_csv()), ("application/json", json.dumps({"dataframe_records": PAIRS.to_dicts()}))],
    ids=["csv", "json"],
)
def test_a_served_code_keeps_its_zeros(model, logged, kind, body):
    answer = invocations(body, kind, logged, logged.metadata.get_input_schema())
    served = [each["score"] for each in json.loads(answer.response)["predictions"]]
    assert served == pytest.approx(rayem.score(model, PAIRS)["score"].to_list(), abs=1e-12)
    assert served[0] > served[1]
