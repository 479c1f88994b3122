"""One matcher with one set of settings, training ratio and seed: how it is fitted and stored."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks.stored import rows_of
from rayem.matchers.base import Matcher, Pairs
from rayem.matchers.context import Context
from rayem.matchers.stored import RECORDS, StoredModel, save_model
from rayem.schema import IMAGE, RECORD_ID
from rayem.scoring.bound import BoundMatcher
from rayem.scoring.engine import Failure, Part, ScoringJob
from rayem.scoring.records import RecordTable
from rayem.storage import finished, write_manifest
from rayem.work import this_node

Examples = Callable[[RecordTable], Iterable[np.ndarray]]
"""It gives the training pairs and then the validation pairs, each as an array of left rows, right rows and labels."""


@dataclass(frozen=True)
class Lesson:
    """All that a matcher is trained with, beside its settings and the records."""

    name: str
    """It says how this way of training differs from the others of a sweep, as in `r3` or `k20-average`."""
    examples: Examples
    key: str
    """The key of the labelled pairs, and of the steps around the matcher."""
    train_ratio: int | None
    """None stands for all of a whole table's training candidates."""
    seed: int
    about: dict[str, Any]
    """More entries for the model's manifest. With `resolution` among them, the pairs are a whole table's."""


@dataclass(frozen=True, eq=False)
class Trial(BoundMatcher):
    matcher: str
    lesson: Lesson

    @property
    def seed(self) -> int:
        return self.lesson.seed

    @property
    def train_ratio(self) -> int | None:
        return self.lesson.train_ratio

    @property
    def bracket(self) -> tuple[str, str, int]:
        """ASHA compares only trials of one bracket. A seed or a training ratio is a question, and no rival setting."""
        return self.matcher, self.lesson.name, self.seed

    def mark(self, status: str, **about: Any) -> None:
        write_manifest(self.model, "model", {"matcher": self.matcher, "status": status, **about}, complete=False)

    def mark_failed(self, error: Exception, **about: Any) -> None:
        failure = Failure.of(error)
        self.mark("failed", error=failure.message, traceback=failure.traceback, **about)

    def point_to_folders(self) -> None:
        """A model that is reused names the folders that were given now. Its own may since have been moved."""
        now = {"settings": self.settings.model_dump(mode="json")}
        if "resolution" in self.lesson.about:
            now["resolution"] = self.lesson.about["resolution"]
        state = self.state
        if state | now != state:
            write_manifest(self.model, "model", state | now)

    def fit(self, context: Context) -> None:
        """Fit the matcher and store it. With Ray Train this runs on every worker, and the first stores the model."""
        started, used = time.perf_counter(), time.process_time()
        table = self.records()
        train, valid = self._labelled(table)
        matcher = self._fitted(train, valid, context)
        if context.rank:
            return
        about = self.lesson.about | {
            "status": "finished",
            "attributes": {name: str(kind) for name, kind in train.records.table.schema.items()},
            "images": self.vectors and self.vectors.images and str(self.vectors.images),
            "train_ratio": self.train_ratio,
            "seed": self.seed,
            "train_pairs": len(train),
            "workers": context.workers,
            "device": context.device,
            "node": this_node(),
            "train_seconds": time.perf_counter() - started,
            "train_core_seconds": (time.process_time() - used) * context.workers,
            "history": context.history,
        }
        if matcher.transductive:
            whole = pl.DataFrame([table.ids.alias(RECORD_ID), *table.records.table])
            if matcher.picture_encoder:
                whole = whole.with_columns(table.records.pictures.values.alias(IMAGE))
            (self.model / RECORDS).write_table(whole)
        save_model(matcher, self.matcher, self.model, about)

    def fold_job(
        self, set_name: str, held_out: pl.Series, pairs: pl.DataFrame, part: Part, *, is_kept: bool = False
    ) -> ScoringJob:
        """The job that scores a fold's pairs with a matcher that is fitted without the `held_out` records.

        If that matcher `is_kept`, it is stored beside the scores, and later jobs load it.
        """
        job = self.job(set_name, keys.fold_key(held_out, pairs), [part])
        matcher = partial(self._kept_without if is_kept else self.fitted_without, held_out)
        return replace(job, records=self._fold_records, matcher=matcher, prepared=None)

    def _kept_without(self, held_out: pl.Series, table: RecordTable, device: str) -> Matcher:
        folder = self.out / "folds" / self.name / keys.fold_key(held_out, pl.DataFrame())
        if not finished(folder, "model"):
            matcher = self.fitted_without(held_out, table, device)
            save_model(matcher, self.matcher, folder, {"attributes": {}, "images": None})
        return self.connected(StoredModel(folder, self.matcher_class).load(device))

    @property
    def _fold_records(self) -> Callable[[], RecordTable]:
        """A fold's matcher must find nothing that this very model made."""
        if self.vectors and not self.vectors.encoder.frozen:
            return self.read_records
        return replace(prepared, model="").mapped if (prepared := self.prepared) else self.records

    def fitted_without(self, held_out: pl.Series, table: RecordTable, device: str) -> Matcher:
        """The matcher of one fold: fitted without the records that have these ids."""
        return self._fitted(*self._labelled(table, held_out), Context(self.seed, device))

    def _fitted(self, train: Pairs, valid: Pairs, context: Context) -> Matcher:
        matcher = self.connected(self.matcher_class(self.settings))
        context.whole_table = "resolution" in self.lesson.about
        matcher.fit(train, valid, context)
        return matcher

    def _labelled(self, table: RecordTable, without: pl.Series | None = None) -> tuple[Pairs, Pairs]:
        """Training and validation pairs, in an order that no file had a say in. None has a record in `without`."""
        rng = np.random.default_rng(self.seed)
        sets = [rows[:, np.lexsort(rows)[rng.permutation(rows.shape[1])]] for rows in self.lesson.examples(table)]
        if without is not None:
            sets = [_without_records(rows, rows_of(without, table.ids)) for rows in sets]
        kind = self.matcher_class
        if kind.transductive or (kind.counts_unlabelled_records and "resolution" in self.lesson.about):
            visible, records = np.arange(len(table.ids)), table.records
        else:
            visible = np.unique(np.hstack(sets)[:2])
            records = table.records[visible]
        train, valid = (
            Pairs(records, visible.searchsorted(left), visible.searchsorted(right), known_labels=labels)
            for left, right, labels in sets
        )
        return train, valid


def _without_records(pairs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A non-match has two entities to lose and a match one, so some non-matches repeat, to keep the ratio."""
    kept = pairs[:, ~np.isin(pairs[:2], rows).any(axis=0)]
    others = np.flatnonzero(kept[2] == 0)
    short = kept[2].sum() * (pairs[2] == 0).sum() // max(pairs[2].sum(), 1) - len(others)
    return np.hstack([kept, kept[:, others[: max(short, 0)]]])
