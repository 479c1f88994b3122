"""The search for slices that nobody named. All records here are generated, and all errors are planted."""

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.evaluation.slices import outcomes
from rayem.evaluation.slices.conditions import Traits
from tests.evaluation.helpers import evaluate

COUNT = 6000
ROWS = np.arange(COUNT)


def traits(seed):
    rng = np.random.default_rng(seed)
    rare = pl.Series([f"{'x' * rng.integers(3, 30)}{row}" for row in ROWS])
    return pl.DataFrame(
        {
            "shop": rng.choice([*"abcdefghij"], COUNT),
            "^price.*$": rng.integers(1000, size=COUNT),
            "note": pl.Series(rng.choice(["", "连衣裙", "dress", "gown", "robe"], COUNT, p=[0.1, 0.1, 0.3, 0.3, 0.2])),
            "title": rare,
            "name": rare.zip_with(pl.Series(rng.random(COUNT) > 0.1), pl.Series(rng.choice([*"pqrst"], COUNT))),
            "new": rng.random(COUNT) < 0.3,
        }
    )


def slices_of(records, missed, **more):
    batch = ScoredPairs(ROWS, ROWS, ROWS > 0, 1.0 * ~missed)
    tables = evaluate(records.to_dict(), {"m": batch}, groups=[], **more).tables()
    return tables["slices"].filter("confirmed") if "slices" in tables else pl.DataFrame()


@pytest.mark.parametrize(
    ("planted", "words"),
    [
        (pl.col("shop") == "c", "shop is “c”"),
        (pl.col("note") == "", "note is blank"),
        (pl.nth(1) >= 900, "^price.*$ is at least"),
        (pl.col("title").str.len_chars() <= 9, "title has at most 9 characters"),
        (pl.col("note") == "连衣裙", "note is “连衣裙”"),
        (pl.col("new") & (pl.col("note") == "gown"), "note is “gown” and new is “true”"),
    ],
)
def test_a_planted_slice_is_found_and_named(planted, words):
    records = traits(0)
    inside = records.select(planted).to_series().to_numpy()
    missed = np.random.default_rng(1).random(COUNT) < np.where(inside, 0.3, 0.1)
    found = slices_of(records, missed)
    assert found.height == 1
    row = found.row(0, named=True)
    assert row["slice"].startswith(words)
    assert (row["measure"], row["step"]) == ("FNRP", "scoring")
    assert row["share_of_records"] == pytest.approx(inside.mean(), abs=0.01)
    assert row["error_ratio"] == pytest.approx(missed[inside].mean() / missed[~inside].mean(), rel=0.03)


def test_the_conditions_cover_scripts_and_common_values_and_name_no_rare_value():
    records = traits(0)
    records = records.with_columns(title=pl.when(shop="a").then(pl.col("title") + "ж").otherwise("title"))
    population = Population(pl.Series(ROWS), records.drop("shop"), None, "row", [])
    words = [each.words for each in Traits(population).conditions]
    assert "title has Cyrillic letters" in words
    assert any(each.startswith("name is common") for each in words)
    assert not any("xxx" in each for each in words)


def test_noise_and_one_large_entity_make_no_slice():
    records = traits(0)
    rng = np.random.default_rng(2)
    assert sum(slices_of(records, rng.random(COUNT) < 0.1).height for _ in range(10)) <= 1
    giant = (records["shop"] == "c").to_numpy() & (ROWS % 2 == 0)
    missed = giant | (rng.random(COUNT) < 0.1)
    assert slices_of(records, missed).height
    assert not slices_of(records, missed, units=np.where(giant, 1, ROWS + 2)).height


def test_misses_that_no_label_speaks_for_confirm_no_slice(monkeypatch):
    records = traits(0)
    inside = (records["shop"] == "c").to_numpy()
    others = ROWS[~inside][::2]
    unseen = ScoredPairs(others, others, others >= 0, np.zeros(len(others)), unseen=True)
    monkeypatch.setattr(ScoredSet, "unseen_at", lambda *_: [lambda: unseen])
    assert not slices_of(records, np.random.default_rng(1).random(COUNT) < np.where(inside, 0.3, 0.1)).height


def test_a_large_test_is_searched_by_a_sample_of_its_units(monkeypatch):
    monkeypatch.setattr(outcomes, "MOST_ROWS", 1000)
    records = traits(0)
    found = slices_of(records, np.random.default_rng(1).random(COUNT) < np.where(records["shop"] == "c", 0.6, 0.1))
    assert found["slice"].to_list() == ["shop is “c”"]
    assert found["rate_high"][0] - found["rate_low"][0] > 0.15


def test_a_weighted_sample_is_judged_by_its_weights(tmp_path):
    """Every shop misses a tenth of its matches, but the misses of one were ten times as likely to be drawn."""
    records = traits(0).select(left_shop="shop", right_shop="shop")
    inside = (records["left_shop"] == "c").to_numpy()
    missed = np.random.default_rng(1).random(COUNT) < np.where(inside, 1 / 1.9, 0.1)
    pairs = records.with_columns(label=ROWS > 0, score=1.0 * ~missed, w=np.where(inside & missed, 1, 10))
    unweighted = rayem.audit(pairs.drop("w"), out=tmp_path / "plain")
    assert unweighted.digest.slices["slice", "share_of_records"].rows() == [("shop is “c”", inside.mean())]
    run = rayem.audit(pairs, weight="w", group="shop", out=tmp_path / "weighted")
    assert not run.digest.slices.height
    assert "unfair" not in run.fairness["error_verdict"]


def test_another_tools_clusters_get_slices_with_the_counts_of_a_named_group(tmp_path):
    rng = np.random.default_rng(0)
    entity = ROWS // 3
    shop = traits(0)["shop"].gather(entity)
    clusters = np.where(rng.random(COUNT) < np.where(shop == "c", 0.25, 0.04), COUNT + ROWS, entity)
    clusters = np.where((shop == "f").to_numpy() & (rng.random(COUNT) < 0.3), entity + 1, clusters)
    records = pl.DataFrame({"record_id": ROWS, "entity_id": entity, "shop": shop, "tool": clusters})
    run = rayem.audit(records, predicted="tool", group="shop", out=tmp_path)
    found = run.digest.slices
    assert {("shop is “c”", "FNRP"), ("shop is “f”", "FDRP")} <= set(found["slice", "measure"].rows())
    for group, measure in (("c", "FNRP"), ("f", "FDRP")):
        named = run.fairness.filter(lens="single", group=group, measure=measure)
        own = found.filter(slice=f"shop is “{group}”", measure=measure)
        assert own["error_ratio"][0] == pytest.approx(named["error_ratio"][0])
    assert found["step"].null_count() == found.height
    examples = run.table("mistakes").filter(attribute="(slice)", group="shop is “c”")
    assert set(shop.gather(examples["left_id"].cast(int))) == {"c"}
    assert "Records where shop is “c” have" in str(run)
