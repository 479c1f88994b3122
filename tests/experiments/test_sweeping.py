import shutil

import mlflow
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import confusion_matrix

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.experiments.sources import open_source
from rayem.invocation.config import Config
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.storage import Location

OWN = "tests.experiments.own_matchers"


@pytest.fixture(scope="module")
def arguments(small_benchmark, tracking_uri, tmp_path_factory, cluster):
    matchers = ["boosted", f"{OWN}:Overlap", "ensemble"]
    out = tmp_path_factory.mktemp("sweep") / "run"
    return {
        "data": small_benchmark,
        "matchers": matchers,
        "group": "market",
        "out": out,
        "tracking_uri": tracking_uri,
        "blank_attributes": True,
    }


@pytest.fixture(scope="module")
def run(arguments):
    return rayem.sweep({"audit": {"ensemble_min_matches": 3}}, **arguments)


def tracked(tracking_uri, out):
    """The runs of the command that wrote to `out`. Other tests' runs share the database, and some their names."""
    client = mlflow.MlflowClient(tracking_uri)
    experiment = [client.get_experiment_by_name("rayem").experiment_id]
    (parent,) = client.search_runs(experiment, f"tags.`rayem.out` = '{out}'")
    return client, parent, client.search_runs(experiment, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")


def test_every_trial_is_evaluated_everywhere(run, small_benchmark):
    results = run.results.filter(pl.col("matcher") != "ensemble", pl.col("policy") != "fair")
    assert results.height == 2 * 2 * 4 * 2 * 2
    for row in results.iter_rows(named=True):
        assert (row["tp"] + row["fn"], row["fp"] + row["tn"]) == small_benchmark.counts(
            row["scenario"], int(row["test_ratio"])
        )
    top = results.filter(scenario="open", test_ratio=20, policy="tuned")
    assert (
        top.filter("selected")["valid_f1"].to_list()
        == top.group_by("matcher", maintain_order=True).max()["valid_f1"].to_list()
    )
    assert run.results.filter(matcher="ensemble").height == 8
    assert run.fairness["measure"].n_unique() == 11
    assert not run.failures


def test_each_pair_is_scored_once_and_joined_by_id(run, small_benchmark):
    row = run.results.filter(matcher="boosted", scenario="vanilla", test_ratio=3, policy="tuned").row(0, named=True)
    (folder,) = [each for each in (run.folder / "scores" / row["trial"]).children() if each.name.startswith("vanilla")]
    scores = pl.read_parquet(f"{folder}/*.parquet")
    pairs = small_benchmark.pairs("vanilla").join(scores, on=["left_id", "right_id"], validate="1:1")
    assert scores.height == pairs.height == small_benchmark.pairs("vanilla").height
    pairs = pairs.filter(pl.col("min_ratio") <= 3)
    assert confusion_matrix(pairs["label"], pairs["score"] > row["threshold"]).ravel().tolist() == [
        row[cell] for cell in ("tn", "fp", "fn", "tp")
    ]


def test_a_stored_model_gives_the_sweeps_scores_and_threshold(run, small_benchmark, tmp_path):
    row = run.results.filter("selected", matcher="boosted", scenario="open", test_ratio=20, policy="tuned").row(
        0, named=True
    )
    model = StoredModel(run.folder / "models" / row["trial"])
    folder = small_benchmark.folder
    scores = rayem.score(
        model, str(folder / "pairs" / "open"), records=str(folder / "records.parquet"), out=tmp_path / "s.parquet"
    )
    assert model.threshold == row["threshold"]
    assert [scores.filter("match", label=label).height for label in (1, 0)] == [row["tp"], row["fp"]]


def test_blanking_the_title_costs_most(run):
    lost = run.table("ablation").filter(matcher="boosted", group="overall").sort("f1_lost")
    assert lost["blanked"][-1] == "title"
    assert run.table("ablation").filter(matcher=f"{OWN}:Overlap", blanked="price")["f1_lost"].to_list() == [0] * 4


def test_mlflow_has_a_parent_and_a_child_per_trial(run, tracking_uri):
    client, parent, children = tracked(tracking_uri, run.folder)
    assert [each.info.status for each in (parent, *children)] == ["FINISHED"] * 5
    assert (
        len(
            {
                frozenset(name for name in child.data.metrics if name.startswith("f1") and "fair" not in name)
                for child in children
            }
        )
        == 1
    )
    child = next(
        each
        for each in children
        if each.data.params["matcher"] == "boosted" and each.data.tags["rayem.selected"] == "true"
    )
    own = run.results.filter(trial=child.info.run_name, scenario="open", test_ratio=20, policy="tuned")
    assert child.data.metrics["f1/open/ratio_20/tuned"] == own["f1"].item() == parent.data.metrics["headline/f1"]
    assert len(client.get_metric_history(child.info.run_id, "f1_by_threshold/open/ratio_20")) == 100
    assert len(client.get_metric_history(child.info.run_id, "train_loss")) > 3
    trained = run.table("costs").filter(trial=child.info.run_name)["train_seconds"].item()
    (log,) = (each for each in run.manifest["trials"] if each["name"] == child.info.run_name)
    assert (child.info.end_time - child.info.start_time) / 1000 == pytest.approx(log["seconds"], abs=0.001)
    assert log["seconds"] > trained
    assert "worst_disparity/EO/open/ratio_3/fixed" in child.data.metrics
    assert child.data.params["data.checksum"] == run.manifest["data"]["checksum"]
    assert {each.path for each in client.list_artifacts(child.info.run_id)} == {
        "results.parquet",
        "fairness.parquet",
        "model",
    }


def test_running_again_repeats_nothing(run, arguments, tracking_uri):
    def written():
        return {
            file: file.stat().st_mtime_ns
            for kind in ("models", "scores")
            for file in (arguments["out"] / kind).rglob("*.*")
        }

    before = written()
    assert_frame_equal(rayem.sweep({"audit": {"ensemble_min_matches": 3}}, **arguments).results, run.results)
    assert written() == before
    assert len(tracked(tracking_uri, run.folder)[2]) == 4


def test_test_labels_decide_nothing(small_benchmark, tracking_uri, tmp_path):
    runs = []
    for name in ("true", "shuffled"):
        (tmp_path / name).mkdir()
        records = small_benchmark.records().join(small_benchmark.roles(), on="record_id", maintain_order="left")
        if name == "shuffled":
            mixed = pl.col("entity_id").shuffle(0).over("role")
            records = records.with_columns(entity_id=pl.when(role="open").then(mixed).otherwise("entity_id"))
        records.drop("role").write_parquet(tmp_path / name / "records.parquet")
        for file, set_name in (("train", "train"), ("valid", "valid"), ("test", "open")):
            pairs = small_benchmark.pairs(set_name, 3).drop("min_ratio")
            if (name, file) == ("shuffled", "test"):
                pairs = pairs.with_columns(pl.col("label").shuffle(0))
            pairs.write_parquet(tmp_path / name / f"{file}.parquet")
        config = {"matchers": [{"name": "boosted", "grid": {"trees": [3, 60]}}]}
        runs.append(
            rayem.sweep(
                config, data=tmp_path / name, group="market", out=tmp_path / f"{name}-run", tracking_uri=tracking_uri
            )
        )
    chosen = ["trial", "policy", "selected", "threshold", "valid_f1"]
    assert_frame_equal(runs[0].results[chosen], runs[1].results[chosen])
    assert (runs[0].results["f1"] != runs[1].results["f1"]).any()
    for trial in runs[0].results["trial"].unique():
        assert len({(each.folder / "models" / trial / "files" / "trees.txt").read() for each in runs}) == 1


@pytest.mark.slow
def test_failed_trials_are_marked_and_the_others_finish(small_benchmark, tracking_uri, tmp_path, cluster, command):
    (tmp_path / "once.yaml").write_text("resources: {retries: 1}")
    matchers = ",".join(f"{OWN}:{name}" for name in ("Raises", "TooFew", "Dies", "Overlap"))
    flags = ["--matchers", matchers, "--train-ratios", 3, "--out", tmp_path / "failing", "--tracking-uri", tracking_uri]
    status, out, _ = command("sweep", tmp_path / "once.yaml", "--data", small_benchmark.folder, *flags)
    assert status == 1
    assert all(text in out for text in ("no such luck", "TooFew.score returned an array of shape (3,)", "kept dying"))
    assert pl.read_parquet(tmp_path / "failing" / "results.parquet")["matcher"].unique().to_list() == [f"{OWN}:Overlap"]
    children = tracked(tracking_uri, tmp_path / "failing")[2]
    statuses = {each.info.run_name.split("-")[0]: each.info.status for each in children}
    assert statuses == {"Raises": "FAILED", "TooFew": "FAILED", "Dies": "FAILED", "Overlap": "FINISHED"}
    log = (tmp_path / "failing" / "logs" / "ray.log").read_text()
    assert 'raise KeyError("no such luck")' in log
    assert "in checked_scores" in log
    assert not rayem.gate(tmp_path / "failing", min_f1=0)
    assert rayem.gate(tmp_path / "failing", min_f1=0, matcher=f"{OWN}:Overlap")


def test_a_dry_run_writes_nothing(tmp_path, cluster):
    found = rayem.sweep(dry_run=True, seeds="0,1,2", out=tmp_path / "run")
    assert found.trials.height == 3
    assert found.pairs.filter(set="open")["pairs"].to_list() == [2000, 50_500]
    assert "2 trial(s) at once" in found.resources[1]
    assert not list(tmp_path.iterdir())


def test_train_then_score_in_another_process_and_through_mlflow(small_benchmark, tracking_uri, tmp_path):
    import subprocess
    import sys

    model = rayem.train(
        small_benchmark, f"{OWN}:Overlap", out=tmp_path / "model", train_ratios=3, tracking_uri=tracking_uri
    )
    records = small_benchmark.records().drop("entity_id")
    pairs = small_benchmark.pairs("open", 3)
    for side in ("left", "right"):
        pairs = pairs.join(
            records.select(pl.all().name.prefix(f"{side}_")),
            left_on=f"{side}_id",
            right_on=f"{side}_record_id",
            maintain_order="left",
        )
    pairs.write_csv(tmp_path / "pairs.csv")
    arguments = ["score", str(model.folder), str(tmp_path / "pairs.csv"), "--out", str(tmp_path / "s.parquet")]
    subprocess.run([sys.executable, "-c", f"from rayem.cli import main; main({arguments})"], check=True)
    scores = pl.read_parquet(tmp_path / "s.parquet")
    assert scores["left_id"].equals(pairs["left_id"])
    assert scores["match"].equals(scores["score"] > model.threshold)
    assert model.threshold != 0.5
    (child,) = tracked(tracking_uri, model.folder)[2]
    predicted = mlflow.pyfunc.load_model(f"{child.info.artifact_uri}/model").predict(pairs.to_pandas())
    assert np.array_equal(predicted["score"], scores["score"])
    assert not (tmp_path / "model" / "work").exists()
    with pytest.raises(rayem.InputError, match="will not overwrite"):
        rayem.score(model, tmp_path / "pairs.csv", out=tmp_path / "pairs.csv")


def test_test_entities_have_no_say_in_the_columns(small_benchmark, tmp_path):
    """`serial` gives the label away among the tested records only, and does so under one naming of their entities."""
    folder, tested = Location.of(shutil.copytree(small_benchmark.folder, tmp_path / "benchmark")), ["held-out", "open"]
    records = small_benchmark.all_records().join(small_benchmark.roles(), on="record_id", how="left")
    is_tested = pl.col("role").is_in(tested).fill_null(False)
    records = records.with_columns(serial=pl.when(is_tested).then("entity_id"), code="entity_id")
    shuffled = pl.when(is_tested).then(pl.col("entity_id").shuffle(0).over(is_tested)).otherwise("entity_id")
    for entity_ids in (pl.col("entity_id"), shuffled):
        (folder / "records.parquet").write_table(records.with_columns(entity_id=entity_ids).drop("role"))
        attributes = open_source(Config.parse({"data": str(folder)}, ""), Notices()).attributes
        assert ("serial" in attributes, "code" in attributes) == (True, False)


def test_a_numeric_group_column_changes_neither_features_nor_pairs(tmp_path):
    generate_demo(400).with_columns(year=2000 + pl.int_range(pl.len()) % 3).write_csv(tmp_path / "records.csv")
    settings = {"data": str(tmp_path / "records.csv"), "build": {"matches": 10, "test_ratios": 3}}
    plain, grouped = (
        open_source(Config.parse(settings | audit, ""), Notices()) for audit in ({}, {"audit": {"groups": "year"}})
    )
    assert grouped.records["year"].dtype == pl.Int64
    assert (grouped.key, grouped.similar_by) == (plain.key, plain.similar_by)
