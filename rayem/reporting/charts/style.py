"""What the charts share. Users' text is only ever data in them, never a field's name or part of an expression."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl
from altair.utils.schemapi import debug_mode

from rayem.reporting.wording import chart_labels, score_label

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000"]
"""The Okabe-Ito palette, whose colours colour-blind readers can tell apart."""
WIDTH = 640
"""The width of a chart's panels together. The report narrows them to fit its page."""
POINTS = alt.Scale(domain=[0, 100])
_IN_LINES = "split(datum.label, '\\n')"


@dataclass(frozen=True)
class Figure:
    """An Altair chart with its title, its caption and its figures as a table of text."""

    title: str
    caption: str
    unstyled: Any
    table: pl.DataFrame
    instead: str | None = None
    """Where the chart would show nothing, the sentence that the report gives in its place."""

    @property
    def chart(self) -> Any:
        with debug_mode(False):
            return self.unstyled.configure(
                font="system-ui, sans-serif",
                view={"stroke": None},
                range={"category": COLOURS},
                axis={"labelFontSize": 12, "titleFontSize": 12, "labelLimit": 0, "gridColor": "#eeeeee"},
                axisQuantitative={"tickCount": 5},
                axisYDiscrete={"labelExpr": _IN_LINES, "labelLineHeight": 12, "ticks": False, "labelPadding": 6},
                legend={"labelFontSize": 12, "labelLimit": 0, "orient": "top", "columns": 4},
                header={"labelFontSize": 13, "labelFontWeight": "bold", "labelLimit": 0},
            )


def labelled(table: pl.DataFrame, column: str, *, in_one_line: bool = False) -> pl.DataFrame:
    """Add the column `label`, which has a short form of each name in `column`, for an axis or a legend."""
    labels = chart_labels(table[column])
    label = pl.col(column).replace_strict(labels, return_dtype=pl.String)
    return table.with_columns(label=label.str.replace("\n", " ") if in_one_line else label)


def names_axis() -> alt.Y:
    """An axis of the column `label`, in the order of the column `order`. A label of two lines is moved up by half."""
    offset = {"expr": "indexof(datum.value, '\\n') < 0 ? 0 : -6"}
    return alt.Y("label:N", sort=by("order"), title=None, axis=alt.Axis(labelOffset=offset))


def data(table: pl.DataFrame) -> dict[str, Any]:
    """Embed a table in a chart as JSON text. Given the rows, Altair would check each and refuse more than 5,000."""
    return {"values": table.with_columns(pl.col(pl.Float64).round_sig_figs(6)).write_json(), "format": {"type": "json"}}


def in_points(column: str) -> pl.Expr:
    """Turn a column of shares into percentage points, with one decimal."""
    return (pl.col(column) * 100).round(1)


def ratio(column: str) -> pl.Expr:
    """Format a column of ratios as text, such as `1:100`."""
    return "1:" + pl.col(column).cast(pl.String).str.strip_suffix(".0")


def place(column: str, order: list[str] | tuple[str, ...]) -> pl.Expr:
    """Replace each value of a column with its index in `order`."""
    return pl.col(column).replace_strict(order, range(len(order)), return_dtype=pl.Int64)


def by(field: str) -> alt.EncodingSortField:
    """Sort an axis or a legend by another field."""
    return alt.EncodingSortField(field, op="min")


def chart_of(table: pl.DataFrame, *hidden: str) -> alt.Chart:
    """Start a chart of a table. Its tooltip has every column but those that only order, label or place the marks."""
    shown = [name for name in table.columns if name not in ("order", "label", *hidden)]
    return alt.Chart(data(table)).encode(tooltip=[alt.Tooltip(field=name, type="nominal") for name in shown])


def panels(chart: Any, field: str, columns: int, sort: Any = alt.Undefined) -> alt.FacetChart:
    """Repeat a chart for each value of a field."""
    return chart.facet(alt.Facet(f"{field}:N", sort=sort, title=None), columns=columns)


def dashed_line(**at: float) -> alt.Chart:
    """A line across a chart, at a value of `x` or of `y`."""
    channels: dict[str, Any] = {axis: alt.datum(value) for axis, value in at.items()}
    return alt.Chart({"values": [{}]}).mark_rule(strokeDash=[4, 3]).encode(**channels)


def score_labels(scores: pl.Series) -> pl.Series:
    return pl.Series(map(score_label, scores), dtype=pl.String)


def of_matchers(table: pl.DataFrame, top: pl.DataFrame) -> pl.DataFrame:
    """Add each matcher's rank in `top` as the column `order`, and mark the names of transductive matchers."""
    known = top.select("matcher", marked="transductive").with_row_index("order")
    name = pl.when("marked").then(pl.col("matcher") + " (transductive)").otherwise("matcher")
    return table.join(known, on="matcher", maintain_order="left").with_columns(matcher=name).drop("marked")


def named_points(table: pl.DataFrame, x: pl.Series, y: pl.Series) -> pl.DataFrame:
    """Add a `label` for each matcher's point. `x` and `y` are shares of the chart; points close together share one."""
    crowds = Counter[int]()
    for row in range(table.height):
        near = (first for first in crowds if abs(x[first] - x[row]) < 0.2 and abs(y[first] - y[row]) < 0.08)
        crowds[next(near, row)] += 1
    labels = [""] * table.height
    names = labelled(table, "matcher")["label"]
    for row, size in crowds.items():
        labels[row] = f"{names[row]} and {size - 1} more" if size > 1 else names[row]
    return table.with_columns(label=pl.Series(labels, dtype=pl.String))


def point_names(base: alt.Chart) -> alt.Chart:
    """Write each `label` beside its point, at the height of its F1."""
    text = base.mark_text(align="left", dx=9, fontSize=12, lineBreak="\n")
    return text.encode(y="F1:Q", text="label:N", color=alt.value("#1c1c1c"))
