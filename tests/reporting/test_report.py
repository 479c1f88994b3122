"""The report in a real browser, and the result object's other forms."""

import csv
import io
import shutil

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.reporting import exports
from tests.conftest import lacking
from tests.reporting.browser import chromium, open_report

MARKUP = '<img src=x onerror="document.title=1"></script><b>'
AWKWARD = [MARKUP, "=HYPERLINK(1)", "连衣裙", "constructor", "__proto__", "a|b_\\&'\"{{7*7}}"]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        lacking("chromedriver is not on PATH")
    with chromium() as driver:
        yield driver


def generated_pairs(seed, count=30_000):
    """500 groups. The awkward ones are large, and the first matcher misses most of their matches."""
    rng, names = np.random.default_rng(seed), pl.Series([*AWKWARD, *(f"group {n}" for n in range(494))])
    group = np.where(rng.random(count) < 0.1, rng.integers(6, size=count), rng.integers(500, size=count))
    label, left = rng.random(count) < 0.25, np.arange(count)
    sides = {
        "left_id": left,
        "right_id": left + count,
        "left_shop": names.gather(group),
        "right_shop": names.gather(group),
    }
    scores = {
        name: 1 / (1 + np.exp(-rng.normal(np.where(label & (group >= 6), 3, -3), 1 + number / 3)))
        for number, name in enumerate([f"best {MARKUP}", "constructor", *(f"matcher {n}" for n in range(11))])
    }
    return pl.DataFrame(sides | {"label": label}), scores


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (pairs, scores), (valid, valid_scores) = generated_pairs(0), generated_pairs(1, 5000)
    flags = {
        "group": "shop",
        "lenses": "single",
        "show_records": True,
        "out": tmp_path_factory.mktemp("report") / "run",
    }
    return rayem.audit(pairs, scores, valid=valid, valid_scores=valid_scores, **flags)


def test_every_chart_is_drawn_offline_and_markup_stays_text(run, browser):
    assert open_report(browser, run.report) == ([], [])
    charts = browser.find_elements("css selector", ".chart")
    assert [chart.get_attribute("id") for chart in charts] == [f"chart-{name}" for name in run.charts]
    assert set(run.charts) == {"scenarios", "curves", "disparities", "grid", "thresholds", "quadrants"}
    for chart in charts:
        assert len(chart.find_elements("css selector", "g.role-mark > *")) >= 13
        assert chart.size["height"] < 1000
    grid = browser.find_element("id", "chart-grid").get_attribute("textContent")
    assert all(f"shop: {name[:12]}" in grid for name in AWKWARD)
    assert f"best {MARKUP} is the best of 13 on validation" in browser.find_element("tag name", "body").text
    mark = browser.find_element("css selector", "#chart-quadrants g.mark-symbol.role-mark > path")
    browser.execute_script("arguments[0].dispatchEvent(new PointerEvent('pointermove', {bubbles: true}))", mark)
    assert MARKUP in browser.find_element("id", "vg-tooltip-element").get_attribute("textContent")
    assert not browser.find_elements("css selector", "img[src=x]")
    assert browser.title == "rayem: the pairs table"


def test_a_sweeps_report_has_the_open_world_views_and_pictures(
    browser, tiny_vision_model, tracking_uri, tmp_path, cluster
):
    visual = {"name": "visual", "settings": {"picture_model": tiny_vision_model, "epochs": 1}}
    config = {"generate": {"size": 500, "pictures": True}, "matchers": ["rules", visual], "resources": {"workers": 1}}
    flags = {"matches": 20, "train_matches": 40, "test_ratios": "3,10", "group": "market", "show_records": True}
    run = rayem.sweep(config, out=tmp_path / "run", tracking_uri=tracking_uri, **flags)
    assert open_report(browser, run.report) == ([], [])
    assert len(browser.find_elements("css selector", ".chart[data-drawn]")) == len(run.charts) == 9
    assert browser.find_element("css selector", ".mistake img").get_property("naturalWidth") == 96
    assert "On entities that training never saw, at 1:10" in str(run)


def test_the_charts_are_valid_vega_lite(run):
    for chart in run.charts.values():
        assert "vega-lite" in chart.to_dict(validate=True)["$schema"]


def test_the_answer_gives_the_tables_figures(run):
    best = run.results.filter(matcher=f"best {MARKUP}", policy="tuned").row(0, named=True)
    assert f"its F1 is {100 * best['f1']:.1f} ({100 * best['f1_low']:.0f} to {100 * best['f1_high']:.0f})" in str(run)
    assert f"above {best['threshold']:.6g}" in str(run)
    assert "Of 500 groups, 6 surely fall more than 20 points short" in str(run)


def test_the_best_matcher_is_chosen_on_validation_and_not_on_test(tmp_path):
    pairs = pl.DataFrame({"label": [1, 0] * 20, "left_id": range(40), "right_id": range(40, 80)})
    right, wrong = pairs["label"].to_numpy(), 1 - pairs["label"].to_numpy()
    scores = {"lucky": right, "steady": wrong}, {"lucky": wrong, "steady": right}
    run = rayem.audit(pairs, scores[0], valid=pairs, valid_scores=scores[1], out=tmp_path / "run")
    assert "steady is the best of 2 on validation. Its test F1 minus that of the runner-up, lucky, is -" in str(run)


def test_the_report_is_rebuilt_from_the_tables(run, command):
    before = run.report.read()
    run.report.remove()
    assert command("report", run.folder)[:2] == (0, f"{run.report}\n")
    assert run.report.read() == before


def test_record_text_is_left_out_unless_asked_for(tmp_path):
    pairs, scores = generated_pairs(2, 2000)
    pairs = pairs.with_columns(left_note=pl.format("confidential {}", "left_id"), right_note=pl.lit("other"))
    for shown in (False, True):
        run = rayem.audit(pairs, scores["matcher 5"], group="shop", show_records=shown, out=tmp_path / str(shown))
        assert (b"confidential" in run.report.read()) == shown


def test_text_stays_text_in_every_export(run):
    assert "<img" not in run._repr_html_()
    assert "&lt;img" in run._repr_html_()
    assert r"best \<img src=x" in run.to_markdown()
    assert r"best \textless{}img src=x" in run.to_latex()
    table = pl.DataFrame({"name": [AWKWARD[-1]]})
    assert exports.to_markdown(table).splitlines()[-1] == r"""| a\|b\_\\\&'"{{7\*7}} |"""
    assert exports.to_latex(table).splitlines()[-3] == r"""a\textbar{}b\_\textbackslash{}\&'"\{\{7{*}7\}\} \\"""
    groups = {row["group"] for row in csv.DictReader(io.StringIO(run.to_csv("fairness")))}
    assert groups >= {"'=HYPERLINK(1)", MARKUP, "连衣裙"}
    assert exports.to_csv(pl.DataFrame({"gap": [-1.5]})) == "gap\n-1.5\n"
