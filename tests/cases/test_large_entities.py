"""Entities that are larger than a list of neighbours, on generated records."""

import json

import polars as pl
import pytest

import rayem
from jobs.studies.companies import companies
from rayem.resolution import bridges
from tests.cases.people import pairwise_f1, people, with_copies

QUICK = {"name": "boosted", "settings": {"trees": 40}}
SAME = {"name": "dana kovalu", "street": "12 tarimo road", "city": "belora", "born": 1970, "country": "es"}


@pytest.fixture(scope="module")
def train(tmp_path_factory, tracking_uri):
    def trained(records, **flags):
        out = tmp_path_factory.mktemp("large") / "model"
        return rayem.train(records, QUICK, whole_table=True, out=out, tracking_uri=tracking_uri, **flags)

    return trained


@pytest.fixture(scope="module")
def of_people(train):
    return train(people(1500))


@pytest.mark.parametrize("count", [60, 100, 2000])
def test_equal_rows_end_in_one_cluster(of_people, count):
    clusters = rayem.resolve(of_people, with_copies(people(1000, seed=1), count, "big", **SAME))
    assert clusters["predicted_entity"].tail(count).n_unique() == 1


@pytest.mark.parametrize("words", [{}, {"name": "unknown", "street": "n/a", "city": "n/a"}])
def test_equal_rows_that_say_nothing_stay_alone(of_people, words):
    blank = dict.fromkeys(SAME) | {"country": "es"} | words
    clusters = rayem.resolve(of_people, with_copies(people(1000, seed=1), 100, None, **blank))
    assert not clusters["predicted_entity"].is_duplicated().tail(100).any()


def test_rounds_join_a_large_entitys_islands_with_a_bounded_number_of_pairs(train, tmp_path):
    model, records = train(companies(1500, 150), neighbours=8), companies(1500, 200, seed=1)
    clusters = rayem.resolve(model, records, out=tmp_path)
    asked = json.loads((tmp_path / "manifest.json").read_text())["bridge_pairs"]
    assert 0 < asked <= bridges.PAIRS_PER_NEIGHBOUR * 8 * records.height
    without_rounds = rayem.resolve(
        model, records, candidates=pl.read_parquet(tmp_path / "links")["left_id", "right_id"]
    )
    assert pairwise_f1(records, clusters) > max(0.85, pairwise_f1(records, without_rounds) + 0.2)


def test_a_large_training_entity_also_teaches_with_pairs_that_are_no_candidates(tmp_path, tracking_uri):
    records = companies(1500, 150)
    flags = {"whole_table": True, "neighbours": 8, "tracking_uri": tracking_uri}
    rayem.sweep(data=records, matchers=[QUICK], out=tmp_path, **flags)
    (table,) = (tmp_path / "tables").iterdir()
    entities = pl.read_parquet(table / "records.parquet")["entity_id"]
    train, valid = (pl.read_parquet(f"{table}/examples/*/{role}.parquet") for role in ("train", "valid"))
    distant = train.filter(pl.col("place").is_null())
    left, right = (entities.gather(distant[side]) for side in ("left", "right"))
    assert (left == right).equals(distant["label"] == 1)
    assert 0.2 < distant["label"].mean() < 0.8
    assert not {*left, *right} & {*entities.gather(valid.filter(label=1)["left"])}
