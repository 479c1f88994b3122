"""What `rayem explain` returns."""

from dataclasses import dataclass, field

import polars as pl

from rayem.datasets.values import readable
from rayem.reporting.wording import harmless, score_label, shortened
from rayem.schema import PREDICTED_ENTITY, RECORD_ID, SOURCE

_MOST_ROWS, _MOST_CHARACTERS = 30, 300


@dataclass(frozen=True, eq=False)
class Explanation:
    """Its sentences, and the tables behind them. A table that does not apply is empty."""

    sentences: list[str]
    records: pl.DataFrame
    """The records of one record's cluster, with that record first; or the two records."""
    rejected: pl.DataFrame = field(default_factory=pl.DataFrame)
    """One record's best candidates in other clusters, with their `score`."""
    parts: pl.DataFrame = field(default_factory=pl.DataFrame)
    """What each `part` `added` to the score of two records. They add up to it."""
    path: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The steps that join two records of one cluster."""
    score: float | None = None
    """The final score of two records. It is None unless they were candidates."""
    same_cluster: bool | None = None

    def __str__(self) -> str:
        return "\n".join(map(harmless, self.sentences))

    def in_words(self) -> dict[str, pl.DataFrame]:
        """Return the tables that have rows, by their titles, as the terminal shows them."""
        if self.same_cluster is None:
            more = f" (the first {_MOST_ROWS})" if self.records.height > _MOST_ROWS else ""
            tables = {
                f"Its cluster, with the score of each link to it{more}": _one_line_each(self.records.head(_MOST_ROWS)),
                "Its best candidates in other clusters": _one_line_each(self.rejected),
            }
        else:
            path = self.path.with_columns(_scores(self.path["score"])) if self.path.height else self.path
            tables = {
                "The two records": _side_by_side(self.records),
                "What each part added to the score": _added_up(self.parts),
                "The steps that join them": path,
            }
        return {title: rows for title, rows in tables.items() if rows.height}


def _cells(column: pl.Series) -> list[str]:
    return [shortened(each or "", _MOST_CHARACTERS, " […]") for each in column.cast(pl.String)]


def _scores(scores: pl.Series) -> pl.Series:
    return pl.Series(scores.name, [None if each is None else score_label(each) for each in scores], pl.String)


def _one_line_each(records: pl.DataFrame) -> pl.DataFrame:
    own = [name for name in (RECORD_ID, SOURCE, PREDICTED_ENTITY) if name in records.columns]
    values = [_cells(column) for column in readable(records.drop(*own, "score"))]
    lines = [" | ".join(filter(None, row)) for row in zip(*values, strict=True)] or None
    return records.select(
        pl.col(own).cast(pl.String), _scores(records["score"]), values=pl.Series(lines) if lines else None
    )


def _side_by_side(records: pl.DataFrame) -> pl.DataFrame:
    rows = [(column.name, *_cells(column)) for column in readable(records) if column.count()]
    return pl.DataFrame(rows, ["column", "first", "second"], orient="row")


def _added_up(parts: pl.DataFrame) -> pl.DataFrame:
    rows = [(name, f"{added:+.4f}") for name, added in parts.select("part", "added").rows()]
    total = [("together", f"{parts['added'].sum():.4f}")] if rows else []
    return pl.DataFrame([*rows, *total], ["part", "added"], orient="row")
