"""The column of a file that holds a tool's scores or decisions, and what its values mean."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from rayem.datasets.formats.ditto import ditto_scores, is_ditto_output
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns
from rayem.datasets.pairs import DECISION_NAMES, LABEL_NAMES, SCORE_NAMES, PairTable
from rayem.datasets.values import as_scores, truths
from rayem.errors import InputError, suggestion

PAIR_ID_NAMES = ("pair_id", "id", "_id")
_MEANINGS = {
    "plain": "{}",
    "ditto": "{}, turned from Ditto's confidence in its decision into the probability of a match",
    "weight": "{}, turned from Splink's weight into a probability",
    "links": "none, so each listed pair is called a match",
}


@dataclass(frozen=True)
class ScoreColumn:
    name: str
    kind: Literal["plain", "ditto", "weight", "links"] = "plain"

    @classmethod
    def find(cls, table: PairTable, columns: Columns, *, scores_only: bool) -> "ScoreColumn":
        """In a file that is given as `scores_only`, a lone column is the scores whatever its name."""
        own = table.own
        if is_ditto_output(own) and not find_column(["match"], [columns.score]):
            return cls("match_confidence", "ditto")
        if columns.score:
            return cls(need_column(own.columns, columns.score, table.origin, "--score"))
        if name := find_column(own.columns, (*SCORE_NAMES, *DECISION_NAMES)):
            return cls(name)
        if name := find_column(own.columns, ["match_weight"]):
            return cls(name, "weight")
        others = [name for name in own.columns if name.lower() not in PAIR_ID_NAMES]
        # The truth that is carried along with whole pairs is no score.
        if scores_only and len(others) == 1 and not (others[0].lower() in LABEL_NAMES and table.left.width > 1):
            return cls(others[0])
        if table.has_ids and not others and (scores_only or table.left.width <= 2):
            return cls("score", "links")
        remedy = "" if scores_only else ", or give the scores with --scores or --valid-scores"
        raise InputError(
            f"{table.origin}: no column 'score'. Name it with --score (columns.score){remedy}. "
            f"{suggestion('score', own.columns)}"
        )

    def __str__(self) -> str:
        return _MEANINGS[self.kind].format(self.name)

    def of(self, table: PairTable) -> pl.Series:
        if self.kind == "links":
            return pl.ones(table.height, pl.Float64, eager=True)
        if self.kind == "ditto":
            return ditto_scores(table.own, table.origin)
        scores = as_scores(table.own[self.name], table.origin)
        return 1 / (1 + 2**-scores) if self.kind == "weight" else scores


@dataclass
class OwnDecisions:
    """Compares the decisions that a file carries beside its scores with those at the audit's fixed threshold."""

    column: str
    threshold: float
    differing: int = 0
    highest_rejected: float = float("-inf")
    lowest_accepted: float = float("inf")

    def add(self, table: PairTable, scores: pl.Series) -> None:
        accepted = truths(table.own[self.column]) == 1
        self.differing += int((accepted != (scores > self.threshold)).sum())
        self.highest_rejected = scores.filter(~accepted).to_numpy().max(initial=self.highest_rejected)
        self.lowest_accepted = scores.filter(accepted).to_numpy().min(initial=self.lowest_accepted)

    def notices(self, origin: str) -> list[str]:
        if not self.differing:
            return []
        differ = f"{self.differing:,} decisions in {self.column!r} differ"
        if self.differing == 1:
            differ = f"1 decision in {self.column!r} differs"
        low, high = self.highest_rejected, self.lowest_accepted
        own = f" The file's own threshold lies between {low:.6g} and {high:.6g}; see --threshold." if low < high else ""
        return [
            f"{origin}: {differ} from the scores cut at {self.threshold:g}, and the figures are those of the "
            f"scores.{own} To audit the decisions themselves, give --score {self.column}."
        ]
