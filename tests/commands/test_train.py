"""A stored model is the one that was asked for, and gives one score whichever way it is applied."""

import mlflow
import numpy as np
import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.errors import StorageError
from rayem.storage import Location

RECORDS, SMALL = generate_demo(400), {"matches": 10, "test_ratios": 3}


def with_records(pairs, records):
    for side in ("left", "right"):
        named = records.drop("entity_id").rename({"record_id": "id"}).select(pl.all().name.prefix(f"{side}_"))
        pairs = pairs.join(named, on=f"{side}_id", maintain_order="left")
    return pairs


def test_another_benchmark_of_the_same_records_is_refused_the_folder(tmp_path, tracking_uri):
    first, second = (rayem.build(RECORDS, tmp_path / str(seed), seed=seed, **SMALL) for seed in (0, 1))
    rayem.train(first, "rules", out=tmp_path / "model", tracking_uri=tracking_uri)
    with pytest.raises(rayem.InputError, match="will not overwrite"):
        rayem.train(second, "rules", out=tmp_path / "model", tracking_uri=tracking_uri)


def test_a_matcher_given_as_a_class_never_sees_the_order_of_the_records(tmp_path, tracking_uri):
    class Adjacent(rayem.Matcher):
        def score(self, pairs):
            return 1 / (1 + np.abs(pairs.left_rows - pairs.right_rows))

    benchmark = rayem.build(RECORDS, tmp_path / "benchmark", **SMALL)
    model = rayem.train(benchmark, Adjacent, out=tmp_path / "model", tracking_uri=tracking_uri)
    pairs = benchmark.pairs("open")
    by_entity, by_title = (rayem.score(model, pairs, records=RECORDS.sort(by)) for by in ("entity_id", "title"))
    assert by_entity.equals(by_title)
    assert by_entity.filter(label=1)["score"].median() < 0.2


def test_a_transductive_matcher_scores_alike_in_a_sweep_in_score_and_in_mlflow(tmp_path, tracking_uri):
    matchers = [{"name": "neighbourhood", "settings": {"trees": 20, "thinned_to": 2}}]
    few = {"train_entities": 20, "open_entities": 8, "scenarios": "open"}
    run = rayem.sweep(data=RECORDS, matchers=matchers, out=tmp_path / "run", tracking_uri=tracking_uri, **SMALL, **few)
    trial = run.results["trial"][0]
    swept = pl.read_parquet(f"{run.folder}/scores/{trial}/open-*/*.parquet")
    pairs, model = swept.drop("score"), run.folder / "models" / trial
    (child,) = mlflow.MlflowClient(tracking_uri).search_runs(["1"], f"run_name = '{trial}'")
    logged = mlflow.pyfunc.load_model(f"{child.info.artifact_uri}/model")
    for scores in (
        rayem.score(model, pairs, records=RECORDS),
        rayem.score(model, with_records(pairs, RECORDS)),
        logged.predict(with_records(pairs, RECORDS).to_pandas()),
    ):
        assert np.array_equal(scores["score"], swept["score"])


def test_a_storage_error_in_scoring_is_not_blamed_on_the_matcher(tmp_path, monkeypatch):
    def full(location, *arguments):
        raise StorageError(f"{location}: No space left on device")

    monkeypatch.setattr(Location, "write_table", full)
    fixtures = Location.of(__file__).parent.parent / "fixtures" / "v1"
    pairs, records = fixtures / "benchmark" / "pairs" / "open", fixtures / "benchmark" / "records.parquet"
    with pytest.raises(rayem.RunError, match=r"reading or writing failed .*No space left"):
        rayem.score(fixtures / "models" / "boosted", pairs, records=records, out=tmp_path / "scores.parquet")
