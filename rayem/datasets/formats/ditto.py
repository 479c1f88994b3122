"""Ditto's formats: `COL name VAL value` pairs, and the JSON Lines that its matcher writes."""

import re

import polars as pl

from rayem.datasets.formats.parts import require, suffix
from rayem.datasets.formats.tables import read_text, tidy
from rayem.datasets.options import ReadOptions
from rayem.datasets.values import as_labels, as_scores, refuse_rows
from rayem.storage import Location

_DITTO_ROW = re.compile(r"\s*COL \S.* VAL[^\t\n]*\t\s*COL ")


def is_ditto_text(file: Location) -> bool:
    require(file)
    if file.is_folder() or suffix(file) not in (".txt", ".tsv", ".small", ".medium", ".large", ".xlarge"):
        return False
    return bool(_DITTO_ROW.match(file.read(limit=0)[:1_000_000].decode("utf-8-sig", errors="replace")))


def read_ditto_text(file: Location, options: ReadOptions) -> pl.DataFrame:
    """The pairs with `left_` and `right_` columns and a `label`."""
    lines = pl.Series("line", read_text(file, options).split("\n")).str.strip_chars()
    lines = lines.filter(lines != "")
    cells = lines.str.split("\t")
    refuse_rows(
        cells.list.len() != 3, lines, str(file), "other than three cells", "Write left, tab, right, tab, label."
    )
    sides = [_fields(cells.list.get(index), side) for index, side in enumerate(("left", "right"))]
    return tidy(pl.DataFrame([*sides[0], *sides[1], cells.list.get(2).alias("label")]), str(file))


def _fields(records: pl.Series, side: str) -> pl.DataFrame:
    rows = (" " + records + " ").str.split(" COL ").alias("field").to_frame().with_row_index("row")
    parts = (pl.col("field") + " ").str.splitn(" VAL ", 2).struct.rename_fields(["name", "value"])
    fields = rows.explode("field", empty_as_null=True).select("row", parts).unnest("field").drop_nulls("value")
    fields = fields.with_columns(name=pl.lit(f"{side}_") + pl.col("name").str.strip_chars())
    wide = fields.pivot("name", index="row", values="value", aggregate_function="first")
    return rows.select("row").join(wide, on="row", how="left", maintain_order="left").drop("row")


def is_ditto_output(table: pl.DataFrame) -> bool:
    return {"match", "match_confidence"} <= set(table.columns)


def ditto_scores(table: pl.DataFrame, origin: str) -> pl.Series:
    """The probability of a match. Ditto writes its confidence in whichever class it predicted."""
    confidence = as_scores(table["match_confidence"], origin)
    return confidence.zip_with(as_labels(table["match"], origin) == 1, 1 - confidence)
