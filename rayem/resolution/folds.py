"""Scores for the training entities, from matchers that were fitted without them."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from rayem.resolution.answered import Answered
from rayem.resolution.examples import Fold, TableExamples
from rayem.resolution.labels import TEST, TRAIN, VALID, Labels
from rayem.resolution.link_scores import PairsOfRows, scores_in_order, scores_of_pairs
from rayem.resolution.links import LinkedTable
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID
from rayem.scoring.engine import Part, ScoringJob
from rayem.training.trial import Trial


@dataclass(frozen=True, eq=False)
class Folds:
    trial: Trial
    table: Table
    labels: Labels | Answered
    count: int

    @cached_property
    def examples(self) -> TableExamples:
        assert isinstance(self.trial.lesson.examples, TableExamples)
        return self.trial.lesson.examples

    @cached_property
    def each(self) -> list[Fold]:
        if isinstance(self.labels, Answered):
            return self.labels.folds(self.examples.pairs(TRAIN), self.count)
        return self.examples.folds(self.labels, self.count)

    def _job(self, number: int, pairs: pl.DataFrame) -> ScoringJob:
        held_out = self.table.column(RECORD_ID).filter(self.each[number].held_out)
        part = Part(f"fold-{number}", PairsOfRows(pairs["left", "right"].clone))
        return self.trial.fold_job("train-folds", held_out, pairs, part, is_kept=True)

    @property
    def jobs(self) -> list[ScoringJob]:
        """The jobs that score each fold's training pairs."""
        return [self._job(number, fold.pairs) for number, fold in enumerate(self.each)]

    def in_place_of(self, linked: LinkedTable) -> LinkedTable:
        """Return the scored candidates, with the folds' scores for the training pairs."""
        if not (jobs := self.jobs):
            return linked
        self.table.runner.score_or_raise(jobs, self.trial.model)
        places = np.concatenate([fold.pairs["place"].to_numpy() for fold in self.each]).astype(np.int64)
        scores = [scores_in_order(job.files(""), fold.pairs.height) for fold, job in zip(self.each, jobs, strict=True)]
        return linked.changed(partial(_replaced, places, np.concatenate(scores)), "Scoring")

    def scores_of(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Score any sorted pairs. One with a training record goes to its fold, unless it has a held-out record too."""
        assert isinstance(self.labels, Labels)
        scores = np.empty(len(left))
        is_held_out = self.labels.has_role(VALID, TEST)
        is_left = np.ones(len(left), bool)
        for number, fold in enumerate(self.each):
            own = is_left & (fold.held_out[left] | fold.held_out[right]) & ~is_held_out[left] & ~is_held_out[right]
            if own.any():
                pairs = pl.DataFrame({"left": left[own], "right": right[own]})
                job = self._job(number, pairs)
                self.table.runner.score_or_raise([job], self.trial.model, pairs.height)
                scores[own] = scores_in_order(job.files(""), pairs.height)
            is_left &= ~own
        scores[is_left] = scores_of_pairs(self.table, self.trial, left[is_left], right[is_left])
        return scores


def _replaced(places: np.ndarray, scores: np.ndarray, pairs: pl.DataFrame, first: int) -> pl.DataFrame:
    own, new = (places >= first) & (places < first + pairs.height), pairs["score"].to_numpy().copy()
    new[places[own] - first] = scores[own]
    return pairs.with_columns(score=new)
