"""The fairness paper's charts, which show who is served worse, by which measure, and at which thresholds."""

import altair as alt
import polars as pl

from rayem.reporting import tables
from rayem.reporting.charts.style import (
    COLOURS,
    WIDTH,
    Figure,
    chart_of,
    dashed_line,
    in_points,
    labelled,
    named_points,
    names_axis,
    of_matchers,
    panels,
    point_names,
    score_labels,
)
from rayem.reporting.digest import Digest
from rayem.reporting.wording import MEASURE_MEANINGS, counted, percent, points

MOST_GROUPS = 25
_VERDICTS = ["fair", "uncertain", "unfair"]
_VERDICT_COLOUR = alt.Color(
    "verdict:N", scale=alt.Scale(domain=_VERDICTS, range=[COLOURS[0], "#777777", COLOURS[4]]), title=None
)
_VERDICT_SHAPE = alt.Shape("verdict:N", scale=alt.Scale(domain=_VERDICTS), title=None)
_ROW = alt.Step(28)
_SPELLED_OUT = pl.col("measure").replace(MEASURE_MEANINGS)


def _cutoff_note(count: int) -> str:
    if count <= MOST_GROUPS:
        return ""
    return f" These are the first {MOST_GROUPS} of {count:,} groups, in the order of the table of all groups."


def _disparity_title(digest: Digest) -> str:
    return "disparity, in points" if digest.options.disparity == "difference" else "relative disparity (%)"


def disparities(digest: Digest) -> Figure | None:
    """Chart the worst-served groups' disparities with their intervals. Unless a matcher is chosen, a menu picks one."""
    ranks = digest.verdicts.select("matcher", "name", order=pl.int_range(pl.len()).over("matcher"))
    ranks = ranks if digest.chosen is None else ranks.filter(matcher=digest.chosen)
    worst = ranks.filter(pl.col("order") < MOST_GROUPS)
    rows = digest.worst_served.drop_nulls("disparity").join(worst, on=["matcher", "name"], maintain_order="left")
    if not rows.height:
        return None
    table = tables.group_table(digest, rows).drop("matcher")
    is_level = not rows["disparity"].max()
    rows = labelled(rows, "name").select(
        "matcher",
        "order",
        "label",
        "verdict",
        group="name",
        measure=_SPELLED_OUT,
        rate=in_points("rate"),
        reference=in_points("reference_rate"),
        pairs="support",
        disparity=in_points("disparity"),
        low=in_points("disparity_low"),
        high=in_points("disparity_high"),
    )
    shown = alt.VariableParameter(name="shown", value=digest.best["matcher"])
    if digest.chosen is None and digest.top.height > 1:
        shown.bind = alt.binding_select(options=digest.matchers, name="Matcher ")
    faded = alt.value({"expr": "!chosen_group || datum.group === chosen_group ? 1 : 0.2"})
    base = chart_of(rows).encode(names_axis(), _VERDICT_COLOUR, opacity=faded)
    span = base.mark_rule(strokeWidth=2).encode(
        alt.X("low:Q", title=_disparity_title(digest).capitalize()), x2="high:Q"
    )
    dots = base.mark_point(filled=True, size=70).encode(_VERDICT_SHAPE, x="disparity:Q")
    limit = dashed_line(x=100 * digest.options.limit).properties(data=base.data)
    chart = alt.layer(span, dots, limit, width=WIDTH // 2, height=_ROW)
    chart = panels(chart, "measure", 2).transform_filter("datum.matcher === shown")
    # `add_params` would copy the chart many times over, which takes longer than the rest of the report.
    chart.params = [shown, alt.VariableParameter(name="chosen_group", value="")]
    caption = (
        f"How far each group falls short of its reference on {digest.where}, with 95% intervals. These measures suit "
        f"the data, because {digest.advice[1]}. The dashed line is the limit of {digest.limit}. A group "
        "within it is still unfair if its error ratio is shown to be high."
    ) + _cutoff_note(ranks["name"].n_unique())
    level = "No group falls short of its reference at all." if is_level else None
    return Figure("Disparities", caption, chart, table, level)


def grid(digest: Digest) -> Figure | None:
    """Chart a heat map of groups by measures, which counts the matchers above the disparity limit in each cell."""
    if not digest.verdicts.height:
        return None
    sure = pl.col("verdict") == "unfair"
    above = pl.col("exceeds").fill_null(False)
    ranks = digest.verdicts.select(pl.col("name").unique(maintain_order=True)).with_row_index("order")
    cells = digest.at_headline("fairness").join(ranks.head(MOST_GROUPS), on="name", maintain_order="left")
    rows = cells.group_by("order", group="name", measure=_SPELLED_OUT).agg(
        pl.when(pl.col("disparity").count() > 0).then(above.sum()).alias("matchers"),
        pl.col("matcher").filter(above).str.join(", ").alias("above the limit"),
        pl.col("matcher").filter(sure).str.join(", ").alias("shown to be unfair"),
    )
    rows = rows.sort("order", "measure")
    table = rows.filter(pl.col("matchers") > 0).drop("order", "matchers")
    count = pl.when(pl.col("matchers") > 0).then("matchers").cast(pl.String).fill_null("")
    count += pl.when(pl.col("shown to be unfair") != "").then(pl.lit("*")).otherwise(pl.lit(""))
    rows = labelled(rows, "group").with_columns(
        mark=pl.when(pl.col("matchers").is_null()).then(pl.lit("-")).otherwise(count)
    )
    measures = [MEASURE_MEANINGS[each] for each in digest.options.measures]
    base = chart_of(rows, "mark", "matchers").encode(
        alt.X("measure:N", sort=measures, title=None, axis=alt.Axis(orient="top", labelAngle=-90)),
        names_axis(),
    )
    shades = alt.Scale(domain=[0, digest.top.height], range=["#f5f5f5", "#f0a35e"], interpolate="rgb")
    boxes = base.mark_rect(stroke="white").encode(alt.Color("matchers:Q", scale=shades, legend=None))
    chart = alt.layer(boxes, base.mark_text(fontSize=11).encode(text="mark:N"), width=44 * len(measures), height=_ROW)
    caption = (
        f"The number of matchers, out of {digest.top.height}, whose estimate is above the limit on {digest.where}. A "
        "star marks where at least one is shown to be unfair, and a dash where the rate is undefined."
    ) + _cutoff_note(ranks.height)
    which = "any group" if ranks.height <= MOST_GROUPS else f"the {MOST_GROUPS} worst-served groups"
    clean = None if table.height else f"No estimate is above the limit for {which}, on any measure."
    return Figure("Groups by measures", caption, chart, table, clean)


def thresholds(digest: Digest) -> Figure | None:
    """Chart a heat map of matchers by thresholds, which counts the groups above the disparity limit in each cell."""
    if not digest.has_threshold or not (rows := digest.at_headline("thresholds")).height:
        return None
    rows = rows.filter(pl.col("measure").is_in(digest.advice[0][:2]), lens=digest.options.first_lens)
    rows = rows.group_by("matcher", _SPELLED_OUT, "threshold", maintain_order=True).agg(
        groups=pl.col("unfair_groups").sum(), rate=pl.first("overall_rate")
    )
    alike = rows["threshold"].is_between(0, 1).all()
    line = ("matcher", "measure")
    start = pl.col("threshold") if alike else (pl.col("threshold").rank() - 1) / pl.len()
    rows = rows.with_columns(start=start.over(line)).filter(pl.col("groups").diff().over(line).ne_missing(0))
    rows = (
        of_matchers(rows, digest.top)
        .sort("order", maintain_order=True)
        .with_columns(end=pl.col("start").shift(-1, fill_value=1).over(line))
    )
    rows = rows.with_columns(threshold=score_labels(rows["threshold"]))
    cells = ([*row[:3], f"{row[3]:,}", percent(row[4])] for row in rows[*line, "threshold", "groups", "rate"].rows())
    table = tables.text_table([*line, "from the threshold", "groups above the limit", "overall rate there"], cells)
    rows = labelled(rows.drop("rate"), "matcher")
    shades = alt.Scale(range=["#f0f0f0", "#a63603"], interpolate="rgb", domain=[0, max(1, *rows["groups"])])
    bands = chart_of(rows, "start", "end").properties(width=WIDTH, height=_ROW).mark_rect()
    bands = bands.encode(
        alt.X("start:Q", title="Threshold" if alike else "Threshold, low to high"),
        alt.X2("end:Q"),
        names_axis(),
        alt.Color(
            "groups:Q", scale=shades, legend=alt.Legend(title="Groups above the limit", tickMinStep=1, format="d")
        ),
    )
    caption = (
        f"The number of groups whose estimate is above the limit at each threshold, on {digest.where}. Where the "
        "colour changes often, a small move of the threshold changes who is served badly."
    )
    clean = None if rows["groups"].max() else "No group's estimate is above the limit at any threshold."
    return Figure("Matchers by thresholds", caption, panels(bands, "measure", 1), table, clean)


def quadrants(digest: Digest) -> Figure | None:
    """Chart each matcher's F1 against its worst disparity, with the verdict on its groups."""
    supported = digest.worst_served.filter(pl.col("support") >= digest.options.min_support)
    worst = supported.group_by("matcher").agg(pl.max("disparity"))
    rows = digest.top.select("matcher", "f1").join(worst, on="matcher", maintain_order="left").drop_nulls()
    if not rows.height:
        return None
    rows = of_matchers(rows.with_columns(verdict=pl.col("matcher").replace_strict(digest.matcher_verdicts)), digest.top)
    cells = (
        [row["matcher"], points(row["f1"]), points(row["disparity"]) + digest.disparity_unit, row["verdict"]]
        for row in rows.to_dicts()
    )
    table = tables.text_table(["matcher", "F1", "worst disparity", "verdict"], cells)
    rows = rows.select("matcher", "verdict", F1=in_points("f1"), disparity=in_points("disparity"))
    limit = 100 * digest.options.limit
    accurate = 100 * digest.options.accurate_f1
    most = max(2 * limit, *(rows["disparity"] + 5))
    rows = named_points(rows, rows["disparity"] / most, rows["F1"] / 100)
    across = alt.X(
        "disparity:Q", scale=alt.Scale(domain=[0, most], nice=False), title=f"Worst {_disparity_title(digest)}"
    )
    base = chart_of(rows).encode(across)
    dots = base.mark_point(filled=True, size=130, opacity=0.9).encode(
        alt.Y("F1:Q", scale=alt.Scale(domain=[0, 100])), _VERDICT_COLOUR, _VERDICT_SHAPE
    )
    chart = alt.layer(dashed_line(x=limit), dashed_line(y=accurate), dots, point_names(base), width=WIDTH, height=320)
    caption = (
        f"On {digest.where}, over groups with at least {counted(digest.options.min_support, 'pair')} behind the rate. "
        f"Accurate matchers lie above the line at an F1 of {accurate:g}. One that lies left of the limit is still "
        "uncertain unless every group's interval does too, and no group is too small to judge."
    )
    only = "{} has an F1 of {} and a worst disparity of {}. The verdict on its groups is {}.".format(*table.row(0))
    return Figure("Accurate, fair, both or neither", caption, chart, table, only if rows.height == 1 else None)
