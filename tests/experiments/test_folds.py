"""Thresholds for `open` on a published benchmark, which has no `valid-open`."""

import json

import polars as pl
import pytest

import rayem
from rayem.benchmarks.folds import make_folds
from rayem.experiments.sources import open_source
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.storage import Location
from rayem.work import in_process
from tests.experiments.own_matchers import Overlap


class Remembers(Overlap):
    """Scores 1 higher where training had either record."""

    def fit(self, train, valid, context):
        super().fit(train, valid, context)
        self.seen = pl.concat([train.distinct_records, valid.distinct_records])["title"].to_list()

    def score(self, pairs):
        return (
            super().score(pairs)
            + (pairs.left["title"].is_in(self.seen) & pairs.right["title"].is_in(self.seen)).to_numpy()
        )

    def save(self, folder):
        super().save(folder)
        (folder / "seen.json").write_text(json.dumps(self.seen))

    def load(self, folder, device):
        super().load(folder, device)
        self.seen = json.loads((folder / "seen.json").read_text())


@pytest.fixture(scope="module")
def published(small_benchmark, tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("published"), small_benchmark.records()
    records = records.select("title", id="record_id", cluster_id="entity_id")
    for file, name in (("train", "train"), ("val", "valid"), ("test_om", "open")):
        pairs = small_benchmark.pairs(name, 3).select("label", id_left="left_id", id_right="right_id")
        for side in ("left", "right"):
            pairs = pairs.join(records.select(pl.all().name.suffix(f"_{side}")), on=f"id_{side}")
        pairs.write_parquet(folder / f"{file}.parquet")
    return folder


def test_folds_split_entities_and_use_no_test_record(published, tmp_path):
    benchmark = open_source(Config.parse({"data": str(published)}, ""), Notices()).benchmark(
        Location.of(tmp_path), in_process
    )
    folds = make_folds(benchmark, ["title"], 10)
    known = folds.fold_of.join(benchmark.records(), on="record_id")
    assert known.group_by("entity_id").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert not set(known["record_id"]) & set(pl.concat(benchmark.pairs("open")[["left_id", "right_id"]]))
    pairs = folds.pairs.join(known, left_on=["left_id", "fold"], right_on=["record_id", "fold"])
    pairs = pairs.join(known, left_on=["right_id", "fold"], right_on=["record_id", "fold"])
    assert pairs.height == folds.pairs.height == 11 * pairs["label"].sum()
    assert (pairs["label"] == (pairs["entity_id"] == pairs["entity_id_right"])).all()


def test_a_threshold_from_folds_suits_unseen_entities_where_one_from_valid_does_not(published, tracking_uri, tmp_path):
    flags = {"data": published, "matchers": f"{__name__}:Remembers", "out": tmp_path, "tracking_uri": tracking_uri}
    never, auto = (rayem.sweep(folds=how, **flags).results.filter(policy="tuned") for how in ("never", "auto"))
    assert (never["threshold"].item() > 1, never["tp"].item()) == (True, 0)
    assert auto["threshold"].item() < 1
    assert auto["f1"].item() > 0.8 * auto["best_f1"].item()
