"""What the charts share. Users' text is only ever data in them, never a field's name or part of an expression."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000"]
"""The Okabe-Ito palette, whose colours colour-blind readers can tell apart."""
WIDTH = 640
POINTS = alt.Scale(domain=[0, 100])


@dataclass(frozen=True)
class Figure:
    """An Altair chart with its title and caption. `Figure.of` applies the report's style to the chart."""

    title: str
    caption: str
    chart: Any

    @classmethod
    def of(cls, title: str, caption: str, chart: Any) -> "Figure":
        config = {
            "font": "system-ui, sans-serif",
            "view": {"stroke": None},
            "range": {"category": COLOURS},
            "axis": {"labelFontSize": 12, "titleFontSize": 12, "labelLimit": 260, "gridColor": "#eeeeee"},
            "axisQuantitative": {"tickCount": 5},
            "legend": {"labelFontSize": 12, "labelLimit": 260},
            "header": {"labelFontSize": 13, "labelFontWeight": "bold", "labelLimit": 220},
        }
        return cls(title, caption, chart.configure(**config))


def data(table: pl.DataFrame) -> dict[str, Any]:
    """Embed a table in a chart as JSON text. Given the rows, Altair would check each and refuse more than 5,000."""
    return {"values": table.with_columns(pl.col(pl.Float64).round_sig_figs(6)).write_json(), "format": {"type": "json"}}


def points(column: str) -> pl.Expr:
    """Turn a column of shares into percentage points, with one decimal."""
    return (100 * pl.col(column)).round(1)


def ratio(column: str) -> pl.Expr:
    """Format a column of ratios as text, such as `1:100`."""
    return "1:" + pl.col(column).cast(pl.String).str.strip_suffix(".0")


def place(column: str, order: list[str] | tuple[str, ...]) -> pl.Expr:
    """Replace each value of a column with its index in `order`."""
    return pl.col(column).replace_strict(order, range(len(order)), return_dtype=pl.Int64)


def by(field: str) -> alt.EncodingSortField:
    """Sort an axis or a legend by another field."""
    return alt.EncodingSortField(field, op="min")


def tips(table: pl.DataFrame, *hidden: str) -> list[alt.Tooltip]:
    """Make a tooltip of every column but `order` and the `hidden` ones, which only order or place the marks."""
    return [alt.Tooltip(field=name, type="nominal") for name in table.columns if name not in ("order", *hidden)]


def of_matchers(table: pl.DataFrame, top: pl.DataFrame) -> pl.DataFrame:
    """Add each matcher's rank in `top` as the column `order`, and mark the names of transductive matchers."""
    known = top.select("matcher", marked="transductive").with_row_index("order")
    name = pl.when("marked").then(pl.col("matcher") + " (transductive)").otherwise("matcher")
    return table.join(known, on="matcher", maintain_order="left").with_columns(matcher=name).drop("marked")
