"""The open-world paper's views: how F1 falls with the scenario and the ratio, and what pictures give back."""

from typing import Any

import altair as alt
import polars as pl

from rayem.reporting.charts.style import POINTS, WIDTH, Figure, by, data, of_matchers, place, points, ratio, tips
from rayem.reporting.digest import SCENARIO_MEANINGS, Digest
from rayem.schema import ALL_SCENARIOS, ENSEMBLE, GIVEN_CLUSTERS, SETS, TABLE_CLUSTERS

_READS = {"visual": "pictures", "multimodal": "text and pictures"}
_DASHES = [[1, 0], [6, 3], [2, 2]]


def _f1_rows(rows: pl.DataFrame, *kept: str | pl.Expr) -> pl.DataFrame:
    """At the smallest and the largest ratio."""
    ends = rows.filter(pl.col("test_ratio").is_in([rows["test_ratio"].min(), rows["test_ratio"].max()]))
    figures = {"F1": points("f1"), "low": points("f1_low"), "high": points("f1_high")}
    return ends.select(*kept, "scenario", "test_ratio", ratio=ratio("test_ratio"), **figures)


def _intervals(rows: pl.DataFrame, line: str, series: str) -> Any:
    """F1 with its interval: a line per `order`, and in it a colour per `step`."""
    # Two channels share a legend only where they state one domain.
    known = alt.Scale(domain=rows.sort("step")[series].unique(maintain_order=True).to_list())
    legend = alt.Legend(orient="top", title=None) if rows[series].n_unique() > 1 else None
    base = alt.Chart().encode(
        alt.Y(f"{line}:N", sort=by("order"), title=None, scale=alt.Scale(paddingInner=0.3)),
        alt.YOffset(f"{series}:N", sort=by("step")),
        alt.Color(f"{series}:N", scale=known, legend=legend),
        tooltip=tips(rows, "step", "test_ratio"),
    )
    span = base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", scale=POINTS, title="F1"), x2="high:Q")
    dots = base.mark_point(filled=True, size=70, opacity=1).encode(
        alt.Shape(f"{series}:N", scale=known, legend=legend), x="F1:Q"
    )
    height = rows[line].n_unique() * (10 + 13 * rows[series].n_unique())
    layers = alt.layer(span, dots, data=data(rows)).properties(width=WIDTH // rows["ratio"].n_unique(), height=height)
    return layers.facet(column=alt.Column("ratio:N", sort=by("test_ratio"), title=None))


def scenarios(digest: Digest) -> Figure:
    rows = _f1_rows(of_matchers(digest.selected, digest.top), "matcher", "order")
    rows = rows.with_columns(step=place("scenario", ALL_SCENARIOS))
    meanings = "; ".join(f"{name}: {SCENARIO_MEANINGS[name]}" for name in ALL_SCENARIOS if name in rows["scenario"])
    caption = f"At the {digest.best['policy']} threshold, with 95% intervals. The scenarios are {meanings}."
    return Figure.of("F1 by scenario", caption, _intervals(rows, "matcher", "scenario"))


def ratios(digest: Digest) -> Figure | None:
    rows = digest.table("results").filter(scenario=digest.best["scenario"], policy=digest.best["policy"])
    rows = rows.drop_nulls("train_ratio")
    if rows["test_ratio"].n_unique() < 2 and rows["train_ratio"].n_unique() < 2:
        return None
    merit = pl.col("valid_f1").get(pl.col("test_ratio").arg_max()).over("trial")
    rows = rows.filter(pl.col("trial") == pl.col("trial").get(merit.arg_max()).over("matcher", "train_ratio", "seed"))
    rows = rows.group_by("matcher", "train_ratio", "test_ratio", maintain_order=True).agg(pl.col("f1").mean())
    named = {"trained at": ratio("train_ratio"), "tested at": ratio("test_ratio"), "F1": points("f1")}
    rows = of_matchers(rows, digest.top).with_columns(**named).drop("f1")
    steps = alt.Axis(values=rows["test_ratio"].unique().sort().to_list(), labelExpr="'1:' + datum.value")
    lines = alt.Chart(data(rows), width=WIDTH // min(max(rows["matcher"].n_unique(), 2), 4), height=170).encode(
        alt.X("test_ratio:Q", scale=alt.Scale(type="log", nice=False, padding=10), axis=steps, title="Test ratio"),
        alt.Y("F1:Q", scale=POINTS),
        alt.Color("trained at:N", sort=by("train_ratio"), legend=alt.Legend(orient="top", title="Trained at")),
        tooltip=tips(rows, "train_ratio", "test_ratio"),
    )
    caption = (
        f"On {SCENARIO_MEANINGS[digest.best['scenario']]}: the mean over seeds of the best settings on validation."
    )
    chart = lines.mark_line(point={"size": 60}).facet(alt.Facet("matcher:N", sort=by("order"), title=None), columns=4)
    return Figure.of("F1 against the test and the training ratio", caption, chart)


def pictures(digest: Digest) -> Figure | None:
    reading = digest.top.select("matcher", "trial", reads=pl.col("matcher").replace_strict(_READS, default="text"))
    # Where the run has the multimodal matcher's own text half, that is the fair comparison.
    reading = reading.filter(pl.col("matcher") != ENSEMBLE).sort(
        pl.col("matcher") != "cross-encoder", maintain_order=True
    )
    if (reading := reading.unique("reads", keep="first")).height < 2:
        return None
    rows = digest.selected.join(reading.drop("matcher"), on="trial")
    kept = {"order": place("scenario", ALL_SCENARIOS), "step": place("reads", ["text", *_READS.values()])}
    rows = _f1_rows(rows.with_columns(**kept, reads=pl.format("{} ({})", "reads", "matcher")), "reads", *kept)
    return Figure.of("Text against pictures", "With 95% intervals.", _intervals(rows, "scenario", "reads"))


def cuts(digest: Digest) -> Figure | None:
    best = digest.best
    if best["scenario"] != TABLE_CLUSTERS or best["clustering"] == GIVEN_CLUSTERS:
        return None
    rows = digest.table("curves").filter("on_grid", trial=best["trial"])
    rows = rows.select("scenario", "threshold", F1=points("f1"), largest="largest_cluster")
    base = alt.Chart(width=WIDTH).encode(alt.X("threshold:Q", title="Threshold"), tooltip=tips(rows))
    chosen = (
        alt.Chart(data(pl.DataFrame({"threshold": [best["threshold"]]})))
        .mark_rule(strokeDash=[4, 3])
        .encode(x="threshold:Q")
    )
    legend = alt.Legend(orient="top", title=None, symbolType="stroke")
    f1 = (
        base.properties(data=data(rows), height=220)
        .mark_line()
        .encode(
            alt.Y("F1:Q", scale=POINTS),
            alt.Color("scenario:N", legend=legend),
            alt.StrokeDash("scenario:N", legend=legend),
        )
    )
    sizes = base.properties(data=data(rows.drop_nulls("largest")), height=110).mark_line(color="#000000")
    sizes = sizes.encode(alt.Y("largest:Q", scale=alt.Scale(type="log"), title="Largest cluster"))
    caption = f"For {best['matcher']}, on the test entities. The dashed rule marks the threshold of the clusters."
    return Figure.of("Links and clusters against the threshold", caption, alt.vconcat(f1 + chosen, sizes + chosen))


def curves(digest: Digest) -> Figure | None:
    if digest.best["clustering"] == GIVEN_CLUSTERS:
        return None
    figures = {"threshold": pl.col("threshold"), "precision": points("precision"), "recall": points("recall")}
    rows = digest.at_headline("curves").filter(~pl.col("on_grid")).with_columns(chosen=False)
    rows = pl.concat(
        each.select("matcher", "chosen", **figures) for each in (rows, digest.top.with_columns(chosen=True))
    )
    rows = of_matchers(rows.drop_nulls(), digest.top)
    dashes = [_DASHES[number // 7 % 3] for number in range(digest.top.height)]
    base = alt.Chart().encode(
        alt.X("recall:Q", scale=POINTS, title="Recall"),
        alt.Y("precision:Q", scale=POINTS, title="Precision"),
        tooltip=tips(rows, "chosen"),
    )
    names = rows.sort("order")["matcher"].unique(maintain_order=True).to_list()
    legend = alt.Legend(title=None, symbolType="stroke", symbolSize=500)
    dashed = alt.StrokeDash("matcher:N", scale=alt.Scale(domain=names, range=dashes), legend=legend)
    colour = alt.Color("matcher:N", scale=alt.Scale(domain=names), legend=legend)
    lines = base.mark_line().encode(colour, dashed, order="threshold:Q")
    dots = base.transform_filter("datum.chosen").mark_point(size=40, strokeWidth=6, opacity=1).encode(colour)
    chart = alt.layer(lines, dots, data=data(rows), width=WIDTH - 120, height=360)
    return Figure.of("Precision against recall", f"On {digest.where}. A dot marks the threshold used.", chart)


def leaks(digest: Digest) -> Figure | None:
    if not (rows := digest.table("leaks")).height or rows["seen_records"].has_nulls():
        return None
    seen = {"entities": points("seen_entities"), "records": points("seen_records")}
    seen["pairs"] = (100 * (pl.col("leaked") + pl.col("leaked_mirrored")) / pl.col("pairs")).clip(0, 100).round(1)
    rows = rows.unique("set", keep="first", maintain_order=True).select("set", order=place("set", SETS), **seen)
    rows = rows.unpivot(list(seen), index=["set", "order"], variable_name="of its", value_name="seen in training (%)")
    base = alt.Chart().encode(
        alt.X("seen in training (%):Q", scale=POINTS), alt.Y("set:N", sort=by("order"), title=None), tooltip=tips(rows)
    )
    labels = base.mark_text(align="left", dx=3).encode(text="seen in training (%):Q")
    bars = alt.layer(base.mark_bar(color="#0072B2"), labels, data=data(rows)).properties(width=WIDTH // 3 - 20)
    caption = "Each test at its smallest ratio. What training has seen flatters a matcher; a seen pair is a leak."
    chart = bars.facet(column=alt.Column("of its:N", sort=list(seen), title=None))
    return Figure.of("What the tests share with training", caption, chart)


def costs(digest: Digest) -> Figure | None:
    """Money is the axis if every matcher has a price, and otherwise time."""
    if digest.top.height < 2 or not digest.table("costs").height:
        return None
    rows = of_matchers(digest.top.join(digest.table("costs").drop("matcher"), on="trial"), digest.top)
    is_priced = rows["money_per_million"].fill_null(0).gt(0).all()
    column, title = ("money_per_million", "Money") if is_priced else ("seconds_per_million", "Seconds of one worker")
    figures = {"F1": points("f1"), "low": points("f1_low"), "high": points("f1_high")}
    rows = rows.select("matcher", "order", cost=pl.col(column).round_sig_figs(3), **figures).filter(pl.col("cost") > 0)
    base = alt.Chart().encode(
        alt.X("cost:Q", scale=alt.Scale(type="log", padding=60), title=f"{title} for a million pairs"),
        tooltip=tips(rows),
    )
    span = base.mark_rule().encode(alt.Y("low:Q", scale=POINTS, title="F1"), y2="high:Q")
    dots = base.mark_point(filled=True, size=70, opacity=1).encode(y="F1:Q")
    names = base.mark_text(align="left", dx=8, fontSize=12).encode(y="F1:Q", text="matcher:N")
    caption = f"On {digest.where}, with 95% intervals. Training, and work that is done once per record, are left out."
    return Figure.of("F1 against cost", caption, alt.layer(span, dots, names, data=data(rows), width=WIDTH, height=240))
