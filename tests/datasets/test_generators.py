import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import Levenshtein

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.datasets.generators.people import GenerateOptions, faculty_match, no_fly_compas
from rayem.storage import Location


def test_the_demo_at_the_size_of_the_corpus():
    sizes = generate_demo(126_277).group_by("entity_id").len()["len"]
    assert (sizes.sum(), len(sizes)) == (126_277, 10_000)
    assert 10 <= sizes.min() < sizes.max() <= 20


def test_the_demo_follows_its_seed(tmp_path):
    folder = rayem.data("generate", "demo", out=tmp_path / "d", size=500, seed=3)["path"].item()
    assert pl.read_parquet(f"{folder}/records.parquet").equals(generate_demo(500, 3))
    assert not generate_demo(500, 4).equals(generate_demo(500, 3))
    with pytest.raises(rayem.InputError, match="will not overwrite"):
        rayem.data("generate", "demo", out=tmp_path / "d", size=600)


def made_up_names(count):
    letters = np.random.default_rng(0).choice(list("abcdefgh"), (count, 12))
    return ["".join(row) for row in letters]


def joined(data):
    pairs = pl.concat(data.sets.values()).join(data.records, left_on="left_id", right_on="record_id")
    return pairs.join(data.records, left_on="right_id", right_on="record_id")


def test_faculty_match(tmp_path):
    scholars = ["NOSCHOLARPAGE"] * 20 + [f"s{number // 2}" for number in range(180)]
    people = pl.DataFrame(
        {"name": made_up_names(200), "scholarid": scholars, "countryabbrv": ["cn"] * 100 + ["de"] * 80 + ["at"] * 20}
    )
    people.write_csv(tmp_path / "p.csv")
    data = faculty_match(Location.of(tmp_path / "p.csv"), GenerateOptions())
    pairs = joined(data)
    assert pairs["label"].sum() == 20 + 80 * 4
    assert pairs.filter(country="cn", country_right="cn").height == 100 * 100
    assert pairs.filter(country="de", label=0).height == pytest.approx(0.2 * 80 * 178, rel=0.07)
    assert pairs.select("left_id", "right_id").n_unique() == pairs.height
    names = data.records["name"].to_list()
    assert {Levenshtein.distance(a, b) for a, b in zip(names[:180], names[180:], strict=True)} == {1}
    assert data.records.columns == ["record_id", "entity_id", "name", "country"]


def test_no_fly_compas(tmp_path):
    races = ["Caucasian"] * 850 + ["African-American"] * 400
    pl.DataFrame({"FullName": made_up_names(1250) * 2, "Ethnic_Code_Text": races * 2}).write_csv(tmp_path / "p.csv")
    data = no_fly_compas(Location.of(tmp_path / "p.csv"), GenerateOptions())
    sizes = data.records.group_by(pl.col("record_id").str.head(4), "race").len().sort("record_id", "race")
    assert sizes["len"].to_list() == [200, 800, 260, 240]
    pairs = joined(data)
    assert pairs.height == 500_000
    assert (pairs["label"] == (pairs["entity_id"] == pairs["entity_id_right"])).all()
    with pytest.raises(rayem.InputError, match="The most is 850"):
        no_fly_compas(Location.of(tmp_path / "p.csv"), GenerateOptions(passengers=2000))
