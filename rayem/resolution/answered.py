"""Labels that are answers about single pairs, and what a resolver learns from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rayem.datasets.answers import CHECK
from rayem.packing import unordered
from rayem.resolution.examples import FOLDS, Fold
from rayem.resolution.links import Links
from rayem.resolution.table import Table
from rayem.text import connected_rows

CLUSTER_THRESHOLD = 0.4
"""Pairs that were chosen for being hard give no F1 to tune on. Unscored pairs pull a mean down, so this is below ½."""
FEWEST_FOR_A_STAGE = 10
"""The fewest answers of each kind that a second stage learns from."""


@dataclass(frozen=True, eq=False)
class Answered:
    """Each answer's `left` and `right` row, its `label` or null, and its `purpose`. Any other pair is unknown."""

    table: Table
    answers: pl.DataFrame

    @cached_property
    def taught(self) -> pl.DataFrame:
        """The pairs to learn from, sorted and turned as candidates are. No pair that is a check is among them."""
        answers = self.answers.with_columns(pair=unordered(self.answers["left"], self.answers["right"]))
        pairs = answers.filter((pl.col("purpose") != CHECK).all().over("pair"), pl.col("left") != pl.col("right"))
        pairs = pairs.drop_nulls("label").filter(pl.n_unique("label").over("pair") == 1).unique("pair")
        left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
        rank = np.arange(self.table.height) if self.table.sources is None else self.table.sources
        is_turned = rank[left] > rank[right]
        sides = {"left": np.where(is_turned, right, left), "right": np.where(is_turned, left, right)}
        return pl.DataFrame(sides).cast(pl.Int32).with_columns(pairs["label"].cast(pl.Int8)).sort("left", "right")

    @property
    def fewest_of_a_kind(self) -> int:
        matches = int(self.taught["label"].sum())
        return min(matches, self.taught.height - matches)

    def examples(self, candidates: Links) -> pl.DataFrame:
        """The taught pairs with their `place` among the candidates, which is null for a pair that is none."""
        found = (pairs.join(self.taught, on=["left", "right"], how="semi") for pairs in candidates.numbered())
        places = pl.concat(found).select("place", "left", "right")
        return self.taught.join(places, on=["left", "right"], how="left", maintain_order="left").with_columns(rank=1)

    def folds(self, pairs: pl.DataFrame, count: int) -> list[Fold]:
        """Pairs that share a record are in one fold."""
        left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
        component = np.unique(connected_rows(left, right, self.table.height)[left], return_inverse=True)[1]
        # The largest components go first, so that the folds come out about even.
        turn = np.argsort(np.argsort(-np.bincount(component), stable=True))[component] % FOLDS
        folds = []
        for number in range(count):
            held_out = np.zeros(self.table.height, bool)
            held_out[left[turn == number]] = held_out[right[turn == number]] = True
            folds.append(Fold(held_out, pairs.filter(turn == number).drop_nulls("place")))
        return [fold for fold in folds if fold.pairs.height]
