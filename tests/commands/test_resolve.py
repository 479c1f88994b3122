"""`resolve` takes the steps that the forecast took, and never harms what is in its folder."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.resolution.resolver import Resolver

QUICK = {"name": "boosted", "settings": {"trees": 20}}
RECORDS = generate_demo(1000).rename({"record_id": "sku"})


def untidy_files(folder, rng):
    """Generated records in two or three files, whose prices differ in name, type and blanks."""
    records = generate_demo(1100, seed=int(rng.integers(100))).rename({"record_id": "sku"})
    count = int(rng.integers(2, 4))
    source = rng.integers(count, size=records.height)
    files = []
    for number in range(count):
        table = records.filter(source == number)
        prices = [None if rng.random() < 0.1 else f"{price or 0:.{rng.choice([0, 2])}f}" for price in table["price"]]
        if number == 1:
            prices[0] = str(rng.choice(["call us", "n/a", "12"]))
        table = table.with_columns(price=pl.Series(prices)).rename({"price": "cost"} if number else {})
        if rng.random() < 0.5:
            files.append(folder / f"shop-{number}.csv")
            table.write_csv(files[-1])
        else:
            files.append(folder / f"shop-{number}.parquet")
            table.with_columns([] if number else pl.col("price").cast(float)).write_parquet(files[-1])
    return files


@pytest.mark.parametrize("seed", range(4))
def test_resolve_gives_the_candidates_scores_and_clusters_of_the_forecast(seed, tmp_path, tracking_uri, monkeypatch):
    rng = np.random.default_rng(seed)
    files = untidy_files(tmp_path, rng)
    made, resolve = [], Resolver.resolve
    monkeypatch.setattr(Resolver, "resolve", lambda *given: made.append(resolve(*given)) or made[-1])
    settings = {"id": "sku", "aliases": {"price": ["cost"]}, "neighbours": 5, "tracking_uri": tracking_uri}
    run = rayem.sweep(data=files, whole_table=True, matchers=QUICK, out=tmp_path / "run", **settings)
    model = run.folder / "models" / run.digest.best["trial"]
    clusters = rayem.resolve(model, files, out=tmp_path / "resolved")
    forecast, resolution = made
    assert forecast.table is not resolution.table
    assert_frame_equal(pl.read_parquet(tmp_path / "resolved" / "links"), forecast.decided_links().gathered())
    assert_frame_equal(clusters, forecast.clusters())
    assert clusters["predicted_entity"].n_unique() < 0.8 * clusters.height


@pytest.fixture(scope="module")
def model(tmp_path_factory, tracking_uri):
    out = tmp_path_factory.mktemp("resolver") / "model"
    return rayem.train(RECORDS, QUICK, id="sku", whole_table=True, neighbours=5, out=out, tracking_uri=tracking_uri)


def test_a_model_knows_its_column_of_ids(model):
    assert rayem.resolve(model, RECORDS)["record_id"].to_list() == RECORDS["sku"].to_list()
    with pytest.raises(rayem.InputError, match="no column 'sku', which held the ids"):
        rayem.resolve(model, RECORDS.drop("sku"))


@pytest.mark.parametrize("bad", [RECORDS.rename({"title": "name"}), RECORDS.with_columns(price=pl.lit("call us"))])
def test_a_refused_table_leaves_the_last_result_whole(model, bad, tmp_path):
    rayem.resolve(model, RECORDS, out=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    with pytest.raises(rayem.InputError):
        rayem.resolve(model, bad, out=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_the_users_files_in_the_folder_stay(model, tmp_path):
    rayem.resolve(model, RECORDS, out=tmp_path)
    own = [tmp_path / "work" / "input.csv", tmp_path / "links" / "notes.txt"]
    own[0].parent.mkdir()
    for file in own:
        RECORDS.head(300).write_csv(file)
    assert rayem.resolve(model, own[0], out=tmp_path).height == 300
    assert all(file.exists() for file in own)
    with pytest.raises(rayem.InputError, match="would be replaced"):
        rayem.resolve(model, tmp_path / "clusters.parquet", out=tmp_path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *(("thresholds.json", {"threshold": each}) for each in (70, float("nan"), None)),
        ("thresholds.json", []),
        ("second-stage.json", []),
        ("manifest.json", "attributes"),
        ("manifest.json", "images"),
    ],
    ids=str,
)
def test_a_models_file_with_the_wrong_content_is_named(model, name, change, tmp_path):
    file = shutil.copytree(str(model.folder), tmp_path / "model") / name
    content = json.loads(file.read_text())
    if isinstance(change, str):
        del content[change]
    else:
        content = content | change if change else change
    file.write_text(json.dumps(content))
    with pytest.raises(rayem.InputError, match=name):
        rayem.resolve(file.parent, RECORDS)


def test_a_callers_ray_is_used_and_its_log_outlives_the_call(model, cluster, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path))
    assert rayem.resolve(model, RECORDS.head(200)).height == 200
    log = tmp_path / "logs" / "ray.log"
    assert (str(log) in capfd.readouterr().err.replace("\n", ""), log.exists()) == (True, True)
