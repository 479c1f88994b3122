"""Write sampled pairs as a spreadsheet that is pleasant to fill in. Every value of a record is text."""

import io

import polars as pl

from rayem.datasets.review_sheets import KEY, ROW, WEIGHT
from rayem.reporting import exports
from rayem.reporting.wording import shortened
from rayem.storage import Location

SUFFIXES = (".xlsx", ".csv")
_MOST_CHARACTERS = 2000
_HELP = "yes if the two records are of one entity, no if they are not, or unsure. Work from the top, and skip no row."


def write_sheet(sheet: pl.DataFrame, out: Location) -> None:
    if out.name.lower().endswith(".csv"):
        # Without the mark at its start, Excel reads UTF-8 as Latin-1.
        out.write(exports.to_csv(sheet).encode("utf-8-sig"))
        return
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        page = book.add_worksheet("pairs")
        text = {"num_format": "@", "text_wrap": True, "valign": "top", "bottom": 4}
        shades = {"label": "#FFF6D5", "right": "#EEF4FA"}
        heading = book.add_format({"bold": True, "bottom": 2})
        for place, column in enumerate(sheet):
            shade = shades.get(column.name.partition("_")[0])
            style = book.add_format(text | ({"bg_color": shade} if shade else {}))
            width = max(len(column.name), int(column.cast(pl.String).str.len_chars().quantile(0.9) or 0), 8)
            # The weight would tell the reviewer how sure the matcher was.
            page.set_column(place, place, min(width + 2, 45), None, {"hidden": column.name in (WEIGHT, KEY)})
            page.write_string(0, place, column.name, heading)
            for row, value in enumerate(column, 1):
                if column.name in (WEIGHT, ROW):
                    page.write_number(row, place, value)
                elif value is None:
                    page.write_blank(row, place, None, style)
                elif column.name == KEY:
                    page.write_string(row, place, value)
                else:
                    page.write_string(row, place, shortened(value, _MOST_CHARACTERS, "…"), style)
        choices = {"validate": "list", "source": ["yes", "no", "unsure"], "input_message": _HELP, "show_error": False}
        page.data_validation(1, 0, sheet.height, 0, choices)
        page.freeze_panes(1, 1)
    out.write(content.getvalue())
