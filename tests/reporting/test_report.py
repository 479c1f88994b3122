"""The report in a real browser, and the result object's other forms."""

import csv
import io
import re
import shlex

import numpy as np
import polars as pl
import pytest
from selenium.webdriver import Keys

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.reporting import exports
from tests.experiments.own_matchers import Raises
from tests.reporting.browser import choose, cut_off, open_report, shown

A4 = 688
"""The pixels between the margins of a printed page."""
MARKUP = '<img src=x onerror="document.title=1"></script><b>'
AWKWARD = [MARKUP, "=HYPERLINK(1)", "连衣裙", "constructor", "__proto__", "a|b_\\&'\"{{7*7}}"]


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
    charts = browser.find_elements("css selector", ".chart[data-drawn]")
    assert {chart.get_attribute("id") for chart in charts} == {f"chart-{name}" for name in run.charts}
    assert len(shown(browser, ".figure + details > summary")) == len(charts)
    assert set(run.charts) == {"scenarios", "curves", "disparities", "grid", "thresholds", "quadrants"}
    for chart in charts:
        assert len(chart.find_elements("css selector", "g.role-mark > *")) >= 13
        assert chart.size["height"] < 1100
    grid = browser.find_element("id", "chart-grid").get_attribute("textContent")
    assert all(name[:4] in grid for name in AWKWARD)
    assert f"best {MARKUP} is the best of 13 on validation" in browser.find_element("tag name", "body").text
    mark = browser.find_element("css selector", "#chart-quadrants g.mark-symbol.role-mark > path")
    browser.execute_script("arguments[0].dispatchEvent(new PointerEvent('pointermove', {bubbles: true}))", mark)
    assert MARKUP in browser.find_element("id", "vg-tooltip-element").get_attribute("textContent")
    assert not browser.find_elements("css selector", "img[src=x]")
    assert browser.title == "rayem: the pairs table"


@pytest.mark.parametrize(("width", "medium"), [(390, "screen"), (A4, "print")])
def test_nothing_is_cut_off_on_a_phone_or_on_paper(run, browser, width, medium):
    assert cut_off(browser, run.report, width, medium) == []


def test_one_choice_of_matcher_and_of_group_drives_the_page(run, browser):
    open_report(browser, run.report)
    choose(browser, "matcher", "matcher 9")
    assert {"Why matcher 9 may fail these groups", "The worst mistakes of matcher 9"} <= set(shown(browser, "h3"))
    assert not any("best <" in heading for heading in shown(browser, "h3"))
    assert len(shown(browser, "#detail .chart[data-drawn]")) == 1
    choose(browser, "group", "shop: __proto__")
    assert set(shown(browser, ".listing td:first-child")) == {"shop: __proto__"}
    own = run.fairness.filter(matcher="matcher 9", policy="tuned", group="__proto__", measure="TPRP").row(0, named=True)
    assert f"{100 * own['rate']:.1f}%" in shown(browser, ".listing td")
    assert {"shop: __proto__" in title for title in shown(browser, ".mistake > p")} == {True}


def test_the_table_of_all_groups_sorts_and_filters_by_keyboard(run, browser):
    open_report(browser, run.report)
    table = browser.find_element("css selector", ".listing")

    def column(number):
        return shown(browser, f".listing:has(th:nth-child(7)) td:nth-child({number})")

    assert set(column(1)[:6]) <= {f"shop: {name}" for name in AWKWARD}
    assert column(7)[:6] == ["unfair"] * 6
    assert "These are 25 of 1,000 rows." in table.text
    table.find_element("xpath", ".//button[.='pairs']").send_keys(Keys.ENTER, Keys.ENTER)
    most = run.fairness.filter(pl.col("measure").is_in(["TPRP", "PPVP"]), matcher=f"best {MARKUP}", policy="tuned")
    assert column(4) == [f"{each:,}" for each in most["support"].sort(descending=True).head(25)]
    table.find_element("tag name", "input").send_keys("group 493")
    assert column(1) == ["shop: group 493"] * 2


@pytest.mark.slow
def test_a_sweep_with_seeds_pictures_a_cascade_and_a_failed_trial_is_reported(
    browser, tiny_vision_model, tracking_uri, tmp_path
):
    pictures = {"name": "visual", "settings": {"picture_model": tiny_vision_model, "epochs": 1}}
    cascade = {"name": "cascade", "settings": {"cheap": "rules", "neural": "logistic", "ratio": 10, "max_share": 0.5}}
    config = {"generate": {"size": 500, "pictures": True}, "matchers": [cascade, pictures, Raises], "folds": "never"}
    flags = {"matches": 20, "train_matches": 40, "test_ratios": "3,10", "group": "market", "show_records": True}
    config |= {"seeds": [0, 1]}
    run = rayem.sweep(config, out=tmp_path / "run", tracking_uri=tracking_uri, scenarios="vanilla,open", **flags)
    assert cut_off(browser, run.report, 390) == cut_off(browser, run.report, A4, "print") == []
    assert {"ratios", "pictures", "costs", "leaks"} <= set(run.charts)
    assert "Its 2 trials, over 2 seeds, have a test F1 from" in str(run)
    assert "On entities that training never saw, at 1:10, with a threshold of" in str(run)
    assert re.search("On the usual test pairs, at 1:3, with a threshold of -?[0-9]", str(run))
    assert sum("failed: " in each and "no such luck" in each for each in shown(browser, "li")) == 2
    choose(browser, "matcher", "cascade")
    assert "What the cascade passed on" in shown(browser, "h3")
    choose(browser, "matcher", "visual")
    assert "What the cascade passed on" not in shown(browser, "h3")
    assert browser.find_element("css selector", ".matcher:not([hidden]) img").get_property("naturalWidth") == 96


def test_a_whole_tables_report_has_its_losses_thresholds_sizes_and_entities(browser, tmp_path):
    records = generate_demo(600)
    links = rayem.candidates(records.drop("entity_id"), neighbours=5).rename({"similarity": "score"})
    run = rayem.audit(links, records=records, whole_table=True, group="market", show_records=True, out=tmp_path)
    assert cut_off(browser, run.report, 390) == cut_off(browser, run.report, A4, "print") == []
    assert all(shown(browser, f"#chart-{name} g.role-mark > *") for name in ("losses", "cuts", "sizes"))
    assert any("split: its" in each for each in shown(browser, ".entity > p"))
    sizes = run.table("cluster_sizes").filter(policy="tuned")
    assert sizes["share_in_clusters", "share_in_entities"].sum().row(0) == pytest.approx((1, 1))
    last = sizes.filter(pl.col("clusters") > 0).row(-1, named=True)
    assert last["least"] <= run.digest.best["largest_cluster"] <= last["most"]


def test_a_group_within_the_limit_has_examples_and_a_reload_or_a_link_keeps_the_choices(run, browser):
    open_report(browser, run.report)
    rows = run.digest.of_matcher("matcher 9").served_by_best.filter(pl.col("fn") + pl.col("fp") > 0, ~pl.col("exceeds"))
    group = rows["name"][-1]
    choose(browser, "matcher", "matcher 9")
    choose(browser, "group", group)
    link = browser.current_url
    for step in (browser.refresh, lambda: (browser.get("about:blank"), browser.get(link))):
        step()
        assert "The worst mistakes of matcher 9" in shown(browser, "h3")
        assert {group in title for title in shown(browser, ".mistake > p")} == {True}


def test_print_opens_every_section_and_says_what_it_leaves_out(run, browser):
    open_report(browser, run.report)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        browser.execute_script("dispatchEvent(new Event('beforeprint'))")
        assert not browser.find_elements("css selector", "details:not([open])")
        assert "These are 200 of 1,000 rows. The file report.html has the rest." in shown(browser, "[role=status]")
        assert "printed for the choice above" in shown(browser, ".on-paper")[0]
        browser.execute_script("dispatchEvent(new Event('afterprint'))")
        assert "These are 25 of 1,000 rows." in shown(browser, "[role=status]")
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def test_a_merged_cluster_shows_the_field_that_differs_and_the_link_that_joined_it(browser, tmp_path):
    """Entities are merged two by two: the small ones by a sure link, and the large ones by a doubtful one."""
    entity = np.repeat(np.arange(40), [2] * 20 + [4] * 20)
    rows = np.arange(len(entity))
    note = "The same long description. " * 4
    records = pl.DataFrame({"record_id": rows, "entity_id": entity, "note": note, "code": [f"k{n}" for n in entity]})
    # Neither a change of case nor a blank sets two entities apart.
    records = records.with_columns(town=pl.Series(["Leeds", "LEEDS", None]).gather(rows % 3))
    wrong = [(row, row + 1, 0.99) for row in range(1, 40, 4)] + [(row, row + 1, 0.77) for row in range(43, 120, 8)]
    right = [(row, row + 1, 0.9) for row in range(len(rows) - 1) if entity[row] == entity[row + 1]]
    links = pl.DataFrame(wrong + right, schema=["left_id", "right_id", "score"], orient="row")
    flags = {"records": records, "whole_table": True, "threshold": 0.5, "clustering": "components"}
    run = rayem.audit(links, show_records=True, out=tmp_path / "shown", **flags)
    assert open_report(browser, run.report) == ([], [])
    assert "its cluster has 8 records of 2 entities" in shown(browser, ".entity > p")[0]
    ends = re.search(r"(\d+) with (\d+), score 0.77", shown(browser, ".entity .links")[0]).groups()
    assert set(shown(browser, ".entity:first-child mark")) == {f"k{entity[int(end)]}" for end in ends}
    assert "as are 15 more pairs" in shown(browser, ".mistake > p")[0]
    assert run.digest.of_best("mistakes")["harm"].is_sorted(descending=True)
    open_report(browser, rayem.audit(links, out=tmp_path / "private", **flags).report)
    assert "--show-records" in shown(browser, ".caption:has(+ .entities)")[0]
    assert note not in browser.page_source


def test_every_group_of_a_run_of_clusters_has_its_most_harmful_mistake(browser, tmp_path):
    """Each cluster merges two equal entities. A rare shop has one record in the middle of the two largest clusters."""
    entity = np.repeat(np.arange(16), np.repeat([3, 4, 5, 6, 7, 8, 9, 10], 2))
    rows = np.arange(len(entity))
    shop = np.where(np.isin(rows, [70, 88]), "rare", "common")
    records = pl.DataFrame({"record_id": rows, "entity_id": entity, "shop": shop, "tool": entity // 2})
    alone = pl.DataFrame({"record_id": [200, 201], "entity_id": 99, "shop": "flawless", "tool": 99})
    run = rayem.audit(pl.concat([records, alone], how="vertical_relaxed"), predicted="tool", group="shop", out=tmp_path)
    assert open_report(browser, run.report) == ([], [])
    choose(browser, "group", "shop: rare")
    assert re.findall(r"as are (\d+) more", " ".join(shown(browser, ".mistake > p"))) == ["99", "80"]
    choose(browser, "group", "shop: flawless")
    assert shown(browser, ".mistakes [role=status]") == ["The labels show no mistake in this group."]
    assert shown(browser, ".listing:not(:has(th:nth-child(4))) td") == ["shop: flawless", "1", "10"]


@pytest.fixture(scope="module")
def two_matchers(tmp_path_factory):
    """Only the second matcher misses the matches across the two shops."""
    rows = np.arange(3000)
    is_across = rows < 300
    left, right = np.where(rows % 2, "a", "b"), np.where((rows % 2 == 1) != is_across, "a", "b")
    pairs = pl.DataFrame({"left_shop": left, "right_shop": right, "label": rows % 3 > 0})
    right_scores = (rows % 3 > 0) & (rows % 50 > 1)
    scores = {"even": 1.0 * right_scores, "uneven": 1.0 * (right_scores & ~is_across)}
    return rayem.audit(pairs, scores, group="shop", out=tmp_path_factory.mktemp("two") / "a run")


def test_a_pair_of_groups_is_offered_only_for_a_matcher_that_has_its_examples(two_matchers, browser):
    (across,) = two_matchers.digest.unlisted_groups
    open_report(browser, two_matchers.report)
    choose(browser, "matcher", "uneven")
    choose(browser, "group", across)
    browser.refresh()
    assert {across in title for title in shown(browser, ".mistake > p")} == {True}
    choose(browser, "matcher", "even")
    assert [each.text for each in browser.find_elements("css selector", "#group option:disabled")] == [across]
    assert shown(browser, ".mistake > p")


def test_the_lead_has_five_sentences_and_the_advised_gate_passes_as_printed(two_matchers, browser, command):
    open_report(browser, two_matchers.report)
    (lead,) = shown(browser, ".lead")
    assert len(re.findall(r"\.( [A-Z“]|$)", lead)) == 5
    (advised,) = (each for each in shown(browser, ".answer code") if each.startswith("rayem "))
    assert command(*shlex.split(advised)[1:])[0] == 0


def test_the_charts_are_valid_vega_lite(run):
    for chart in run.charts.values():
        assert "vega-lite" in chart.to_dict(validate=True)["$schema"]


def test_the_answer_gives_the_tables_figures(run):
    best = run.results.filter(matcher=f"best {MARKUP}", policy="tuned").row(0, named=True)
    assert f"its F1 is {100 * best['f1']:.1f} ({100 * best['f1_low']:.1f} to {100 * best['f1_high']:.1f})" in str(run)
    assert f"Its precision is {100 * best['precision']:.1f}%" in str(run)
    assert f"above {best['short_threshold']}." in str(run)
    assert "6 groups are shown to be treated unfairly" in str(run)


def test_the_best_matcher_is_chosen_on_validation_and_not_on_test(tmp_path):
    pairs = pl.DataFrame({"label": [1, 0] * 20, "left_id": range(40), "right_id": range(40, 80)})
    right, wrong = pairs["label"].to_numpy(), 1 - pairs["label"].to_numpy()
    scores = {"lucky": right, "steady": wrong}, {"lucky": wrong, "steady": right}
    run = rayem.audit(pairs, scores[0], valid=pairs, valid_scores=scores[1], out=tmp_path / "run")
    assert "steady is the best of 2 on validation. On test, its F1 is 66.7 points" in str(run)
    assert "below that of the runner-up, lucky" in str(run)


def test_the_report_is_rebuilt_from_the_tables(run, command):
    before = run.report.read()
    run.report.remove()
    assert command("report", run.folder)[:2] == (0, f"{run.report}\n")
    assert run.report.read() == before


def test_record_text_is_left_out_unless_asked_for(tmp_path):
    pairs, scores = generated_pairs(2, 2000)
    pairs = pairs.with_columns(left_note=pl.format("confidential {}", "left_id"), right_note=pl.lit("other"))
    for with_text in (False, True):
        run = rayem.audit(
            pairs, scores["matcher 5"], group="shop", show_records=with_text, out=tmp_path / str(with_text)
        )
        assert (b"confidential" in run.report.read()) == with_text
        assert run.table("mistakes").filter(group="overall").height == 10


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
