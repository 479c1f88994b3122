"""A run's and an inspection's tables, as the terminal shows them."""

from collections.abc import Iterator

import polars as pl
from rich import box
from rich.console import RenderableType
from rich.table import Table

from rayem.reporting.answer import answer
from rayem.reporting.digest import Digest
from rayem.reporting.tables import cascade_table, cost_table, entity_table, f1_table, in_words, loss_table, worst_table
from rayem.reporting.terminal import plain
from rayem.reporting.wording import MEASURE_MEANINGS

_WORST = 8


def run_summary(digest: Digest) -> Iterator[RenderableType]:
    if digest.top.height:
        best = digest.best
        measures = " and ".join(MEASURE_MEANINGS[each] for each in digest.advice[0])
        at = {"fixed": " at the fixed threshold", "tuned": " at each test's own tuned threshold"}[best["policy"]]
        # Seconds alone differ from run to run, and are left to the report.
        costs = cost_table(digest)
        titled = {
            f"F1{at if digest.has_threshold else ''}, with 95% intervals by {best['resampled_by']}": f1_table(digest),
            f"The groups served worst on {digest.where}, by {measures}": worst_table(digest, _WORST),
            f"Where {best['matcher']} loses matches": loss_table(digest).head(_WORST if digest.fairness.height else 0),
            f"The entities that {best['matcher']} merges and splits worst": entity_table(digest),
            "The cost of a million pairs": costs if costs.width > 3 else costs.clear(),
            "What the cascade passed on": cascade_table(digest).head(_WORST),
        }
        yield from (_table(title, rows) for title, rows in titled.items() if rows.height)
    yield from (plain(f"{question} {text}") for question, text in answer(digest))


def frame(title: str, rows: pl.DataFrame) -> RenderableType:
    return _table(title, in_words(rows))


def _table(title: str, rows: pl.DataFrame) -> Table:
    table = Table(title=plain(title), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in rows.columns:
        table.add_column(plain(name), overflow="fold")
    for row in rows.rows():
        table.add_row(*(plain("" if cell is None else cell) for cell in row))
    return table
