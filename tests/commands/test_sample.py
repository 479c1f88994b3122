"""`rayem sample`, and the audit of its sheet. Reviews are simulated from the generated entity ids."""

import csv
import zipfile

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.evaluation.reviews import sampling

RECORDS = generate_demo(1500).with_columns(record_id=pl.int_range(pl.len()).cast(pl.String).str.zfill(5))
ENTITY = dict(RECORDS["record_id", "entity_id"].rows())
CELLS = ("tp", "fp", "fn", "tn")


def matches(pairs):
    return np.array([ENTITY[left] == ENTITY[right] for left, right in pairs["left_id", "right_id"].rows()])


@pytest.fixture(scope="module")
def scores():
    pairs = rayem.candidates(RECORDS, neighbours=6)
    logit = np.random.default_rng(0).normal(np.where(matches(pairs), 3, -3), 2.2)
    return pairs.select("left_id", "right_id", score=1 / (1 + np.exp(-logit)))


def filled(sheet):
    return sheet.with_columns(label=np.where(matches(sheet), "yes", "no"))


def figures(run):
    return run.results.row(0, named=True)


def test_a_half_filled_sheet_estimates_the_figures_of_all_candidates(scores, tmp_path):
    truth = figures(rayem.audit(scores.with_columns(label=matches(scores)), out=tmp_path))
    sheet = filled(rayem.sample(scores, records=RECORDS, size=1200))
    assert not {"score", "left_entity_id"} & set(sheet.columns)
    labels = (
        pl.when(pl.int_range(pl.len()) < 600).then("label").when(pl.int_range(pl.len()) < 605).then(pl.lit("Unsure"))
    )
    run = rayem.audit(sheet.with_columns(label=labels), scores, out=tmp_path)
    row = figures(run)
    for name in ("precision", "recall", "f1"):
        assert row[name] - 0.15 < row[f"{name}_low"] < truth[name] < row[f"{name}_high"]
    assert sum(row[cell] for cell in CELLS) == pytest.approx(scores.height, rel=0.05)
    for said in (
        "595 rows have no label",
        "5 rows are marked unsure",
        "1,800 more would halve",
        "recall is only among",
    ):
        assert any(said in notice for notice in run.notices), said


def test_a_sheet_that_is_cut_short_gives_what_one_with_blank_rows_does(scores, tmp_path):
    sheet = filled(rayem.sample(scores, records=RECORDS, size=600))
    blank = sheet.with_columns(pl.when(pl.col("sample_row") <= 300).then("label"))
    halved, with_blanks = (figures(rayem.audit(each, scores, out=tmp_path)) for each in (sheet.head(300), blank))
    assert halved == pytest.approx(with_blanks)
    assert halved["tp"] + halved["fp"] == pytest.approx((scores["score"] > 0.5).sum(), abs=1)
    assert sum(halved[cell] for cell in CELLS) == pytest.approx(scores.height, abs=2)


def test_a_sheet_of_every_pair_gives_the_plain_counts(scores, tmp_path):
    few = scores.head(300)
    sheet = filled(
        rayem.sample(
            pl.concat([few, few.select(left_id="right_id", right_id="left_id", score="score")]), records=RECORDS
        )
    )
    runs = [
        rayem.audit(sheet, few, out=tmp_path / "a"),
        rayem.audit(few.with_columns(label=matches(few)), out=tmp_path / "b"),
    ]
    assert runs[0].results.select(CELLS).equals(runs[1].results.select(CELLS))


def test_a_csv_that_a_spreadsheet_has_saved_again_gives_the_same_figures(scores, tmp_path):
    sheet = filled(rayem.sample(scores, records=RECORDS, size=200, out=tmp_path / "sheet.csv"))
    expected = figures(rayem.audit(sheet, scores, out=tmp_path / "run"))
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row, label in zip(rows, sheet["label"], strict=True):
        row |= {"label": label.upper(), "left_id": int(row["left_id"]), "right_id": int(row["right_id"])}
        row["sampling_weight"] = row["sampling_weight"].replace(".", ",")
    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows[::-1])
    assert figures(rayem.audit(tmp_path / "saved.csv", scores, out=tmp_path / "run")) == pytest.approx(expected)


def test_text_is_never_a_formula_and_labels_are_never_overwritten(scores, tmp_path, command):
    RECORDS.with_columns(title="=1+" + pl.col("title")).write_csv(tmp_path / "records.csv")
    scores.write_csv(tmp_path / "scores.csv")
    line = ["sample", tmp_path / "scores.csv", "--records", tmp_path / "records.csv", "--size", 30, "--out"]
    assert [command(*line, tmp_path / name)[0] for name in ("s.xlsx", "s.csv", "s.csv", "s.txt")] == [0, 0, 2, 2]
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "s.xlsx").read("xl/worksheets/sheet1.xml")
    sheet = pl.read_excel(tmp_path / "s.xlsx", drop_empty_cols=False)
    assert (sheet["left_title"].str.starts_with("=1+").all(), sheet["left_id"].str.len_chars().min()) == (True, 5)
    assert pl.read_csv(tmp_path / "s.csv")["left_title"].str.starts_with("'=1+").all()
    audit = ["audit", tmp_path / "s.xlsx", "--scores", tmp_path / "scores.csv", "--out", tmp_path / "run"]
    assert "no pair has a label yet" in command(*audit)[2]
    filled(sheet).write_excel(tmp_path / "s.xlsx")
    assert command(*audit)[0] == 0


def test_a_small_group_gets_enough_pairs(scores, tmp_path):
    records = RECORDS.with_columns(
        g=pl.when(pl.int_range(pl.len()) < 15).then(pl.lit("rare")).otherwise(pl.lit("usual"))
    )
    sheet = rayem.sample(scores, records=records, size=200, group="g")
    assert (sheet.height, sheet.filter((pl.col("left_g") == "rare") | (pl.col("right_g") == "rare")).height > 30) == (
        200,
        True,
    )
    assert set(rayem.audit(filled(sheet), scores, group="g", out=tmp_path).fairness["group"]) == {"rare", "usual"}


def test_pairs_beyond_the_tools_blocking_show_its_misses(scores, tmp_path):
    blocked = scores.gather_every(2)
    recalls = [
        figures(rayem.audit(filled(rayem.sample(blocked, records=RECORDS, size=900, **flags)), blocked, out=tmp_path))
        for flags in ({}, {"beyond_blocking": True, "neighbours": 6})
    ]
    truth = (matches(blocked) & (blocked["score"] > 0.5).to_numpy()).sum() / matches(scores).sum()
    assert recalls[1]["recall_low"] < truth < recalls[1]["recall_high"] < recalls[0]["recall_low"]


def test_two_tables_that_both_number_their_rows_stay_two(tmp_path):
    tables = {name: pl.DataFrame({"id": range(3), "name": [name + each for each in "xyz"]}) for name in "ab"}
    scores = pl.DataFrame({"left_id": [0, 1, 2], "right_id": [1, 0, 2], "score": [0.9, 0.1, 0.8]})
    sheet = rayem.sample(scores, records=tables).sort("left_id")
    assert sheet["left_name", "right_name"].rows() == [("ax", "by"), ("ay", "bx"), ("az", "bz")]
    run = rayem.audit(sheet.with_columns(label=pl.Series([1, 1, 0])), scores, out=tmp_path)
    assert run.results.select(CELLS).row(0) == (1, 1, 1, 0)


def test_each_pair_is_drawn_as_often_as_its_weight_says():
    rng = np.random.default_rng(0)
    probability = rng.random(60) ** 4
    value = sampling.worth(probability, np.ones(60), probability[None], 0.5)
    chance = sampling.chances(value, 25, sampling.sparse.csr_array(np.eye(60)[:, :1]))
    drawn = np.concatenate([sampling.draw(chance, probability, seed) for seed in range(2000)])
    assert (chance.max(), len(drawn)) == pytest.approx((1, 25 * 2000))
    assert np.bincount(drawn) / 2000 == pytest.approx(chance, abs=0.04)
