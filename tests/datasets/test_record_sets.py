"""Several tables, lists of matches, and columns that are nearly numbers."""

import polars as pl
import pytest

import rayem
from rayem.datasets.formats.in_memory import as_input, as_inputs
from rayem.datasets.generators.demo import generate_demo
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.record_sets import RecordFiles
from rayem.notices import Notices

WORDS = [
    f"{a} {b}"
    for a, b in zip(
        ["tarn", "velk", "orle", "mip", "sund", "kaso"], ["pan", "lamp", "rug", "cup", "hat", "box"], strict=True
    )
]
SHOP = pl.DataFrame({"id": range(6), "name": WORDS, "shelf": 1})
WEB = pl.DataFrame({"ID": range(6), "title": WORDS[1:] + WORDS[:1]})
TRUTH = pl.DataFrame({"shop": [1, 2, 3, 4, 5], "web": [0, 1, 2, 3, 4]})


def read(tables, truth=None, **columns):
    files, notices = (
        RecordFiles(as_inputs(tables, "records"), truth if truth is None else as_input(truth, "truth")),
        Notices(),
    )
    return files.read(Columns(**columns), ReadOptions(), notices), notices


def test_columns_are_paired_up_by_name_or_alias_and_the_rest_are_named():
    records, notices = read({"shop": SHOP, "web": WEB}, TRUTH, aliases={"name": "title"})
    assert records.table.group_by("entity_id").agg(pl.col("name").n_unique())["name"].to_list() == [1] * 7
    assert notices.readings[2] == {
        "input": "the tables together",
        "sources": ["shop", "web"],
        "columns_in_common": ["name"],
        "columns_of_one_table": ["shelf"],
    }
    with pytest.raises(rayem.InputError, match=r"no column in common.*aliases"):
        rayem.inspect({"shop": SHOP, "web": WEB}, truth=TRUTH)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (TRUTH["web", "shop"], "give web before shop"),
        (TRUTH.with_columns(web=9), "an id that the records lack, such as '9'"),
        (TRUTH.with_columns(more=1), "two columns of ids"),
        (TRUTH.rename({"shop": "0", "web": "5"}), "may be a match"),
    ],
)
def test_a_list_of_matches_that_may_be_misread_is_refused(truth, message):
    with pytest.raises(rayem.InputError, match=message):
        read({"shop": SHOP, "web": WEB}, truth, aliases={"name": "title"})


def test_a_chain_of_matches_is_one_entity_with_a_notice():
    records, notices = read(SHOP, pl.DataFrame({"left_id": [0, 1, 4], "right_id": [1, 2, 5], "label": [1, 1, 0]}))
    assert records.table["entity_id"].to_list() == ["0", "0", "0", "3", "4", "5"]
    assert "adds 1 matches" in notices[0]


@pytest.mark.parametrize(
    ("cell", "value"), [("1,234.50", 1234.5), ("1.2E+03", 1200), ("NaN", None), ("#DIV/0!", None), ("-", None)]
)
def test_one_odd_cell_leaves_a_column_numbers(cell, value):
    records, _ = read(pl.DataFrame({"id": [1, 2], "entity_id": 1, "price": ["2.5", cell]}))
    assert records.table["price"].to_list() == [2.5, value]


@pytest.mark.parametrize("cell", ["ask us", "1,234"])
def test_a_column_that_a_few_cells_keep_as_text_gets_a_notice(cell):
    records, notices = read(pl.DataFrame({"id": range(20), "entity_id": range(20), "price": ["25"] * 19 + [cell]}))
    assert records.table["price"].dtype == pl.String
    assert f"because of 1 values such as {cell!r}" in notices[0]


def test_a_flag_that_takes_one_value_refuses_two(command, tmp_path):
    generate_demo(100).write_csv(tmp_path / "r.csv")
    status, _, errors = command("inspect", tmp_path / "r.csv", "--entity", "market", "--entity", "entity_id")
    assert (status, errors) == (
        2,
        "Error: --entity takes one value, and was given 2. Give it once.\n",
    )


def test_two_real_catalogues_are_swept_scored_and_audited_by_their_own_ids(real_data, tmp_path, tracking_uri, command):
    abt, buy, truth = (real_data / "tables" / "abt-buy" / f"{name}.csv" for name in ("abt", "buy", "gt"))
    flags = ["--truth", truth, "--test-ratios", 3, "--out", tmp_path / "run", "--tracking-uri", tracking_uri]
    status, _, errors = command("sweep", "--data", abt, "--data", buy, *flags)
    assert (status, "compared: name, description, price" in errors) == (0, True), errors
    run = rayem.report(tmp_path / "run")
    best, pairs = run.digest.best, f"{run.manifest['benchmark']}/pairs/open"
    scores = rayem.score(run.folder / "models" / best["trial"], pairs, records=[abt, buy])
    listed = set(pl.read_csv(truth, separator="|", infer_schema=False).rows())
    assert [row in listed for row in scores["left_id", "right_id"].rows()] == scores["label"].cast(bool).to_list()
    assert set(scores["left_source", "right_source"].rows()) == {("abt", "buy")}
    for records in (None, [buy, abt], f"{run.manifest['benchmark']}/records.parquet"):
        audited = rayem.audit(scores, records=records, threshold=best["threshold"], out=tmp_path / "audit")
        assert audited.results["tp", "fp", "fn"].row(0) == (best["tp"], best["fp"], best["fn"])
