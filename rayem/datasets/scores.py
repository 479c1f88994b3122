"""The column of a file that holds a tool's scores or decisions, and what its values mean."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from rayem.datasets.formats.ditto import ditto_scores, is_ditto_output
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.match_weights import SATURATED, WEIGHT, as_probabilities, told_apart
from rayem.datasets.options import Columns
from rayem.datasets.pairs import DECISION_NAMES, LABEL_NAMES, SCORE_NAMES, PairTable
from rayem.datasets.values import as_scores, truths
from rayem.errors import InputError, suggestion

PAIR_ID_NAMES = ("pair_id", "id", "_id")
_FOUND_BY = re.compile(r"(?i)match_key|(\w+_)?(rule|block|blocking|pass)(_?(id|key|name|number))?")
"""A column that says how a pair was found, such as the number of Splink's rule. It is never a score."""
_FALLING = re.compile(r"(?i)(\w+_)?(rank|distance|dist)")
"""A column that is lower for a likelier match."""
_MEANINGS = {
    "plain": "{}",
    "ditto": "{}, turned from Ditto's confidence in its decision into the probability of a match",
    "weight": "{}, turned from Splink's weight into a probability",
    "probability": "{}, and Splink's weight where that is too near to 1 to tell pairs apart",
    "links": "none, so each listed pair is called a match",
}


@dataclass(frozen=True)
class ScoreColumn:
    name: str
    kind: Literal["plain", "ditto", "weight", "probability", "links"] = "plain"

    @classmethod
    def find(cls, table: PairTable, columns: Columns, threshold: float, *, scores_only: bool) -> "ScoreColumn":
        """In a file that is given as `scores_only`, a lone column is the scores whatever its name."""
        own = table.own
        if is_ditto_output(own) and not find_column(["match"], [columns.score]):
            return cls("match_confidence", "ditto")
        if find_column(["match_key"], [columns.score]):
            raise InputError(f"{table.origin}: match_key numbers Splink's rules, and is no score. Leave out --score.")
        if columns.score:
            return cls(need_column(own.columns, columns.score, table.origin, "--score"))
        if splink := cls._of_splink(own.columns, threshold):
            return splink
        if name := find_column(own.columns, (*SCORE_NAMES, *DECISION_NAMES)):
            return cls(name)
        found_by = [name for name in own.columns if _FOUND_BY.fullmatch(name)]
        others = [name for name in own.columns if name.lower() not in PAIR_ID_NAMES and name not in found_by]
        if found_by:
            others = [name for name in others if _may_be_scores(own[name])]
        if scores_only and len(others) == 1:
            if _FALLING.fullmatch(others[0]):
                raise InputError(
                    f"{table.origin}: {others[0]!r} is lower for a likelier match, and a score must be higher. Add a "
                    "column 'score', such as its negative."
                )
            # The truth that is carried along with whole pairs is no score.
            if not (others[0].lower() in LABEL_NAMES and table.left.width > 1):
                return cls(others[0])
        if table.has_ids and not others and (scores_only or found_by or table.left.width <= 2):
            return cls("score", "links")
        remedy = "" if scores_only else ", or give the scores with --scores or --valid-scores"
        choices = suggestion("score", others) if others else ""
        raise InputError(f"{table.origin}: no column 'score'. Name it with --score (columns.score){remedy}. {choices}")

    @classmethod
    def _of_splink(cls, names: list[str], threshold: float) -> "ScoreColumn | None":
        """The scores are on the scale of the `threshold`, which is a weight if it cannot be a probability."""
        weight = find_column(names, [WEIGHT])
        other = find_column(names, (*SCORE_NAMES, *DECISION_NAMES))
        if weight is None or (other and other.lower() != "match_probability"):
            return None
        if not 0 <= threshold <= 1:
            return cls(weight)
        if threshold > SATURATED:
            raise InputError(f"--threshold {threshold!r} is too near to 1 for Splink's scores. Give it as a weight.")
        return cls(other, "probability") if other else cls(weight, "weight")

    @property
    def has_weights(self) -> bool:
        """Whether `match_weights.as_weights` turns these scores into Splink's weights again."""
        return self.kind in ("weight", "probability")

    def __str__(self) -> str:
        return _MEANINGS[self.kind].format(self.name)

    def of(self, table: PairTable) -> pl.Series:
        if self.kind == "links":
            return pl.ones(table.height, pl.Float64, eager=True)
        if self.kind == "ditto":
            return ditto_scores(table.own, table.origin)
        scores = as_scores(table.own[self.name], table.origin)
        if self.kind == "weight":
            return as_probabilities(scores)
        if self.kind == "probability":
            return told_apart(scores, table.own[need_column(table.own.columns, WEIGHT, table.origin, "the scores")])
        return scores


def _may_be_scores(column: pl.Series) -> bool:
    """Whether a column has a number or a decision, unlike a column of notes."""
    if column.dtype != pl.String:
        return True
    return bool(column.str.contains(r"^[-+]?[\d.,]+([eE][-+]?\d+)? ?%?$").any() or truths(column).count())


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
