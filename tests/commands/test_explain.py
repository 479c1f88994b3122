"""`explain` says what the stored resolution did, and its parts add up to the score."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import rayem
from tests.commands.conftest import WEEKLY_RECORDS
from tests.conftest import ROOT

V2 = ROOT / "tests" / "fixtures" / "v2"


class SameMarket(rayem.Matcher):
    def score(self, pairs):
        return 0.1 + 0.8 * (pairs.left["market"] == pairs.right["market"]).fill_null(False).to_numpy()


class RareMarket(SameMarket):
    """It reads the whole table, in which a blank market is rare."""

    transductive = True

    def score(self, pairs):
        return super().score(pairs) + pairs.records.table["market"].null_count() / pairs.records.table.height


@pytest.fixture(scope="module")
def links(last_week):
    return pl.read_parquet(last_week / "links")


@pytest.fixture(scope="module")
def entity(last_week):
    return dict(pl.read_parquet(last_week / "clusters.parquet").rows())


def test_one_record_has_its_cluster_and_its_best_rejected_candidates(last_week, links, entity, command):
    record = links.filter(~pl.col("same_cluster"))["left_id"][0]
    found = rayem.explain(last_week, record)
    assert found.records["record_id"][0] == record
    assert {*found.records["record_id"]} == {each for each in entity if entity[each] == entity[record]}
    rejected = links.filter(pl.any_horizontal(pl.col("left_id", "right_id") == record), ~pl.col("same_cluster"))
    assert found.rejected["score"].to_list() == rejected["score"].sort(descending=True).head(5).to_list()
    titles = dict(WEEKLY_RECORDS.select("record_id", "title").rows())
    assert all(titles[each] == title for each, title in found.rejected.select("record_id", "title").rows())
    status, output, _ = command("explain", last_week, record)
    assert (status, found.rejected["record_id"][0] in output) == (0, True)


def test_the_parts_add_up_to_the_stored_score(last_week, links, command):
    for link in links.sort("score").gather_every(links.height // 8).to_dicts():
        found = rayem.explain(last_week, link["right_id"], link["left_id"])
        added = dict(found.parts.select("part", "added").rows())
        assert added.keys() >= {"(start)", "title", "price", "(second stage)"}
        assert "(the rest)" not in added
        assert (found.score, found.same_cluster) == (link["score"], link["same_cluster"])
        assert sum(added.values()) == pytest.approx(link["score"], abs=1e-6)
        assert 1 / (1 + np.exp(-found.parts["log_odds"].sum())) == pytest.approx(link["matcher_score"], abs=1e-6)
    status, output, _ = command("explain", last_week, link["left_id"], link["right_id"])
    assert (status, "(second stage)" in output, found.records["title"][0][:20] in output) == (0, True, True)


def test_records_that_were_no_candidates_are_joined_by_a_path_or_apart_for_that_reason(last_week, links, entity):
    scores = {frozenset(pair): score for *pair, score in links.select("left_id", "right_id", "score").rows()}
    unscored = [(one, other) for one in list(entity)[:50] for other in entity if frozenset((one, other)) not in scores]
    one, other = next((one, other) for one, other in unscored if one != other and entity[one] == entity[other])
    found = rayem.explain(last_week, one, other)
    steps = found.path.select("left_id", "right_id", "score").rows()
    assert [one, *(right for _, right, _ in steps)] == [*(left for left, _, _ in steps), other]
    assert all(scores[frozenset(pair)] == score for *pair, score in steps)
    assert (found.score, "no candidates" in str(found)) == (None, True)

    linked = {frozenset(map(entity.get, pair)) for pair in scores}
    far = next(pair for pair in unscored if frozenset(map(entity.get, pair)) not in linked)
    assert "no candidate pair lies between their clusters" in str(rayem.explain(last_week, *far))
    best = links.filter(~pl.col("same_cluster")).sort("score").row(-1, named=True)
    assert "mean over all their pairs" in str(rayem.explain(last_week, best["left_id"], best["right_id"]))


@pytest.mark.parametrize(("matcher", "market"), [(SameMarket, 0.8), (RareMarket, 0.78)])
def test_a_matcher_without_parts_is_explained_by_blanking(matcher, market, small_benchmark, tracking_uri, tmp_path):
    model = rayem.train(
        small_benchmark, matcher, train_ratios=3, folds="never", out=tmp_path / "model", tracking_uri=tracking_uri
    )
    rayem.resolve(model, WEEKLY_RECORDS.head(100), neighbours=3, out=tmp_path / "resolved")
    link = pl.read_parquet(tmp_path / "resolved" / "links").sort("score").row(-1, named=True)
    found = rayem.explain(tmp_path / "resolved", link["left_id"], link["right_id"])
    added = dict(found.parts.select("part", "added").rows())
    assert sum(added.values()) == pytest.approx(link["score"])
    assert "Asked again" not in str(found)
    assert {name: own for name, own in added.items() if own} == pytest.approx(
        {"market": market, "(the rest)": 0.9 - market}
    )


def test_several_sources_and_a_model_that_is_gone(tmp_path):
    model = shutil.copytree(next((V2 / "table-run" / "models").iterdir()), tmp_path / "model")
    tables = {name: pl.read_parquet(V2 / f"{name}.parquet").head(100) for name in ("north", "south")}
    tables = {name: table.with_columns(record_id=pl.int_range(100)) for name, table in tables.items()}
    rayem.resolve(model, tables, one_to_one=True, out=tmp_path / "resolved")
    with pytest.raises(rayem.InputError, match="Give north:1 or south:1"):
        rayem.explain(tmp_path / "resolved", 1)
    assert "of one source" in str(rayem.explain(tmp_path / "resolved", "north:1", "north:2"))
    links = pl.read_parquet(tmp_path / "resolved" / "links")
    link = links.filter(~pl.col("same_cluster")).sort("score").row(-1, named=True)
    pair = [f"{link[f'{side}_source']}:{link[f'{side}_id']}" for side in ("left", "right")]
    found = rayem.explain(tmp_path / "resolved", *pair)
    assert "under --one-to-one" in str(found)
    assert found.parts["added"].sum() == pytest.approx(link["score"], abs=1e-6)
    assert {*rayem.explain(tmp_path / "resolved", pair[0]).rejected["source"]} == {link["right_source"]}

    manifest = json.loads((model / "manifest.json").read_text())
    (model / "manifest.json").write_text(json.dumps(manifest | {"files": {}}))
    found = rayem.explain(tmp_path / "resolved", *pair)
    assert (found.parts.height, found.score, "no longer the model" in str(found)) == (0, link["score"], True)


@pytest.mark.parametrize(
    ("folder", "message"),
    [(None, "no record 'nobody'"), (V2 / "resolution", "earlier release"), (V2, "not a resolution")],
)
def test_what_cannot_be_explained_is_refused(folder, message, last_week, command):
    status, _, errors = command("explain", folder or last_week, "nobody")
    assert (status, message in errors) == (2, True)
