"""Tables for other programs. Users' text stays text in each."""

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
    return re.sub(r"([\\`*_\[\]<>|&$~#@])", r"\\\1", _one_line(text))


def to_markdown(table: pl.DataFrame) -> str:
    def line(cells: Iterable[object]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    return "\n".join([line(table.columns), line(["---"] * table.width), *map(line, table.rows())])


def to_latex(table: pl.DataFrame) -> str:
    """It needs the package booktabs."""

    def line(cells: Iterable[object]) -> str:
        return " & ".join(_one_line(cell).translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    head = [f"\\begin{{tabular}}{{{'l' * table.width}}}", r"\toprule", line(table.columns), r"\midrule"]
    return "\n".join([*head, *map(line, table.rows()), r"\bottomrule", r"\end{tabular}"])


def to_csv(table: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Pictures are left out."""
    return table.drop(cs.binary()).with_columns(cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")).write_csv()
