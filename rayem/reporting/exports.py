"""Export tables as Markdown, LaTeX and CSV. Users' text is escaped, so that it stays plain text in each."""

import re
from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
}


def _one_line(cell: object) -> str:
    return "" if cell is None else " ".join(str(cell).split())


def markdown_text(text: object) -> str:
    """Put text on one line, and escape the characters that Markdown would interpret."""
    return re.sub(r"([\\`*_\[\]<>|&$~#@])", r"\\\1", _one_line(text))


def to_markdown(table: pl.DataFrame) -> str:
    def line(cells: Iterable[object]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    return "\n".join([line(table.columns), line(["---"] * table.width), *map(line, table.rows())])


def to_latex(table: pl.DataFrame) -> str:
    """Format a table as a LaTeX `tabular`, which needs the package booktabs."""

    def line(cells: Iterable[object]) -> str:
        return " & ".join(_one_line(cell).translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    head = [f"\\begin{{tabular}}{{{'l' * table.width}}}", r"\toprule", line(table.columns), r"\midrule"]
    return "\n".join([*head, *map(line, table.rows()), r"\bottomrule", r"\end{tabular}"])


def to_csv(table: pl.DataFrame) -> str:
    """Format a table as CSV without its pictures. Text that a spreadsheet would run as a formula gets a leading `'`."""
    table = table.with_columns(cs.list().cast(pl.List(pl.String)).list.join("; "))
    table = table.drop(cs.binary()).with_columns(_inert(cs.string()).name.keep())
    table.columns = pl.select(_inert(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series().to_list()
    return table.write_csv()


def _inert(text: pl.Expr) -> pl.Expr:
    """A negative number is no formula."""
    is_number = text.str.contains(r"^-\d+([.,]\d+)?$")
    return pl.when(is_number).then(text).otherwise(text.str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))
