"""The values that real tables hold, from a table to its clusters. All values are invented."""

import json

import numpy as np
import polars as pl
import pytest

import rayem
from tests.cases import value_tables as tables
from tests.cases.value_tables import people, two_sources

CLEAN = tables.ERRORS | {"born": 0, "postcode": 0}
OTHER_NAMES = {"record_id": "member_no", "first": "forename", "last": "surname", "born": "dob", "postcode": "zip"}


@pytest.fixture
def sweep(tmp_path, tracking_uri):
    return lambda data, name="run", **more: rayem.sweep(
        data=data, whole_table=True, out=tmp_path / name, tracking_uri=tracking_uri, **more
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory, tracking_uri):
    out = tmp_path_factory.mktemp("people") / "model"
    return rayem.train(data=people(1), whole_table=True, out=out, tracking_uri=tracking_uri)


def resolved(model, records, out):
    """The clusters, and the notices."""
    clusters = rayem.resolve(model, records, out=out)
    return clusters, " ".join(json.loads((out / "manifest.json").read_text())["notices"])


def f1(records, clusters):
    table = records.join(clusters, on="record_id")
    both, said, true = (
        table.select((pl.len().over(sets) - 1).sum()).item()
        for sets in (["entity_id", "predicted_entity"], "predicted_entity", "entity_id")
    )
    return 2 * both / (said + true)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("records", "least"),
    [
        pytest.param(tables.branches, 0.995, id="coordinates"),
        pytest.param(tables.only_digits, 0.927, id="digits-as-numbers"),
        pytest.param(tables.half_with_diacritics, 0.99, id="accents-in-some-records"),
        pytest.param(lambda: people(1, CLEAN), 0.965, id="birth-date-as-giveaway"),
    ],
)
def test_every_column_is_used_for_what_it_says(records, least, sweep):
    run = sweep(records())
    assert run.digest.best["f1"] >= least
    assert run.notices == []


@pytest.mark.slow
def test_web_addresses_serve_as_their_hosts_do(sweep):
    """A tenth of the records have no address, and no matcher can place those among the firms of one name."""
    firms = tables.firms()
    hosts = firms.with_columns(pl.col("website").str.replace(r"^https?://", ""))
    with_scheme, without = (sweep(each, name).digest.best["f1"] for name, each in {"a": firms, "b": hosts}.items())
    assert with_scheme == without == pytest.approx(0.906, abs=0.01)


def test_one_foreign_postcode(model, tmp_path):
    records = people(2)
    records[5, "postcode"] = "ZZ9 9ZZ"
    clusters, notices = resolved(model, records, tmp_path)
    assert f1(records, clusters) > 0.95
    assert "'ZZ9 9ZZ' in row 6." in notices
    assert "read as text" not in notices
    with pytest.raises(rayem.InputError, match=r"text where training had numbers.* in row 1\. Mend"):
        rayem.resolve(model, records.with_columns(postcode=pl.lit("ZZ9 9ZZ")))


def test_a_foreign_postcode_in_a_pair_counts_as_blank(model):
    sides = people(2).drop_nulls().head(5).drop("record_id", "entity_id")
    pairs = sides.select(pl.all().name.prefix("left_"), pl.all().name.prefix("right_"))
    foreign, blank = pairs.clone(), pairs.clone()
    foreign[0, "left_postcode"], blank[0, "left_postcode"] = "ZZ9 9ZZ", None
    assert rayem.score(model, foreign).equals(rayem.score(model, blank))


@pytest.mark.parametrize(("born", "postcode"), [("1900-01-01", "99999"), ("1977-07-07", "54321")])
def test_defaults_that_training_never_saw_are_as_blanks(born, postcode, model, tmp_path):
    records = people(2)
    lacks = pl.Series(np.random.default_rng(6).random(records.height) < 0.3)

    def filled_with(**values):
        return records.with_columns(records[name].set(lacks, value) for name, value in values.items())

    clusters, notices = resolved(model, filled_with(born=born, postcode=postcode), tmp_path)
    assert clusters.equals(rayem.resolve(model, filled_with(born=None, postcode=None)))
    assert f1(records, clusters) > 0.85
    assert f"{born!r} as their 'born'" in notices


@pytest.mark.parametrize("word", [None, "unknown"])
def test_rows_that_say_nothing_stay_alone(word, model, tmp_path):
    records = people(2)
    empty = pl.DataFrame({"record_id": [f"x{number}" for number in range(150)]})
    empty = empty.with_columns(town=pl.lit(records["town"].drop_nulls()[0]), first=pl.lit(word), last=pl.lit(word))
    whole = pl.concat([records, empty], how="diagonal_relaxed")
    clusters = rayem.resolve(model, whole, out=tmp_path / "all")
    assert clusters.filter(pl.len().over("predicted_entity") > 1)["record_id"].str.starts_with("r").all()
    links = pl.read_parquet(tmp_path / "all" / "links")
    assert pl.concat([links["left_id"], links["right_id"]]).str.starts_with("r").all()
    own = pl.DataFrame({"left_id": ["x0", "r0"], "right_id": ["x1", "r1"]})
    rayem.resolve(model, whole, candidates=own, out=tmp_path / "own")
    assert pl.read_parquet(tmp_path / "own" / "links")["left_id"].str.head(1).to_list() == ["r"]


def test_columns_named_differently_are_named_in_a_notice_and_in_the_advice(sweep):
    shop, club = two_sources(people(1))
    data = {"shop": shop.rename({"record_id": "customer_no"}), "club": club.rename(OTHER_NAMES)}
    with pytest.raises(rayem.InputError, match=r"no column 'customer_no' for --id.*columns\.aliases"):
        sweep(data, id="customer_no")
    run = sweep(data)
    (notice,) = (each for each in run.notices if each.startswith("Most columns are not compared"))
    assert "`columns.aliases`, as in `{first: [forename], last: [surname], born: [dob], postcode: [zip]}`" in notice
    advice = str(run).splitlines()[-1]
    assert "Only one source has “customer_no”, “first”" in advice
    assert "columns.aliases" in advice


def test_a_column_that_one_source_lacks_is_refused(model):
    crm, shop = two_sources(people(2))
    renamed = {"crm": crm, "shop": shop.rename({"last": "surname"})}
    with pytest.raises(rayem.InputError, match=r"shop.*no column 'last', which this model compares.*columns\.aliases"):
        rayem.resolve(model, renamed)
    paired = rayem.resolve(model, renamed, config={"columns": {"aliases": {"last": ["surname"]}}})
    assert paired.equals(rayem.resolve(model, {"crm": crm, "shop": shop}))


def test_derived_columns_are_stored_with_the_model_and_applied_by_resolve(sweep):
    def sources(seed):
        census, army = two_sources(people(seed).with_columns(pl.col("born").str.head(4).cast(pl.Int64)))
        enlisted = 2020 + pl.int_range(pl.len()) % 5
        return census, army, army.with_columns(date=enlisted * 10000 + 101, age=enlisted - pl.col("born")).drop("born")

    census, _, army = sources(1)
    derived = {"born": {"army": "FLOOR(date / 10000) - age"}, "code": "'#' || postcode"}
    run = sweep({"census": census, "army": army}, config={"columns": {"derived": derived}})
    model = run.folder / "models" / run.digest.best["trial"]
    census, by_hand, army = sources(2)
    clusters = rayem.resolve(model, {"census2": census, "army2": army})
    only_code = {"columns": {"derived": {"code": derived["code"]}}}
    assert clusters.equals(rayem.resolve(model, {"census2": census, "army2": by_hand}, config=only_code))
    assert {"born", "code"} <= {*next(each for each in run.read if each["input"] == "the attributes")["compared"]}


def test_the_advice_names_a_column_that_was_left_out_or_compared_as_amounts(sweep):
    number = pl.col("entity_id").rank("dense")
    room = (number * 7919 % 900 + 100) * pl.int_range(pl.len()).mod(3).clip(0, 1).replace(0, None)
    records = people(1).select("record_id", "entity_id", "first", ref=pl.format("k{}", number), room=room)
    advice = str(sweep(records)).splitlines()[-1]
    assert "Matchers did not read “ref”" in advice
    assert "The numbers in “room” were compared only as amounts" in advice
