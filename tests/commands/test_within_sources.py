"""With --within-sources, every command pairs two records of one source too. The records are generated."""

import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo

QUICK = {"name": "boosted", "settings": {"trees": 20}}
DEMO = generate_demo(900)
TABLES = {"web": DEMO.gather_every(2), "shop": DEMO.gather_every(2, offset=1)}


def within(pairs):
    return pairs.filter(pl.col("left_source") == pl.col("right_source")).height


def test_candidates():
    assert within(rayem.candidates(TABLES, neighbours=3)) == 0
    pairs = rayem.candidates(TABLES, neighbours=3, within_sources=True)
    assert 0.3 < within(pairs) / pairs.height < 0.7


def test_a_named_column_of_sources_is_not_compared():
    named = rayem.candidates(DEMO, neighbours=3, source="market", within_sources=True)
    assert named.equals(rayem.candidates(DEMO, neighbours=3, ignore="market"))


def test_a_sweep_counts_every_match_and_its_model_remembers(tmp_path, tracking_uri):
    flags = {"whole_table": True, "neighbours": 5, "matchers": QUICK, "tracking_uri": tracking_uri}
    run = rayem.sweep(data=TABLES, within_sources=True, out=tmp_path / "run", **flags)
    sizes = DEMO.group_by("entity_id").len()["len"]
    assert set(run.results["tp"] + run.results["fn"]) == {(sizes * (sizes - 1) // 2).sum()}
    model = run.folder / "models" / run.digest.best["trial"]
    rayem.resolve(model, TABLES, out=tmp_path / "resolved")
    assert within(pl.read_parquet(tmp_path / "resolved" / "links").filter("same_cluster")) > 0
    with pytest.raises(rayem.InputError, match="leave the other out"):
        rayem.resolve(model, TABLES, one_to_one=True)


def test_a_benchmark_hands_it_on_to_a_model(tmp_path, tracking_uri):
    rayem.build(TABLES, tmp_path / "built", matches=40, test_ratios=3, within_sources=True)
    assert within(pl.read_parquet(tmp_path / "built" / "pairs" / "train").filter(label=1)) > 0
    model = rayem.train(tmp_path / "built", QUICK, out=tmp_path / "model", tracking_uri=tracking_uri)
    rayem.resolve(model, TABLES, neighbours=3, out=tmp_path / "resolved")
    assert within(pl.read_parquet(tmp_path / "resolved" / "links")) > 0
    with pytest.raises(rayem.InputError, match="--within-sources cannot apply"):
        rayem.train(tmp_path / "built", QUICK, within_sources=True, out=tmp_path / "other", tracking_uri=tracking_uri)


def test_resolve_can_be_asked_for_it(tmp_path, tracking_uri):
    model = rayem.train(TABLES, QUICK, whole_table=True, neighbours=3, out=tmp_path / "m", tracking_uri=tracking_uri)
    for asked in (False, True):
        rayem.resolve(model, TABLES, within_sources=asked, out=tmp_path / "resolved")
        assert bool(within(pl.read_parquet(tmp_path / "resolved" / "links"))) == asked


def test_a_sample_looks_for_missed_matches_within_a_source():
    scores = rayem.candidates(TABLES, neighbours=1).rename({"similarity": "score"})
    for asked in (False, True):
        sheet = rayem.sample(scores, records=TABLES, beyond_blocking=True, neighbours=3, within_sources=asked)
        assert bool(within(sheet)) == asked


def test_it_is_refused_where_it_means_nothing(tmp_path):
    with pytest.raises(rayem.InputError, match="this is one table"):
        rayem.candidates(DEMO, within_sources=True)
    with pytest.raises(rayem.InputError, match="--one-to-one forbids"):
        rayem.train(TABLES, whole_table=True, one_to_one=True, within_sources=True, out=tmp_path)
