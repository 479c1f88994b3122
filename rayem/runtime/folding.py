"""One trial's scores on folds by entity: each fold's from a model that is fitted without it, and then dropped."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rayem.benchmarks.folds import FOLDS, Folds
from rayem.benchmarks.stored import rows_of
from rayem.matchers.base import Pairs, Records, checked_scores
from rayem.matchers.context import Context
from rayem.runtime.trial import Trial
from rayem.storage import Location, fingerprint, table_checksum

SET = "valid-folds"


@dataclass(frozen=True)
class FoldSlice:
    trial: str
    held: pl.Series
    """The ids of the fold's records."""
    pairs: pl.DataFrame
    target: Location

    def scored(self, trial: Trial, ids: pl.Series, records: Records, device: str) -> pl.DataFrame:
        matcher = trial.found(trial.settings)
        matcher.fit(*trial.labelled(ids, records, rows_of(self.held, ids)), Context(trial.seed, device))
        pairs = self.pairs.with_columns(
            left=rows_of(self.pairs["left_id"], ids), right=rows_of(self.pairs["right_id"], ids)
        ).sort("left", "right")
        scores = checked_scores(matcher, Pairs(records, pairs["left"].to_numpy(), pairs["right"].to_numpy()))
        return pairs.select("left_id", "right_id", "label", "min_ratio", score=scores)


@dataclass(frozen=True)
class FoldScores:
    trial: Trial
    folds: Folds

    @property
    def about(self) -> dict[str, object]:
        return {"set": SET}

    @cached_property
    def folder(self) -> Location:
        name = fingerprint(table_checksum(self.folds.fold_of), table_checksum(self.folds.pairs))
        return self.trial.out / "scores" / self.trial.name / f"{SET}-{name}"

    def slices(self) -> list[FoldSlice]:
        return [
            FoldSlice(
                self.trial.name,
                self.folds.fold_of.filter(fold=fold)["record_id"],
                self.folds.pairs.filter(fold=fold),
                self.folder / f"fold-{fold}.parquet",
            )
            for fold in range(FOLDS)
        ]
