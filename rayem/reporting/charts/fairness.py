"""The fairness paper's charts, which show who is served worse, by which measure, and at which thresholds."""

import altair as alt
import polars as pl

from rayem.reporting.answer import MEASURE_MEANINGS
from rayem.reporting.charts.style import COLOURS, WIDTH, Figure, by, data, of_matchers, points, tips
from rayem.reporting.digest import Digest
from rayem.schema import GIVEN_CLUSTERS

MOST_GROUPS = 25
_VERDICTS = ["fair", "uncertain", "unfair"]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross"]


def _cutoff_note(count: int) -> str:
    return f" These are the {MOST_GROUPS} worst of {count:,} groups; fairness.parquet has all." * (count > MOST_GROUPS)


def _measure() -> pl.Expr:
    return pl.format("{} ({})", pl.col("measure").replace(MEASURE_MEANINGS), "measure")


def disparities(digest: Digest) -> Figure | None:
    """Chart the worst-served groups' disparities with their 95% intervals, for one matcher at a time."""
    if not (rows := digest.worst_served).height:
        return None
    ranks = rows.unique(["matcher", "name"], keep="first", maintain_order=True)
    ranks = ranks.select("matcher", "name", order=pl.int_range(pl.len()).over("matcher"))
    rows = rows.join(ranks.filter(pl.col("order") < MOST_GROUPS), on=["matcher", "name"]).select(
        "matcher",
        "order",
        "verdict",
        group="name",
        measure=_measure(),
        rate=points("rate"),
        reference=points("reference_rate"),
        pairs="support",
        disparity=points("disparity"),
        low=points("disparity_low"),
        high=points("disparity_high"),
    )
    menu = alt.binding_select(options=digest.matchers, name="Matcher ") if digest.top.height > 1 else alt.Undefined
    shown, limit = alt.param(name="shown", value=digest.best["matcher"], bind=menu), 100 * digest.options.limit
    colours = alt.Scale(domain=_VERDICTS, range=[COLOURS[0], "#888888", COLOURS[4]])
    base = alt.Chart().encode(
        alt.Y("group:N", sort=by("order"), title=None),
        alt.Color("verdict:N", scale=colours, legend=alt.Legend(orient="top", title=None)),
        tooltip=tips(rows),
    )
    span = base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title="Disparity, in points"), x2="high:Q")
    shapes = alt.Shape("verdict:N", scale=alt.Scale(domain=_VERDICTS))
    dots = base.mark_point(filled=True, size=70, opacity=1).encode(shapes, x="disparity:Q")
    bar = alt.Chart().mark_rule(strokeDash=[4, 3]).encode(x=alt.datum(limit))
    chart = alt.layer(span, dots, bar, data=data(rows)).properties(width=(WIDTH - 100) // 2)
    chart = chart.facet(alt.Facet("measure:N", title=None), columns=2).transform_filter("datum.matcher === shown")
    caption = (
        f"How far each group falls short of its reference on {digest.where}, with 95% intervals. These measures suit "
        f"the data, because {digest.advice[1]}. The dashed line is the limit."
    )
    return Figure.of("Disparities", caption + _cutoff_note(ranks["name"].n_unique()), chart.add_params(shown))


def grid(digest: Digest) -> Figure | None:
    """Chart a heat map of groups by measures, which counts the matchers above the disparity limit in each cell."""
    if not (rows := digest.fairness).height:
        return None
    sure, above = pl.col("verdict") == "unfair", pl.col("exceeds").fill_null(False)
    supported = pl.col("support") >= digest.options.min_support
    ranks = rows.group_by("name", maintain_order=True).agg(
        sure.sum(), (above & supported).sum(), above.sum().alias("above"), pl.col("disparity").max()
    )
    worst = ranks.sort(ranks.columns[1:], descending=True, nulls_last=True, maintain_order=True).head(MOST_GROUPS)
    cells = rows.join(worst.select("name").with_row_index("order"), on="name").group_by("name", "measure", "order")
    rows = cells.agg(
        pl.when(pl.col("disparity").count() > 0).then(above.sum()).alias("matchers"),
        pl.col("matcher").filter(above).str.join(", ").alias("above the limit"),
        pl.col("matcher").filter(sure).str.join(", ").alias("surely unfair"),
    ).sort("order", "measure")
    mark = pl.when(pl.col("matchers") > 0).then("matchers").cast(pl.String).fill_null("")
    mark += pl.when(pl.col("surely unfair") != "").then(pl.lit(" ●")).otherwise(pl.lit(""))
    meaning = pl.col("measure").replace(MEASURE_MEANINGS)
    rows = rows.rename({"name": "group"}).with_columns(
        meaning=meaning, mark=pl.when(pl.col("matchers").is_null()).then(pl.lit("n/a")).otherwise(mark)
    )
    base = alt.Chart().encode(
        alt.X("measure:N", sort=list(digest.options.measures), title=None, axis=alt.Axis(orient="top", labelAngle=0)),
        alt.Y("group:N", sort=by("order"), title=None),
        tooltip=tips(rows, "mark", "matchers"),
    )
    shades = alt.Scale(domain=[0, digest.top.height], range=["#f5f5f5", "#f0a35e"], interpolate="rgb")
    layers = [base.mark_rect(stroke="white").encode(alt.Color("matchers:Q", scale=shades, legend=None))]
    chart = alt.layer(*layers, base.mark_text().encode(text="mark:N"), data=data(rows)).properties(width=alt.Step(50))
    caption = (
        f"How many of the {digest.top.height} matcher(s) are above the limit by the point estimate, on {digest.where}. "
        "A dot marks where the interval makes that sure for at least one. Point at a cell for their names."
    )
    return Figure.of("Groups by measures", caption + _cutoff_note(ranks.height), chart)


def thresholds(digest: Digest) -> Figure | None:
    if digest.best["clustering"] == GIVEN_CLUSTERS:
        return None
    """Chart a heat map of matchers by thresholds, which counts the groups above the disparity limit in each cell."""
    if not (rows := digest.at_headline("thresholds")).height:
        return None
    rows = rows.filter(pl.col("measure").is_in(digest.advice[0][:2]), lens=digest.lens)
    rows = rows.group_by("matcher", "measure", "threshold", maintain_order=True).agg(
        pl.col("unfair_groups").sum().alias("unfair groups"), points("overall_rate").first().alias("overall rate")
    )
    step, alike = pl.col("threshold"), rows["threshold"].is_between(0, 1).all()
    start = step if alike else (step.rank() - 1) / pl.len()
    rows = rows.with_columns(start=start.over("matcher", "measure"), measure=_measure())
    rows = rows.with_columns(end=pl.col("start").shift(-1, fill_value=1).over("matcher", "measure"))
    rows = of_matchers(rows, digest.top)
    shades = alt.Scale(scheme="cividis", domain=[0, max(1, *rows["unfair groups"])])
    cells = (
        alt.Chart(data(rows), width=WIDTH - 40)
        .mark_rect()
        .encode(
            alt.X(
                "start:Q", title="Threshold" if alike else "Threshold, from each matcher's lowest score to its highest"
            ),
            alt.X2("end:Q"),
            alt.Y("matcher:N", sort=by("order"), title=None),
            alt.Color("unfair groups:Q", scale=shades, legend=alt.Legend(title="Groups", tickMinStep=1, format="d")),
            tooltip=tips(rows, "start", "end"),
        )
    )
    chart = cells.facet(alt.Facet("measure:N", title=None), columns=1)
    caption = (
        f"The number of groups above the limit at each threshold, on {digest.where}. Where the colour changes often, "
        "a small move of the threshold changes the verdicts. Point at a cell for the overall rate."
    )
    return Figure.of("Matchers by thresholds", caption, chart)


def quadrants(digest: Digest) -> Figure | None:
    """Chart each matcher's F1 against its worst disparity, with lines that divide accurate and fair from not."""
    rows = digest.top.select("matcher", "quadrant", F1=points("f1"), disparity=points("worst_disparity"))
    if not (rows := of_matchers(rows.drop_nulls(), digest.top)).height:
        return None
    limit, accurate = 100 * digest.options.limit, 100 * digest.options.accurate_f1
    x_max = max(2 * limit, *(rows["disparity"] + 5))
    dots = (
        alt.Chart(data(rows))
        .mark_point(filled=True, size=130, opacity=0.9)
        .encode(
            alt.X("disparity:Q", scale=alt.Scale(domain=[0, x_max], nice=False), title="Worst disparity, in points"),
            alt.Y("F1:Q", scale=alt.Scale(domain=[0, 110]), axis=alt.Axis(values=list(range(0, 101, 20))), title="F1"),
            alt.Color("matcher:N", sort=by("order"), title=None),
            alt.Shape("matcher:N", sort=by("order"), scale=alt.Scale(range=_SHAPES), title=None),
            tooltip=tips(rows),
        )
    )
    corners = [
        (x, y, f"{accuracy}, {fairness}")
        for x, fairness in ((limit / 2, "fair"), ((limit + x_max) / 2, "unfair"))
        for y, accuracy in ((106, "accurate"), (4, "inaccurate"))
    ]
    names = alt.Chart(data(pl.DataFrame(corners, schema=["disparity", "F1", "name"], orient="row")))
    rule = alt.Chart({"values": [{}]}).mark_rule(strokeDash=[4, 3])
    lines = [rule.encode(x=alt.datum(limit)), rule.encode(y=alt.datum(accurate))]
    chart = alt.layer(*lines, names.mark_text(color="#666666").encode(x="disparity:Q", y="F1:Q", text="name:N"), dots)
    caption = (
        f"On {digest.where}, over groups with at least {digest.options.min_support} pairs behind the rate. A matcher "
        "that fails everyone alike looks fair, so read both axes."
    )
    return Figure.of("Accurate, fair, both or neither", caption, chart.properties(width=WIDTH - 120, height=340))
