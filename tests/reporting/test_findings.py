"""Findings reach the reader, and each sentence agrees with its figures. All pairs here are generated."""

import json
import re

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.evaluation.accuracy.short_thresholds import shortest
from rayem.reporting.answer.choice import difference_in_words
from rayem.reporting.mistakes import compared
from rayem.reporting.wording import chart_labels, with_range
from tests.reporting.browser import open_report, shown

COUNTRIES = np.array(["Chile", "Kenya", "Nepal"])


def labelled(count, **columns):
    rows = np.arange(count)
    return pl.DataFrame({"left_id": rows, "right_id": rows + count, "label": rows % 4 == 0} | columns)


@pytest.fixture(scope="module")
def across(tmp_path_factory):
    """The matcher misses every match across countries, which are one in twelve."""
    rng = np.random.default_rng(0)
    left, is_across = rng.integers(3, size=8000), rng.random(8000) < 1 / 12
    pairs = labelled(8000, left_country=COUNTRIES[left], right_country=COUNTRIES[(left + is_across) % 3])
    score = np.where(pairs["label"].to_numpy() & ~is_across, 0.9, 0.1)
    return rayem.audit(pairs, score, group="country", out=tmp_path_factory.mktemp("across") / "run")


def test_an_unfair_verdict_of_the_pairwise_lens_reaches_the_answer(across, browser):
    assert across.fairness.filter(verdict="unfair", measure="TPRP")["lens"].to_list() == ["pairwise"] * 3
    assert across.results["quadrant", "worst_disparity"].row(0) == ("accurate, unfair", pytest.approx(0.92, abs=0.02))
    assert open_report(browser, across.report) == ([], [])
    for name in ("Chile with Kenya", "Chile with Nepal", "Kenya with Nepal"):
        assert f"“country: {name}”" in shown(browser, ".answer")[0]
        assert any(name in title for title in shown(browser, "#detail .listing td:first-child"))
    assert "usual test pairs" not in across.report.read().decode()


def test_the_gate_names_the_unfair_verdicts_that_it_did_not_judge(across):
    for limits in ({"max_disparity": 0.2}, {"min_f1": 0.5}):
        decision = rayem.gate(across, **limits)
        assert (decision.passed, len(decision.unjudged)) == (True, 3)
        assert all("--lens pairwise --measures TPRP" in line for line in decision.unjudged)
    decision = rayem.gate(across, max_disparity=0.2, lens="pairwise")
    assert (decision.passed, decision.unjudged) == (False, [])


def test_a_chart_with_nothing_to_show_is_a_sentence_and_dark_mode_is_declined(across, browser):
    open_report(browser, across.report)
    assert not shown(browser, "#chart-scenarios, #chart-quadrants")
    assert "The verdict on its groups is unfair." in shown(browser, "#figure-quadrants")[0]
    assert browser.execute_script("return getComputedStyle(document.documentElement).colorScheme") == "light only"


@pytest.mark.parametrize(("count", "verdict"), [(800, "uncertain"), (40_000, "fair")])
def test_a_matcher_is_not_called_fair_while_a_group_is_too_small_to_judge(count, verdict, browser, tmp_path):
    """Both shops lose a tenth of their matches, so their disparities are within the limit at either size."""
    rows = np.arange(count)
    pairs = labelled(count, shop=(rows // 4 % 2).astype(str))
    score = np.where(pairs["label"].to_numpy() & (rows // 8 % 10 > 0), 0.9, 0.1)
    run = rayem.audit(pairs, score, group="shop", out=tmp_path)
    assert set(run.fairness.filter(measure="TPRP", lens="single")["verdict"]) == {"fair"}
    assert ("too small to judge" in str(run)) == (verdict == "uncertain")
    open_report(browser, run.report)
    assert f"The verdict on its groups is {verdict}." in shown(browser, "#figure-quadrants")[0]


def test_small_groups_above_the_limit_come_before_fair_ones_and_leave_the_matcher_uncertain(browser, tmp_path):
    shop = np.where((rows := np.arange(20_000)) < 36, -1 - rows // 4, rows // 4 % 30).astype(str)
    pairs = labelled(20_000, shop=shop)
    score = np.where(pairs["label"].to_numpy() & (rows >= 36) & (rows % 404 > 0), 0.9, 0.1)
    run = rayem.audit(pairs, {"one": score, "two": score}, group="shop", out=tmp_path)
    open_report(browser, run.report)
    assert set(shown(browser, ".listing td:first-child")[:9]) == {f"shop: {-number}" for number in range(1, 10)}
    for name in ("disparities", "grid"):
        assert all(f"shop: {-number}" in shown(browser, f"#chart-{name} text") for number in range(1, 10))
    marks = browser.find_elements("css selector", "#chart-quadrants .mark-symbol.role-mark path")
    assert ["verdict: uncertain" in mark.get_attribute("aria-label") for mark in marks] == [True, True]
    assert "one and two tie for the best F1" in str(run)
    assert "highest" not in str(run)


@pytest.mark.parametrize(
    ("match", "other", "expected"), [(0.9999934, 0.999992, "0.999993"), (0.0, 0.0, "-0.1"), (0.75, 0.32, "0.5")]
)
def test_a_threshold_is_the_shortest_number_with_the_same_decisions(match, other, expected, browser, tmp_path):
    pairs = labelled(40)
    score = np.where(pairs["label"], match, other)
    run = rayem.audit(pairs, score, valid=pairs, valid_scores=score, out=tmp_path)
    open_report(browser, run.report)
    assert f"its score is above {expected}." in shown(browser, ".answer")[0]
    assert (score > float(expected)).tolist() == (score > run.digest.best["threshold"]).tolist()


def test_the_lead_has_five_sentences_and_a_slice_has_its_examples(browser, tmp_path):
    shop = pl.Series(np.tile(["<b>north</b>", "south", "east"], 1000))
    pairs = labelled(3000, left_shop=shop, right_shop=shop)
    missed = np.random.default_rng(0).random(3000) < np.where(shop == "<b>north</b>", 0.5, 0.05)
    run = rayem.audit(pairs, 1.0 * (pairs["label"].to_numpy() & ~missed), show_records=True, out=tmp_path)
    assert open_report(browser, run.report) == ([], [])
    sentences = re.split(r"(?<=\.) ", shown(browser, ".lead")[0])
    assert len(sentences) == 5
    assert max(len(each.split()) for each in sentences) <= 20
    assert sentences[2].startswith("Records where shop is “<b>north</b>” get")
    assert shown(browser, ".slices td")[:3] == ["shop is “<b>north</b>”", "33.3%", "misses"]
    assert shown(browser, ".example td").count("<b>north</b>") == 4


def test_a_short_threshold_never_changes_a_decision():
    rng = np.random.default_rng(0)
    for scale in 10.0 ** rng.integers(-25, 8, 300):
        below, threshold, above = np.sort(rng.choice([0, 1, -1]) + scale * rng.normal(size=3))
        short = shortest(threshold, lambda other, low=below, high=above: low <= other < high)
        assert short == threshold or below <= short < above


def test_records_that_differ_after_300_characters_show_where(browser, tmp_path):
    start = "The same long description. " * 20
    pairs = labelled(4, left_note=[f"{start}in red"] * 4, right_note=[f"{start}in blue"] * 4)
    run = rayem.audit(pairs, [0.9, 0.8, 0.1, 0.1], show_records=True, out=tmp_path)
    open_report(browser, run.report)
    assert (shown(browser, "mark"), shown(browser, ".cut")) == (["red", "blue"], ["[…] "] * 2)
    assert "It makes 1 false match." in str(run)


def test_values_that_differ_never_look_the_same():
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = "".join(rng.choice([*"ab 连."], rng.integers(1, 900)))
        place = rng.integers(len(text))
        other = text[:place] + rng.choice(["", "a", "b ", "裙"]) + text[place + 1 :]
        kinds = [kind for each in (compared(text, other), compared(other, text)) for _, kind in each]
        assert ("differs" in kinds) == (text != other)
        assert "cut" in kinds or len(text) <= 300


@pytest.mark.parametrize(
    ("figures", "differ", "said"),
    [
        ((0.021, 0.0192, 0.0224), True, "2.1 points (1.9 to 2.2) above b. That is more than chance explains."),
        ((-0.0001, -0.01, 0.01), False, "0.01 points (-1.0 to 1.0) below b. The interval includes 0"),
        ((0.029, 0.01, 0.05), False, "2.9 points (1.0 to 5.0) above b. Where this many matchers are compared"),
        ((-0.0, -0.01, 0.01), False, "the same as b."),
    ],
)
def test_a_difference_is_worded_as_its_figures_allow(figures, differ, said):
    gap = dict(zip(("difference", "difference_low", "difference_high"), figures, strict=True))
    assert difference_in_words(gap | {"differ": differ}, "F1", "b").startswith(f"F1 is {said}")


def test_a_figure_is_only_0_or_100_where_it_is():
    assert with_range({"f1": 0.99996, "f1_low": -0.0, "f1_high": 1.0}, "f1") == "99.996 (0.0 to 100.0)"


def test_a_ratio_is_not_called_points_and_escapes_reach_no_reader(tmp_path):
    pairs = labelled(2000, shop=np.repeat(["good", "bad\x1b[2J\u202e"], 1000))
    score = np.where(pairs["label"].to_numpy() & ((rows := np.arange(2000)) < 1200), 0.9, rows / 10_000)
    run = rayem.audit(pairs, {"new\x1b]0;x\x07": score}, group="shop", disparity="ratio", out=tmp_path)
    assert "a relative disparity of 66.7%" in str(run)
    assert "points" not in str(run)
    charts = json.dumps([chart.to_dict(validate=False) for chart in run.charts.values()])
    for text in (str(run), run.to_markdown(), run.to_latex(), run._repr_html_(), charts):
        assert "bad" in text
        assert not re.search(r"[\x1b\x07\u202e]|u001b", text)


def test_long_names_keep_the_part_that_tells_them_apart():
    names = [
        f"venue: proceedings of the international conference on {each}, in their yearly form"
        for each in ("bees", "cats")
    ]
    assert [each in label for each, label in zip(("bees", "cats"), chart_labels(names).values(), strict=True)] == [
        True
    ] * 2
    assert len(set(chart_labels(["a b", "a  b", "a\tb", "a" * 90, "a" * 91]).values())) == 5
