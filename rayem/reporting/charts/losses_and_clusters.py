"""A whole table's views: where its matches are lost, what the threshold does, and how large its clusters are."""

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
    dashed_line,
    data,
    in_points,
    labelled,
    names_axis,
    place,
    score_labels,
)
from rayem.reporting.digest import Digest
from rayem.reporting.wording import points, threshold_of, with_range
from rayem.schema import TABLE_CLUSTERS, TABLE_LINKS

_GROUPS = 8
_OUTCOMES = ["found", "lost to blocking", "lost to scoring", "lost to clustering"]
_TABULATED = 20
"""About this many thresholds of each curve are in its table."""


def losses(digest: Digest) -> Figure | None:
    rows = tables.ordered_losses(digest).head(1 + _GROUPS)
    if not rows.height:
        return None
    shares = {name: pl.col(name.replace(" ", "_")).fill_null(0) / pl.col("matches") for name in _OUTCOMES}
    rows = rows.select(group="name", **shares)
    table = tables.in_words(rows)
    rows = labelled(rows, "group").with_row_index("order")
    rows = rows.unpivot(_OUTCOMES, index=["group", "label", "order"], variable_name="outcome", value_name="percent")
    rows = rows.with_columns(in_points("percent"), step=place("outcome", _OUTCOMES))
    colours = alt.Scale(domain=_OUTCOMES, range=[COLOURS[0], COLOURS[4], COLOURS[1], COLOURS[3]])
    bars = chart_of(rows, "step").properties(width=WIDTH, height=alt.Step(30)).mark_bar(clip=True)
    chart = bars.encode(
        alt.X("percent:Q", scale=POINTS, title="True matches (%)"),
        names_axis(),
        alt.Color("outcome:N", scale=colours, legend=alt.Legend(title=None)),
        order="step:Q",
    )
    caption = (
        f"{'F1' if digest.is_audit else 'The forecast F1'} is {with_range(digest.best, 'f1')}, with a recall of "
        f"{with_range(digest.best, 'recall', '%')}. A missed match is lost to blocking if it was never a candidate, to "
        "scoring if it scored too low, and otherwise to clustering."
    )
    return Figure("Where matches are lost", caption, chart, table)


def cuts(digest: Digest) -> Figure | None:
    best = digest.best
    if best["scenario"] != TABLE_CLUSTERS or not digest.has_threshold or best["among_searched"]:
        return None
    rows = digest.table("curves").filter("on_grid", trial=best["trial"]).sort("scenario", "threshold")
    rows = rows.with_columns(
        of=pl.col("scenario").replace({TABLE_LINKS: "links", TABLE_CLUSTERS: "clusters"}),
        at=score_labels(rows["threshold"]),
    )
    steps = pl.int_range(pl.len()) % (pl.len() // _TABULATED + 1) == 0
    cells = (
        [row["of"], row["at"], points(row["f1"]), tables.largest_cluster(row)]
        for row in rows.filter(steps.over("of") | (pl.col("threshold") == best["threshold"])).to_dicts()
    )
    table = tables.text_table(["of", "threshold", "F1", "largest cluster"], cells)
    rows = rows.select("of", place="threshold", threshold="at", F1=in_points("f1"), largest="largest_cluster")
    base = chart_of(rows, "place").encode(alt.X("place:Q", title="Threshold")).properties(width=WIDTH)
    chosen = dashed_line(x=best["threshold"])
    legend = alt.Legend(title=None, symbolType="stroke", symbolSize=400)
    f1 = base.properties(height=220).mark_line()
    f1 = f1.encode(alt.Y("F1:Q", scale=POINTS), alt.Color("of:N", legend=legend), alt.StrokeDash("of:N", legend=legend))
    largest = base.properties(data=data(rows.drop_nulls("largest")), height=110).mark_line(color="#000000")
    largest = largest.encode(alt.Y("largest:Q", scale=alt.Scale(type="log"), title="Largest cluster"))
    caption = f"On the tested entities. The upright dashed line marks the clusters' threshold, {threshold_of(best)}."
    return Figure(
        "Links and clusters against the threshold", caption, alt.vconcat(f1 + chosen, largest + chosen), table
    )


def sizes(digest: Digest) -> Figure | None:
    rows = digest.of_best("cluster_sizes")
    if not rows.height:
        return None
    band = pl.Series(
        f"{least:,} to {most:,}" if most > least else f"{least:,}" for least, most in rows["least", "most"].rows()
    )
    shares = {"in clusters of that size": "share_in_clusters", "in true entities of that size": "share_in_entities"}
    rows = rows.with_columns(size=band).select("size", pl.col("clusters").alias("clusters in the table"), **shares)
    table = tables.in_words(rows)
    rows = rows.with_row_index("order").unpivot(
        list(shares), index=["size", "order"], variable_name="records", value_name="percent"
    )
    rows = rows.with_columns(in_points("percent"))
    chart = chart_of(rows).properties(width=WIDTH, height=26 * band.len()).mark_bar()
    chart = chart.encode(
        alt.X("percent:Q", title="Tested records (%)"),
        alt.Y("size:N", sort=by("order"), title="Records in it"),
        alt.YOffset("records:N"),
        alt.Color("records:N", title=None),
    )
    caption = "Clusters that are larger than the true entities point to merging, and smaller ones to splitting."
    return Figure("Cluster sizes", caption, chart, table)
