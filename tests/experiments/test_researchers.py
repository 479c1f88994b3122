"""A sweep over seeds, settings and training ratios on generated pairs in a published layout, and its MLflow runs."""

import re
import shutil
import statistics

import mlflow
import numpy as np
import polars as pl
import pytest

import rayem
from rayem.benchmarks import stored
from rayem.benchmarks.stored import Benchmark
from rayem.storage import Location
from rayem.tracking import names
from tests.experiments.test_sweeping import tracked

SHOPS = ["north", "../a & b"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Each set has 40 matches and 200 non-matches."""
    folder, rng = tmp_path_factory.mktemp("published"), np.random.default_rng(0)
    for side in "AB":
        titles = [f"item {row} " + " ".join(rng.choice([*"abcdef"], 3)) for row in range(120)]
        titles = [title if rng.random() < 0.8 else "some item" for title in titles]
        pl.DataFrame({"id": range(120), "title": titles, "shop": SHOPS * 60}).write_csv(folder / f"table{side}.csv")
    for number, name in enumerate(("train", "valid", "test")):
        rows = [(left, (left + step) % 40, int(step == 0)) for left in range(40) for step in range(6)]
        pairs = pl.DataFrame(rows, schema=["ltable_id", "rtable_id", "label"], orient="row")
        pairs.with_columns(pl.col("ltable_id", "rtable_id") + 40 * number).write_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture(scope="module")
def run(published, tracking_uri, tmp_path_factory):
    boosted = {"name": "boosted", "grid": {"trees": [2, 5]}}
    flags = {"train_ratios": "1,5", "group": "shop", "tracking_uri": tracking_uri}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "SHARD_PAIRS", 100)
        config = {"data": str(published), "matchers": [boosted], "seeds": [0, 1]}
        return rayem.sweep(config, out=tmp_path_factory.mktemp("seeds") / "run", **flags)


def test_published_training_pairs_meet_a_lower_ratio_by_a_sample_of_their_non_matches(run, published, tmp_path):
    assert set(run.results["train_ratio"]) == {1, 5}
    benchmark = Benchmark.open(Location.of(run.manifest["benchmark"]))
    assert len(benchmark.shards("train")) == 3
    one, three, every = (benchmark.pairs("train", ratio) for ratio in (1, 3, 5))
    assert [(each["label"].sum(), each.height) for each in (one, three, every)] == [(40, 80), (40, 160), (40, 240)]
    assert benchmark.counts("train", 3) == (40, 120)
    assert set(one.rows()) < set(three.rows()) < set(every.rows())
    with pytest.raises(rayem.InputError, match="has only ratios up to 1:5"):
        rayem.sweep(data=published, matchers="rules", train_ratios=6, out=tmp_path / "run", dry_run=True)


def test_the_summary_has_the_mean_and_the_deviation_over_seeds(run):
    summary = run.summary()
    assert sorted(summary["setting", "train_ratio", "seeds"].rows()) == [
        (f"trees={trees}", ratio, 2) for trees in (2, 5) for ratio in (1, 5)
    ]
    trials = [each["name"] for each in run.manifest["trials"] if each["params"]["settings"]["trees"] == 5]
    f1 = run.results.filter(pl.col("trial").is_in(trials), policy="tuned", train_ratio=1)["f1"]
    own = summary.filter(setting="trees=5", train_ratio=1)["f1_mean", "f1_sd"].row(0)
    assert own == pytest.approx((statistics.mean(f1), statistics.stdev(f1)))
    for text in (run.to_markdown(), run.to_latex()):
        assert f"{100 * own[0]:.1f} ± {100 * own[1]:.1f}" in text


def test_mlflow_has_the_groups_the_data_set_and_the_model(run, tracking_uri, monkeypatch):
    client, parent, children = tracked(tracking_uri, run.folder)
    north = run.digest.of_best("groups").filter(group="north")
    assert parent.data.metrics["group/shop/north/recall"] == north["recall"].item()
    ratio = run.digest.of_best("fairness").filter(group="north", lens="single", measure="FNRP")["error_ratio"]
    assert parent.data.metrics["group/shop/north/error_ratio_FNRP"] == ratio.item()
    assert sum(bool(re.fullmatch("group/shop/.*/recall", name)) for name in parent.data.metrics) == 2
    for each in (parent, *children):
        (data,) = client.get_run(each.info.run_id).inputs.dataset_inputs
        assert data.dataset.digest == run.manifest["data"]["checksum"]
    (best,) = (each for each in children if each.info.run_name == run.digest.best["trial"])
    (output,) = client.get_run(best.info.run_id).outputs.model_outputs
    model = client.get_logged_model(output.model_id)
    assert model.status == "READY"
    assert mlflow.pyfunc.load_model(model.artifact_location).metadata.signature.outputs.input_names() == [
        "score",
        "match",
    ]
    assert mlflow.pyfunc.load_model(f"{best.info.artifact_uri}/model").metadata.signature
    monkeypatch.setattr(names, "MOST_GROUPS", 1)
    tables = {name: table.filter(trial=best.info.run_name) for name, table in run.tables.items() if "trial" in table}
    assert len({name.rpartition("/")[0] for name, *_ in names.trial_metrics(tables) if name.startswith("group/")}) == 1


def test_a_moved_database_finds_its_logged_models(published, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new place"
    rayem.train(published, "rules", out=tmp_path / "model", tracking_uri=f"sqlite:///{old}/mlflow.db")
    shutil.move(old, new)
    pairs = pl.DataFrame({"label": [1, 0], "score": [0.9, 0.1]})
    rayem.audit(pairs, out=tmp_path / "audit", tracking_uri=f"sqlite:///{new}/mlflow.db")
    client = mlflow.MlflowClient(f"sqlite:///{new}/mlflow.db")
    (model,) = client.search_logged_models(["1"])
    for uri in (model.artifact_location, f"{client.get_run(model.source_run_id).info.artifact_uri}/model"):
        assert mlflow.pyfunc.load_model(uri).metadata.signature.outputs.input_names() == ["score", "match"]
    assert not old.exists()
