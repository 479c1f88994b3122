"""Real Ray Train and Tune on two CPU workers."""

from types import SimpleNamespace

import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.run import Run
from rayem.storage import read_manifest
from tests.conftest import keep_in_this_process

GRID = {"learning_rate": [5e-4, 1e-9]}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, tiny_model, tracking_uri):
    folder = tmp_path_factory.mktemp("neural")
    generate_demo(600).write_parquet(folder / "records.parquet")
    flags = {
        "matches": 30,
        "train_matches": 43,
        "test_ratios": "2,4",
        "train_ratios": 2,
        "scenarios": "open",
        "text": "title",
    }
    benchmark = rayem.build(folder / "records.parquet", folder / "benchmark", **flags)

    def run(out, resources, name="cross-encoder", grid=None, asha_grace_epochs=1, **settings):
        matcher = {
            "name": name,
            "settings": {"model": tiny_model, "dropout": 0, "epochs": 2} | settings,
            "grid": grid or {},
        }
        return rayem.sweep(
            {"matchers": [matcher], "resources": resources, "asha_grace_epochs": asha_grace_epochs},
            data=benchmark,
            out=folder / out,
            tracking_uri=tracking_uri,
        )

    return run


def scores_of(run: Run):
    return pl.read_parquet(f"{run.folder}/scores/*/open-*/*.parquet").sort("left_id", "right_id")["score"].to_numpy()


@pytest.fixture(scope="module")
def two_workers(sweep, cluster):
    # 129 pairs in batches of 16 leave a last batch of one pair, and so one worker with none.
    return sweep("two", {"workers": 2, "scoring_actors": 1}, grid=GRID, batch_size=16, score_batch_size=7)


@pytest.fixture(scope="module")
def one(sweep):
    with pytest.MonkeyPatch.context() as patch:
        keep_in_this_process(patch)
        return sweep("one", {}, batch_size=16, learning_rate=5e-4)


def test_one_process_trains_a_network(one):
    assert [trial["status"] for trial in one.manifest["trials"]] == ["finished"]
    assert not (one.folder / "logs" / "ray.log").exists()


@pytest.mark.slow
def test_two_workers_train_the_model_that_one_process_does(one, two_workers):
    models = [read_manifest(run.folder / "models" / run.results["trial"][0], "model") for run in (one, two_workers)]
    assert [(model["workers"], model["train_pairs"]) for model in models] == [(1, 129), (2, 129)]
    for first, second in zip(models[0]["history"], models[1]["history"], strict=True):
        assert first == pytest.approx(second, abs=1e-5)
    assert models[0]["history"][1]["train_loss"] < models[0]["history"][0]["train_loss"]
    assert scores_of(one) == pytest.approx(scores_of(two_workers), abs=1e-5)


@pytest.mark.slow
def test_asha_stops_a_poor_trial_and_frees_its_workers_for_scoring(two_workers):
    assert [trial["status"] for trial in two_workers.manifest["trials"]] == ["finished", "stopped"]
    assert two_workers.results["trial"].n_unique() == 1


def test_gnem_is_scored_afresh_at_each_ratio(sweep):
    run = sweep("gnem", {}, "gnem", epochs=1)
    small, large = (pl.read_parquet(f"{run.folder}/scores/*/open-*/ratio-{ratio}.parquet") for ratio in (2, 4))
    both = small.join(large, on=["left_id", "right_id"])
    assert (small.height, large.height, both.height) == (90, 150, 90)
    assert (both["score"] - both["score_right"]).abs().max() > 1e-5


@pytest.mark.slow
def test_turning_asha_off_finishes_the_trial_that_it_stopped(sweep, two_workers, without_ray):
    run = sweep("two", {}, grid=GRID, asha_grace_epochs=None, batch_size=16, score_batch_size=7)
    assert [trial["status"] for trial in run.manifest["trials"]] == ["finished", "finished"]


def test_a_stopped_trial_that_sees_its_workers_go_stays_stopped(monkeypatch):
    from rayem.runtime import tuning

    marks = []
    trial = SimpleNamespace(seed=0, needs=rayem.Needs(workers=2), mark_failed=lambda _: marks.append("failed"))
    monkeypatch.setattr(tuning, "TuneReportCallback", list)
    monkeypatch.setattr(tuning, "fit_distributed", lambda *_: 1 / 0)
    monkeypatch.setattr(tuning.tune, "report", lambda _: None)
    for state, expected in (({"status": "stopped"}, []), ({}, ["failed"])):
        trial.state = state
        tuning._train({"trial": "a"}, {"a": trial}, SimpleNamespace(device="cpu"))
        assert marks == expected


def test_train_starts_new_workers_only_for_a_trial_that_has_not_ended():
    from rayem.runtime.tuning import NoRestartOnceEnded

    trial = SimpleNamespace(name="a", state={})
    NoRestartOnceEnded(trial).after_exception(None, {0: OSError()})
    trial.state = {"status": "stopped"}
    with pytest.raises(rayem.RunError, match="a has ended"):
        NoRestartOnceEnded(trial).after_exception(None, {0: OSError()})
