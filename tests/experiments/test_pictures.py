"""Pictures through a whole sweep, with real Ray Data actors and two Ray Train workers."""

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

import rayem
from rayem.compute.pictures import CheckedPictures
from rayem.datasets.generators.demo import generate_demo
from rayem.datasets.pictures import Pictures
from rayem.invocation.config import Config
from rayem.invocation.invocation import Invocation
from rayem.matchers.deep.visual import Visual
from rayem.matchers.encoders import Embedder, Encoder, as_matrix
from rayem.matchers.stored import StoredModel
from rayem.work import in_process


class AlwaysTuned(Visual):
    """`visual` would keep the pretrained encoder, which no epoch on so few pairs beats."""

    may_stay_untrained = False


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    """Records that have nothing but pictures, as images/<id>.jpg. One is cut short, and one is absent."""
    folder, records = tmp_path_factory.mktemp("pictured"), generate_demo(400, pictures=True)
    (folder / "images").mkdir()
    for row, (name, content) in enumerate(records.select("record_id", "image").rows()[1:]):
        (folder / "images" / f"{name}.jpg").write_bytes(content[: None if row else -200])
    records.select("record_id", "entity_id").write_csv(folder / "records.csv")
    flags = {"matches": 30, "train_matches": 40, "test_ratios": 3, "scenarios": "open"}
    return rayem.build(folder / "records.csv", folder / "benchmark", **flags)


@pytest.fixture(scope="module")
def run(benchmark, tiny_vision_model, tracking_uri, cluster):
    settings = {"picture_model": tiny_vision_model, "fine_tune": True, "epochs": 2, "learning_rate": 1e-4}
    config = {"matchers": [{"name": f"{__name__}:AlwaysTuned", "settings": settings}], "resources": {"workers": 2}}
    return rayem.sweep(config, data=benchmark, out=benchmark.folder.parent / "pictured", tracking_uri=tracking_uri)


@pytest.mark.slow
def test_fine_tuning_on_two_workers_changes_the_encoder_and_lowers_the_loss(run, tiny_vision_model):
    model = StoredModel(run.folder / "models" / run.results["trial"][0])
    assert model.manifest["workers"] == 2
    assert model.manifest["history"][-1]["train_loss"] < model.manifest["history"][0]["train_loss"]
    folders = (tiny_vision_model, model.folder / "files" / "picture-encoder")
    before, after = (load_file(f"{folder}/model.safetensors") for folder in folders)
    assert np.abs(before["conv1.weight"] - after["conv1.weight"]).max() > 1e-5


@pytest.mark.slow
def test_unusable_pictures_are_counted_and_their_pairs_still_scored(run):
    assert "2 of 400 pictures" in run.notices[-1]
    assert "1 broken, such as 'r1.jpg'; 1 missing, such as 'r0.jpg'" in run.notices[-1]
    assert run.results.select(pl.sum_horizontal("tp", "fp", "tn", "fn")).to_series().to_list() == [120] * 4


@pytest.mark.slow
def test_a_stored_model_finds_the_pictures_and_gives_the_same_scores(run, benchmark, tmp_path):
    model = run.folder / "models" / run.results["trial"][0]
    scores = rayem.score(str(model), str(benchmark.folder / "pairs" / "open"), out=tmp_path / "s.parquet")
    both = scores.join(pl.read_parquet(f"{run.folder}/scores/*/open-*/*.parquet"), on=["left_id", "right_id"])
    assert both.height == 120
    assert both["score"].to_numpy() == pytest.approx(both["score_right"].to_numpy(), abs=1e-5)


def test_a_sweep_stops_where_most_pictures_are_missing(benchmark, tiny_vision_model, tracking_uri, tmp_path):
    config = {"matchers": [{"name": "visual", "settings": {"picture_model": tiny_vision_model}}]}
    with pytest.raises(rayem.InputError, match=f"400 of 400 pictures in {tmp_path} cannot be used: 400 missing"):
        rayem.sweep(config, data=benchmark, images=tmp_path, out=tmp_path / "run", tracking_uri=tracking_uri)
    assert not (tmp_path / "run" / "models").exists()


def test_each_picture_is_embedded_once_whatever_run_asks(tiny_vision_model, monkeypatch, tmp_path):
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path))
    pictures, embedded = generate_demo(100, pictures=True)["image"], []
    embedder = Embedder(Encoder(tiny_vision_model).pinned())

    def counting(function, parts, title):
        embedded.append(sum(len(part[1]) for part in parts))
        return in_process(function, parts, title)

    compute = Invocation(Config()).compute
    monkeypatch.setattr(compute, "scorers", lambda *_: (counting, "cpu"))

    def vectors(rows):
        chosen = Pictures(pictures.gather(pl.Series(rows)))
        return as_matrix(CheckedPictures.of(chosen, compute).vectors(embedder.encoder))

    first, second, third = vectors([0, 1, 2, 1, None]), vectors([2, 0]), vectors([3, 1])
    assert embedded == [3, 0, 1]
    assert np.array_equal(first[[2, 0, 1]], [*second, third[1]])
    assert np.isnan(first).all(axis=1).tolist() == [False] * 4 + [True]
    assert third[0] == pytest.approx(embedder(Pictures(pictures[3:4]))[0])
