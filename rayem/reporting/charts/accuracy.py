"""The open-world paper's views: how F1 falls with the scenario and the ratio, and what pictures give back."""

from typing import Any

import altair as alt
import polars as pl

from rayem.reporting import tables
from rayem.reporting.charts.style import (
    COLOURS,
    POINTS,
    WIDTH,
    Figure,
    by,
    chart_of,
    in_points,
    labelled,
    named_points,
    names_axis,
    of_matchers,
    panels,
    place,
    point_names,
    ratio,
)
from rayem.reporting.digest import Digest
from rayem.reporting.wording import in_full, score_label, threshold_of, with_range
from rayem.schema import ALL_SCENARIOS, ENSEMBLE, SETS

_READS = {"visual": "pictures", "multimodal": "text and pictures"}
_DASHES = [[1, 0], [6, 3], [2, 2]]


_F1_WITH_INTERVAL = {"F1": in_points("f1"), "low": in_points("f1_low"), "high": in_points("f1_high")}


def _intervals(digest: Digest, rows: pl.DataFrame, line: str, series: str) -> Any:
    """Draw F1 at the smallest and the largest ratio: a line for each `order`, and in it a colour for each `step`."""
    rows = rows.filter(pl.col("test_ratio").is_in([rows["test_ratio"].min(), rows["test_ratio"].max()]))
    panel = pl.lit("The whole table") if digest.of_whole_table else "At " + ratio("test_ratio")
    rows = labelled(rows.select(line, series, "order", "step", "test_ratio", panel=panel, **_F1_WITH_INTERVAL), line)
    # Two channels share a legend only where they state one domain.
    known = alt.Scale(domain=rows.sort("step")[series].unique(maintain_order=True).to_list())
    legend = alt.Legend(title=None) if rows[series].n_unique() > 1 else None
    base = chart_of(rows, "step", "test_ratio", "panel").encode(
        names_axis(),
        alt.YOffset(f"{series}:N", sort=by("step"), scale=alt.Scale(padding=1)),
        alt.Color(f"{series}:N", scale=known, legend=legend),
    )
    span = base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", scale=POINTS, title="F1"), x2="high:Q")
    dots = base.mark_point(filled=True, size=70, opacity=1).encode(
        alt.Shape(f"{series}:N", scale=known, legend=legend), x="F1:Q"
    )
    height = rows[line].n_unique() * (18 + 13 * rows[series].n_unique())
    layers = alt.layer(span, dots, width=WIDTH // rows["panel"].n_unique(), height=height)
    return panels(layers, "panel", 2, by("test_ratio"))


def scenarios(digest: Digest) -> Figure:
    rows = of_matchers(digest.selected, digest.top).with_columns(step=place("scenario", ALL_SCENARIOS))
    names = [name for name in ALL_SCENARIOS if name in rows["scenario"]]
    caption = "The lines are 95% intervals."
    if digest.best["policy"] == "tuned":
        caption += " Each test has its own threshold, from validation, which the table gives."
    if names[1:]:
        caption += " The scenarios are " + "; ".join(f"{name}: {digest.meaning(name)}" for name in names) + "."
    only = f"There is one matcher and one test, where F1 is {with_range(digest.best, 'f1')}."
    chart = _intervals(digest, rows, "matcher", "scenario")
    title = "F1 by scenario" if names[1:] else "F1"
    return Figure(title, caption, chart, tables.table_of_tests(digest), only if rows.height == 1 else None)


def ratios(digest: Digest) -> Figure | None:
    rows = digest.results_like_best("scenario", "policy").drop_nulls("train_ratio")
    if rows["test_ratio"].n_unique() < 2 and rows["train_ratio"].n_unique() < 2:
        return None
    merit = pl.col("valid_f1").get(pl.col("test_ratio").arg_max()).over("trial")
    rows = rows.filter(pl.col("trial") == pl.col("trial").get(merit.arg_max()).over("matcher", "train_ratio", "seed"))
    rows = rows.group_by("matcher", "train_ratio", "test_ratio", maintain_order=True).agg(pl.col("f1").mean())
    named = {"trained at": ratio("train_ratio"), "tested at": ratio("test_ratio"), "F1": in_points("f1")}
    rows = labelled(of_matchers(rows, digest.top).with_columns(**named).drop("f1"), "matcher", in_one_line=True)
    steps = alt.Axis(values=rows["test_ratio"].unique().sort().to_list(), labelExpr="'1:' + datum.value")
    lines = (
        chart_of(rows, "train_ratio", "test_ratio")
        .mark_line(point={"size": 60})
        .encode(
            alt.X("test_ratio:Q", scale=alt.Scale(type="log", nice=False, padding=10), axis=steps, title="Test ratio"),
            alt.Y("F1:Q", scale=POINTS),
            alt.Color("trained at:N", sort=by("train_ratio"), legend=alt.Legend(title="Trained at")),
        )
    )
    caption = (
        f"On {digest.meaning(digest.best['scenario'])}. Each point is the mean over seeds, with the settings and the "
        "threshold that were best on validation."
    )
    width = WIDTH // min(max(rows["matcher"].n_unique(), 2), 3)
    chart = panels(lines.properties(width=width, height=170), "label", 3, by("order"))
    table = rows.sort("order", maintain_order=True).select("matcher", *named).cast(pl.String)
    return Figure("F1 against the test and the training ratio", caption, chart, table)


def pictures(digest: Digest) -> Figure | None:
    reading = digest.top.select("matcher", "trial", reads=pl.col("matcher").replace_strict(_READS, default="text"))
    # Where the run has the multimodal matcher's own text half, that is the fair comparison.
    reading = reading.filter(pl.col("matcher") != ENSEMBLE).sort(
        pl.col("matcher") != "cross-encoder", maintain_order=True
    )
    reading = reading.unique("reads", keep="first")
    if reading.height < 2:
        return None
    rows = digest.selected.join(reading.drop("matcher"), on="trial", maintain_order="left").with_columns(
        order=place("scenario", ALL_SCENARIOS),
        step=place("reads", ["text", *_READS.values()]),
        reads=pl.format("{} ({})", "reads", "matcher"),
        ratio=ratio("test_ratio"),
    )
    cells = (
        [row["reads"], row["scenario"], row["ratio"], threshold_of(row), with_range(row, "f1")]
        for row in rows.to_dicts()
    )
    table = tables.text_table(["reads", "scenario", "ratio", "threshold", "F1"], cells)
    chart = _intervals(digest, rows, "scenario", "reads")
    return Figure("Text against pictures", "The lines are 95% intervals.", chart, table)


def curves(digest: Digest) -> Figure | None:
    if not digest.has_threshold:
        return None
    points_of = digest.at_headline("curves").filter(~pl.col("on_grid")).drop_nulls(["precision", "recall"])
    points_of = points_of.select("matcher", "precision", "recall", "threshold", used=False)
    used = digest.top.select("matcher", "precision", "recall", threshold="short_threshold", used=True)
    rows = of_matchers(pl.concat([points_of, used.drop_nulls()]), digest.top).sort("order", "threshold")
    labels = [in_full(value) if used else score_label(value) for value, used in rows["threshold", "used"].rows()]
    rows = rows.with_columns(threshold=pl.Series(labels, dtype=pl.String)).with_row_index("step")
    tenths = rows.filter(pl.col("used") | pl.struct("matcher", (10 * pl.col("recall")).floor()).is_last_distinct())
    marked = pl.when("used").then(pl.col("threshold") + " (used)").otherwise("threshold")
    table = tables.in_words(tenths.select("matcher", marked, "precision", "recall"))
    rows = labelled(rows.with_columns(in_points("precision"), in_points("recall")), "matcher", in_one_line=True)
    base = chart_of(rows, "used", "step").encode(
        alt.X("recall:Q", scale=POINTS, title="Recall (%)"),
        alt.Y("precision:Q", scale=POINTS, title="Precision (%)"),
    )
    names = rows["label"].unique(maintain_order=True).to_list()
    dashes = [_DASHES[number // len(COLOURS) % len(_DASHES)] for number in range(len(names))]
    legend = alt.Legend(title=None, symbolType="stroke", symbolSize=500)
    dashed = alt.StrokeDash("label:N", scale=alt.Scale(domain=names, range=dashes), legend=legend)
    colour = alt.Color("label:N", scale=alt.Scale(domain=names), legend=legend)
    lines = base.mark_line().encode(colour, dashed, order="step:Q")
    dots = base.transform_filter("datum.used").mark_point(size=40, strokeWidth=6, opacity=1).encode(colour)
    chart = alt.layer(lines, dots, width=WIDTH, height=320)
    flat = "No other threshold would find a different share of the matches, so there is no curve to draw."
    is_flat = points_of.filter(pl.col("recall") < 1).select("matcher").is_unique().all()
    caption = f"On {digest.where}. A dot marks the threshold that was used."
    return Figure("Precision against recall", caption, chart, table, flat if is_flat else None)


def leaks(digest: Digest) -> Figure | None:
    rows = digest.table("leaks")
    if not rows.height or rows["seen_records"].has_nulls():
        return None
    seen = {"entities": in_points("seen_entities"), "records": in_points("seen_records")}
    seen["pairs"] = (100 * (pl.col("leaked") + pl.col("leaked_mirrored")) / pl.col("pairs")).clip(0, 100).round(1)
    is_clean = not rows.select(pl.sum_horizontal("^seen_.*$", "leaked", "leaked_mirrored").sum()).item()
    rows = rows.unique("set", keep="first", maintain_order=True).select("set", order=place("set", SETS), **seen)
    rows = rows.unpivot(list(seen), index=["set", "order"], variable_name="of its", value_name="seen in training (%)")
    base = chart_of(rows).encode(
        alt.X("seen in training (%):Q", scale=POINTS), alt.Y("set:N", sort=by("order"), title=None)
    )
    labels = base.mark_text(align="left", dx=3).encode(text="seen in training (%):Q")
    bars = alt.layer(base.mark_bar(color=COLOURS[0]), labels, width=WIDTH // 3 - 20)
    return Figure(
        "What the tests share with training",
        "Each test is at its smallest ratio. What training has seen flatters a matcher, and a seen pair is a leak.",
        panels(bars, "of its", 3, list(seen)),
        tables.leak_table(digest),
        "The tests share no entity, record or pair with training." if is_clean else None,
    )


def costs(digest: Digest) -> Figure | None:
    """Draw F1 against money if every matcher has a price, and otherwise against time."""
    if digest.top.height < 2 or not digest.table("costs").height:
        return None
    rows = of_matchers(digest.top.join(digest.table("costs").drop("matcher"), on="trial"), digest.top)
    is_priced = rows["money_per_million"].fill_null(0).gt(0).all()
    column, title = ("money_per_million", "Money") if is_priced else ("seconds_per_million", "Seconds")
    rows = rows.select("matcher", "order", cost=pl.col(column).round_sig_figs(3), **_F1_WITH_INTERVAL)
    rows = rows.filter(pl.col("cost") > 0).drop_nulls("F1")
    rows = named_points(rows, rows["cost"].log10() / 4, rows["F1"] / 100)
    base = chart_of(rows).encode(
        alt.X("cost:Q", scale=alt.Scale(type="log", padding=50), title=f"{title} for a million pairs"),
    )
    span = base.mark_rule().encode(alt.Y("low:Q", scale=POINTS, title="F1"), y2="high:Q")
    dots = base.mark_point(filled=True, size=70, opacity=1).encode(y="F1:Q")
    chart = alt.layer(span, dots, point_names(base), width=WIDTH, height=240)
    caption = (
        f"On {digest.where}, with 95% intervals. Seconds are those of one worker. Training, and work that is done once "
        "for each record, are left out."
    )
    return Figure("F1 against cost", caption, chart, tables.cost_table(digest))
