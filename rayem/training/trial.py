"""One matcher with one set of settings, training ratio and seed: what it reads, and how it is fitted and stored."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rayem.benchmarks.roles import TRAIN, VALID
from rayem.benchmarks.stored import Benchmark, rows_of
from rayem.benchmarks.whole_table import WholeTable
from rayem.matchers.base import Matcher, Needs, Pairs
from rayem.matchers.context import Context
from rayem.matchers.encoders import Encoder, TextEncoder, as_matrix
from rayem.matchers.paid.broker import Broker
from rayem.matchers.stored import RECORDS, StoredModel, save_model
from rayem.matchers.user_code import class_modules
from rayem.resolution.recipe import Recipe
from rayem.runtime.cluster import this_node
from rayem.schema import IMAGE, RECORD_ID
from rayem.scoring.engine import Failure
from rayem.scoring.given_pairs import source_checksum
from rayem.scoring.prepared import PreparedTable, has_steps, is_worth_preparing
from rayem.scoring.records import RecordTable, record_table
from rayem.settings import Settings
from rayem.storage import Location, fingerprint, finished, read_manifest, write_manifest


@dataclass(frozen=True)
class TrialVectors:
    """The vectors that a trial reads, of its records' pictures or text."""

    encoder: Encoder
    file: Location
    """It has a row for each record. Trials with one frozen encoder share it."""
    images: Location | None = None

    @property
    def of_pictures(self) -> bool:
        return not isinstance(self.encoder, TextEncoder)


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    """It ends in a hash of everything that the model depends on."""
    matcher: str
    matcher_class: type[Matcher]
    settings: Settings
    train_ratio: int | None
    """None stands for all of a whole table's training candidates."""
    seed: int
    benchmark: Benchmark | WholeTable
    attributes: list[str]
    out: Location
    vectors: TrialVectors | None = None
    about: dict[str, Any] = field(default_factory=dict)
    """What the model's manifest says of the data: how it was read, and the columns' aliases."""
    recipe: Recipe | None = None
    """On a whole table, the steps around the matcher."""
    records_key: str = ""
    """The key of the records' ids and attributes."""
    height: int = 0
    """The number of records."""
    broker: Broker | None = None

    @cached_property
    def needs(self) -> Needs:
        return self.matcher_class(self.settings).needs

    @property
    def model(self) -> Location:
        return self.out / "models" / self.name

    @property
    def bracket(self) -> tuple[str, int | None, int, Recipe | None]:
        """ASHA compares only trials of one bracket. A seed or a training ratio is a question, and no rival setting."""
        return self.matcher, self.train_ratio, self.seed, self.recipe

    @property
    def state(self) -> dict[str, Any]:
        """The model's manifest. Its `status` is `finished`, `stopped` (by ASHA) or `failed`; empty before that."""
        return read_manifest(self.model, "model") or {}

    @property
    def is_trained(self) -> bool:
        return finished(self.model, "model") is not None

    def mark(self, status: str, **about: Any) -> None:
        write_manifest(self.model, "model", {"matcher": self.matcher, "status": status, **about}, complete=False)

    @property
    def prepared(self) -> PreparedTable | None:
        """Where a large table is stored for the workers. Trials that read the same records share the folder."""
        if not is_worth_preparing(self.height, self.matcher_class):
            return None
        own, trained = self.vectors, fingerprint(self.name, self.state.get("files"))
        folder = (
            self.out
            / "prepared"
            / fingerprint(self.records_key, self.attributes, own and (own.file.name, own.encoder.frozen or trained))
        )
        return PreparedTable(folder, self.height, own.images if own else None, trained)

    @property
    def steps_folder(self) -> PreparedTable | None:
        """`prepared`, if the matcher has steps to run there before it scores."""
        return self.prepared if has_steps(self.matcher_class) else None

    def records(self, blank: str | None = None) -> RecordTable:
        """The benchmark's records as the matcher reads them; with `blank`, without the values of that attribute."""
        if not blank and (prepared := self.prepared) and prepared.is_stored:
            return prepared.mapped()
        own = self.vectors
        is_known = own and (own.encoder.frozen or self.is_trained) and (own.of_pictures or not blank)
        return self.read_records(blank, as_matrix(own.file.read_table()) if own and is_known else None)

    def read_records(self, blank: str | None = None, vectors: np.ndarray | None = None) -> RecordTable:
        table, own = self.benchmark.keyed_records(), self.vectors
        table = table.with_columns(table[blank].clear(table.height)) if blank else table
        with_pictures, images = bool(own and own.of_pictures), own.images if own else None
        return record_table(table, self.attributes, with_pictures=with_pictures, images=images, vectors=vectors)

    @property
    def fold_records(self) -> Callable[[], RecordTable]:
        """What gives a fold's matcher its records. It must find nothing that this very model made."""
        if self.vectors and not self.vectors.encoder.frozen:
            return self.read_records
        return replace(prepared, model="").mapped if (prepared := self.prepared) else self.records

    def _connected(self, matcher: Matcher) -> Matcher:
        if self.broker:
            matcher.ask_through(self.broker, self.name)
        return matcher

    def _fitting_rows(self, table: RecordTable) -> Iterator[np.ndarray]:
        """The left rows, right rows and labels of the training pairs, and then of the validation pairs."""
        kind, benchmark = self.matcher_class, self.benchmark
        if isinstance(benchmark, WholeTable):
            assert self.recipe is not None
            for role, own in (
                (TRAIN, self.train_ratio),
                (VALID, None if kind.validates_at_test_ratio else self.train_ratio),
            ):
                yield benchmark.fitting_rows(role, self.recipe.blocker.neighbours, own, self.seed)
            return
        valid_set = validation_set(kind, benchmark)
        ratio = max(benchmark.ratios(valid_set)) if kind.validates_at_test_ratio else self.train_ratio
        for name, own in (("train", self.train_ratio), (valid_set, benchmark.nearest_ratio(valid_set, ratio or 0))):
            pairs = benchmark.keyed_pairs(name, own)
            yield np.stack([*(rows_of(ids, table.ids) for ids in pairs[["left_id", "right_id"]]), pairs["label"]])

    def _labelled(self, table: RecordTable, without: pl.Series | None = None) -> tuple[Pairs, Pairs]:
        """Training and validation pairs, in an order that no file had a say in. None has a record in `without`."""
        kind, sets, rng = self.matcher_class, [], np.random.default_rng(self.seed)
        for rows in self._fitting_rows(table):
            rows = rows[:, np.lexsort(rows)[rng.permutation(rows.shape[1])]]
            sets.append(rows if without is None else _without_records(rows, rows_of(without, table.ids)))
        visible = np.arange(len(table.ids)) if kind.transductive else np.unique(np.hstack(sets)[:2])
        records = table.records if kind.transductive else table.records[visible]
        train, valid = (Pairs(records, visible.searchsorted(s[0]), visible.searchsorted(s[1]), s[2]) for s in sets)
        return train, valid

    def fit(self, context: Context) -> None:
        """Fit the matcher and store it. With Ray Train this runs on every worker, and the first stores the model."""
        started, used = time.perf_counter(), time.process_time()
        matcher, table = self._connected(self.matcher_class(self.settings)), self.records()
        context.whole_table = self.recipe is not None
        train, valid = self._labelled(table)
        matcher.fit(train, valid, context)
        if context.rank:
            return
        about = self.about | {
            "status": "finished",
            "attributes": {name: str(kind) for name, kind in train.records.table.schema.items()},
            "images": self.vectors and self.vectors.images and str(self.vectors.images),
            "train_ratio": self.train_ratio,
            "seed": self.seed,
            "train_pairs": len(train),
            "data": self.benchmark.manifest["inputs"],
            "workers": context.workers,
            "device": context.device,
            "node": this_node(),
            "train_seconds": time.perf_counter() - started,
            "train_core_seconds": (time.process_time() - used) * context.workers,
            "history": context.history,
        }
        if self.recipe:
            about["resolution"] = self.recipe.model_dump(mode="json")
        if matcher.transductive:
            pictures = [table.records.pictures.values.alias(IMAGE)] if matcher.picture_encoder else []
            whole = pl.DataFrame([table.ids.alias(RECORD_ID), *table.records.table]).with_columns(pictures)
            (self.model / RECORDS).write_table(whole)
            about["source_table"] = source_checksum(self.benchmark.all_records(), self.attributes)
        save_model(matcher, self.matcher, self.model, about)

    def mark_failed(self, error: Exception, **about: Any) -> None:
        failure = Failure.of(error)
        self.mark("failed", error=failure.message, traceback=failure.traceback, **about)

    def loaded(self, table: RecordTable, device: str) -> Matcher:
        return self._connected(StoredModel(self.model, self.matcher_class).load(device))

    def fitted_without(self, held_out: pl.Series, table: RecordTable, device: str) -> Matcher:
        """The matcher of one fold: fitted without the records that have these ids, and never stored."""
        matcher = self._connected(self.matcher_class(self.settings))
        matcher.fit(*self._labelled(table, held_out), Context(self.seed, device, whole_table=self.recipe is not None))
        return matcher


def _without_records(pairs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A non-match has two entities to lose and a match one, so some non-matches repeat, to keep the ratio."""
    kept = pairs[:, ~np.isin(pairs[:2], rows).any(axis=0)]
    others = np.flatnonzero(kept[2] == 0)
    short = kept[2].sum() * (pairs[2] == 0).sum() // max(pairs[2].sum(), 1) - len(others)
    return np.hstack([kept, kept[:, others[: max(short, 0)]]])


def validation_set(kind: type[Matcher], benchmark: Benchmark) -> str:
    """The name of the set that the matcher's `fit` is given for validation."""
    return benchmark.validation_for("open" if kind.validates_on_unseen else "vanilla")


def ship(kind: type[Matcher]) -> None:
    """Send a user's class to the workers by value, so that its file need not be on every node."""
    from ray import cloudpickle

    for name in class_modules(kind):
        if name != "__main__" and name in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
