"""Sheets as reviewers return them. The reviews are simulated from the true entities."""

import shlex

import numpy as np
import polars as pl
import pytest

import rayem
from tests.cases.people import people

RECORDS = people(2000, seed=1).with_columns(record_id=(pl.int_range(pl.len()) + 4006381333931).cast(pl.String))
IDS = RECORDS["record_id"]
ENTITY = dict(RECORDS["record_id", "entity_id"].rows())
FIGURES = ["tp", "fp", "fn", "precision", "recall", "f1", "f1_low", "f1_high"]


def matches(pairs):
    return np.array([ENTITY[left] == ENTITY[right] for left, right in pairs["left_id", "right_id"].rows()])


def filled(sheet):
    return sheet.with_columns(label=np.where(matches(sheet), "yes", "no"))


@pytest.fixture(scope="module")
def scores():
    pairs = pl.concat(pl.DataFrame({"left_id": IDS[:-step], "right_id": IDS[step:]}) for step in range(1, 9))
    logit = np.random.default_rng(0).normal(np.where(matches(pairs), 2.5, -4.5), 2)
    return pairs.with_columns(score=1 / (1 + np.exp(-logit)))


@pytest.fixture(scope="module")
def sheet(scores):
    return filled(rayem.sample(scores, records=RECORDS))


@pytest.fixture
def figures(scores, tmp_path):
    def audit(*sheets, scores=scores):
        return rayem.audit(list(sheets), scores, out=tmp_path / "run").results.select(FIGURES).row(0, named=True)

    return audit


def test_a_sheet_that_was_sorted_or_saved_by_a_spreadsheet_gives_the_same_estimate(sheet, figures):
    rounded = pl.col("left_id", "right_id").str.replace(r"(\d)(\d{5})\d+", "${1}.${2}E+12")
    for changed in (
        sheet.sort("label", "left_name"),
        sheet.with_columns(rounded, pl.col("sampling_weight").round()),
        pl.concat([sheet, sheet.head(50)]),
    ):
        assert figures(changed) == pytest.approx(figures(sheet))


@pytest.mark.parametrize("words", [("y", "n", "u"), ("Match", "No Match", "Uncertain")])
def test_other_tools_words_are_labels(sheet, figures, words):
    sheet = sheet.with_columns(label=pl.when(pl.col("sample_row") % 25 == 0).then(pl.lit("unsure")).otherwise("label"))
    assert figures(sheet.with_columns(pl.col("label").replace(["yes", "no", "unsure"], words))) == figures(sheet)


def sorted_without_hidden(sheet):
    hidden = ["sampling_weight", "sample_key"]
    return sheet.drop(hidden).sort("label").hstack(sheet[hidden])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.drop("sampling_weight"), "lost 'sampling_weight'"),
        (lambda sheet: sheet.drop("sampling_weight", "sample_key"), "lost 'sampling_weight' and 'sample_key'"),
        (sorted_without_hidden, "no longer fit their rows"),
        (lambda sheet: sorted_without_hidden(sheet.drop("sample_row")), "no longer fit their rows"),
        (lambda sheet: sheet.with_columns(pl.col("label").replace("no", None)), "If a blank means no"),
        (lambda sheet: sheet.filter(label="yes"), "as after a filter"),
        (lambda sheet: sheet.with_columns(pl.col("label").replace("no", "nope")), "yes, no or unsure"),
    ],
    ids=range(7),
)
def test_a_sheet_that_is_no_random_sample_any_more_is_refused(sheet, figures, change, message):
    with pytest.raises(rayem.InputError, match=message):
        figures(change(sheet))


def test_skipped_rows_widen_the_interval_as_far_as_they_could_move_it(sheet, figures):
    skipped = (pl.col("label") == "no") & (pl.col("sample_row") % 2 == 0)
    whole, flattered = figures(sheet), figures(sheet.with_columns(pl.when(~skipped).then("label")))
    assert flattered["f1_low"] < whole["f1_low"] < whole["f1"]


def test_tied_scores_on_a_sheet_that_is_partly_filled(scores, figures):
    tied = scores.with_columns(score=(pl.col("score") > 0.9) * 1.0)
    truth = (matches(tied) & (tied["score"] == 1).to_numpy()).sum() / matches(tied).sum()
    sheet = filled(rayem.sample(tied, records=RECORDS, size=4000))
    partly = sheet.with_columns(pl.when(pl.col("sample_row") <= 2000).then("label"))
    assert figures(partly, scores=tied)["recall"] == pytest.approx(truth, abs=0.05)


def test_reviewers_and_rounds_are_pooled_and_their_disagreements_reported(scores, sheet, figures, tmp_path):
    halves = [sheet.with_columns(pl.when((pl.col("sample_row") > 200) == half).then("label")) for half in (False, True)]
    assert figures(*halves) == pytest.approx(figures(sheet))
    one, two = figures(sheet), figures(sheet, filled(rayem.sample(scores, records=RECORDS, seed=1)))
    assert two["f1_high"] - two["f1_low"] < 0.85 * (one["f1_high"] - one["f1_low"])
    assert two["tp"] + two["fp"] == pytest.approx((scores["score"] > 0.5).sum(), abs=1)
    other = sheet.head(1).with_columns(pl.col("label").replace({"yes": "no", "no": "yes"}))
    notices = rayem.audit(scores, labels=[sheet, other], out=tmp_path / "run").notices
    assert f"1 pairs have both a yes and a no, and count as unsure: {other['left_id'][0]}" in notices[0]


def test_a_sheet_is_no_list_of_all_matches(scores, sheet, tmp_path):
    with pytest.raises(rayem.InputError, match="Give it with --labels"):
        rayem.audit(scores, truth=sheet, out=tmp_path)


@pytest.fixture(scope="module")
def with_false(scores):
    return pl.concat([scores, pl.DataFrame({"left_id": IDS[:1000], "right_id": IDS[1000:], "score": 0.99})])


def test_candidates_that_the_sheet_could_not_have_drawn_are_unseen(scores, with_false, sheet, tmp_path):
    accepted = with_false.filter(pl.col("score") > 0.5)
    for versions in ({"old": scores, "new": with_false}, {"new": with_false}):
        run = rayem.audit(sheet, versions, out=tmp_path)
        row = run.results.filter(matcher="new").row(0, named=True)
        assert row["share_seen"] == pytest.approx(1 - 1000 / accepted.height, abs=0.03)
        assert row["precision_low"] < matches(accepted).mean()
        assert "evidence is missing" in rayem.gate(run, matcher="new", min_precision=0.8).missed[0]


def test_the_gate_gives_the_commands_that_settle_a_release(scores, with_false, sheet, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"old": scores, "new": with_false, "records": RECORDS, "sheet": sheet}.items():
        table.write_csv(f"{name}.csv")
    run = rayem.audit("sheet.csv", ["old.csv", "new.csv"], records="records.csv", out="run")
    reason, advice = rayem.gate(run, matcher="new", baseline="old", max_drop=0.02).missed
    assert ("evidence is missing" in reason, "No label speaks for 100.0%" in reason) == (True, True)
    status, _, errors = command(*shlex.split(advice.partition(": rayem ")[2]))
    assert status == 0
    filled(pl.read_excel("run-sheet.xlsx", drop_empty_cols=False)).write_excel("run-sheet.xlsx")
    assert command(*shlex.split(errors.partition("run: rayem ")[2]))[0] == 0
    (reason,) = rayem.gate("run-sheet-audit", matcher="new", baseline="old", max_drop=0.02).missed
    assert "shown to be worse" in reason


def test_labelled_pairs_do_not_speak_for_the_other_scored_ones(scores, tmp_path):
    some = scores.gather_every(10).drop("score")
    run = rayem.audit(some.with_columns(label=matches(some)), scores, out=tmp_path)
    assert run.results["share_seen"].item() == pytest.approx(0.1, abs=0.02)
    assert not rayem.gate(run, min_f1=0.5)
    assert rayem.gate(run, min_f1=0.5, allow_uncertain=True)
