import json

import numpy as np
import polars as pl

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.experiments.sources import open_source
from rayem.invocation.config import Config
from rayem.notices import Notices


def test_each_kind_of_faulty_pair_is_counted(tmp_path):
    (tmp_path / "records.csv").write_text(
        "record_id,entity_id,title,shop\na,1,t,x\nb,1,u,x\nc,2,v,y\nd,2,w,y\ne,3,x,y\nf,3,y,y\n"
    )
    sets = {
        "train": "a,b,1\na,c,0\nb,d,0\n",
        "valid": "c,d,1\nb,c,0\n",
        "test": "b,a,1\na,c,0\ne,f,1\ne,f,1\nf,e,1\ne,e,1\nd,e,1\nc,e,0\n",
    }
    for name, rows in sets.items():
        (tmp_path / f"{name}.csv").write_text("left_id,right_id,label\n" + rows)
    found = rayem.inspect(tmp_path, group="shop")
    expected = {
        "repeated": 1,
        "mirrored": 1,
        "self_pairs": 1,
        "contradictory": 1,
        "leaked": 1,
        "leaked_mirrored": 1,
        "leaked_matches": 1,
        "seen_entities": 2 / 3,
        "seen_records": 4 / 6,
    }
    assert found.sets.filter(set="vanilla").select(list(expected)).to_dicts() == [expected]
    assert found.groups.filter(set="train").select("group", "pairs", "matches").rows() == [("x", 3, 1), ("y", 2, 0)]


def test_columns_that_give_the_label_away_are_kept_from_matchers(tmp_path):
    records = (
        generate_demo(2000)
        .sort("entity_id")
        .with_columns(copy="x" + pl.col("entity_id"), serial=pl.int_range(pl.len()))
    )
    records.write_csv(tmp_path / "r.csv")
    found = rayem.inspect(tmp_path / "r.csv")
    assert set(found.giveaways) == {"copy", "serial"}
    assert [notice.split(" gives")[0] for notice in found.notices] == ["The order of the rows"]
    source = open_source(Config(data=str(tmp_path / "r.csv")), Notices())
    assert source.attributes == ["title", "price", "category", "market"]
    assert len(source.notices) == 2
    named = open_source(Config(data=str(tmp_path / "r.csv"), columns={"text": "title,copy"}), Notices())
    assert named.attributes == ["title", "copy"]
    assert "will flatter" in named.notices[0]


def test_ember(real_data, command):
    status, out, _ = command("inspect", real_data / "ember" / "all", "--json")
    sets = pl.DataFrame(json.loads(out)["sets"])
    assert status == 0
    assert sets.filter(set="vanilla", ratio=3)["leaked_mirrored"].item() == 368
    assert sets.filter(set="vanilla", ratio=99)["leaked_matches"].item() == 150
    assert np.all(sets.filter(set="open")["seen_entities"].to_numpy() == [0, 0])


def test_known_giveaways_and_no_others(real_data):
    expected = {
        "pricerunner/records.parquet": {"cluster_label"},
        "magellan/structured-fodors-zagats": {"class"},
        "magellan/structured-dblp-acm": set(),
        "zigbee/records.parquet": {"source"},
    }
    assert {name: set(rayem.inspect(real_data / name).giveaways) for name in expected} == expected
