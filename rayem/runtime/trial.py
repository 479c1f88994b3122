"""One matcher with one set of settings, training ratio and seed: what it reads, and how it is fitted and stored."""

import sys
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rayem.benchmarks.stored import Benchmark, rows_of
from rayem.datasets.pictures import pictures_of
from rayem.datasets.values import readable
from rayem.matchers.base import Matcher, Pairs, Records
from rayem.matchers.context import Context
from rayem.matchers.picture_encoders import Encoder, as_matrix
from rayem.matchers.registry import users_modules
from rayem.matchers.stored import save_model
from rayem.runtime.cluster import this_node
from rayem.schema import RECORD_ID, only
from rayem.settings import Settings
from rayem.storage import Location, finished, read_manifest, write_manifest


@dataclass(frozen=True)
class Trial:
    name: str
    """Ends in a hash of everything that the model depends on."""
    matcher: str
    found: type[Matcher]
    settings: Settings
    train_ratio: int
    seed: int
    benchmark: Benchmark
    attributes: tuple[str, ...]
    out: Location
    encoder: Encoder | None = None
    images: Location | None = None
    pictures_checksum: str = ""

    @property
    def model(self) -> Location:
        return self.out / "models" / self.name

    @property
    def vectors(self) -> Location:
        """Of the benchmark's records, row for row. Trials with one frozen encoder share the file."""
        owner = self.encoder.key if self.encoder and self.encoder.frozen else self.name
        return self.out / "vectors" / f"{owner}-{self.pictures_checksum}.parquet"

    @property
    def bracket(self) -> tuple[str, int, int]:
        """Trials compete only within one. A seed or a training ratio is a question, not a candidate."""
        return self.matcher, self.train_ratio, self.seed

    @property
    def state(self) -> dict[str, Any]:
        """The model's manifest. Its `status` is `finished`, `stopped` (by ASHA) or `failed`; empty before that."""
        return read_manifest(self.model, "model") or {}

    @property
    def is_trained(self) -> bool:
        return finished(self.model, "model") is not None

    def mark(self, status: str, **about: Any) -> None:
        write_manifest(self.model, "model", {"matcher": self.matcher, "status": status, **about}, complete=False)

    def records(self) -> tuple[pl.Series, Records]:
        """The ids, kept apart from the attributes that the matcher reads."""
        records = self.benchmark.records()
        table = readable(only(records, self.attributes))
        if self.encoder is None:
            return records[RECORD_ID], Records(table)
        vectors = as_matrix(self.vectors.read_table()) if self.encoder.frozen or self.is_trained else None
        return records[RECORD_ID], Records(table, pictures_of(records, self.images, self.name), vectors)

    def labelled(self, ids: pl.Series, records: Records, without: np.ndarray | None = None) -> tuple[Pairs, Pairs]:
        """Training and validation pairs, in an order that no file had a say in. None has a record in `without`."""
        held = validation_set(self.found, self.benchmark)
        ratio = max(self.benchmark.ratios(held)) if self.found.validates_at_test_ratio else self.train_ratio
        sets, rng = [], np.random.default_rng(self.seed)
        for name, own in (("train", self.train_ratio), (held, self.benchmark.nearest_ratio(held, ratio))):
            pairs = self.benchmark.pairs(name, own)
            found = np.stack(
                [rows_of(pairs["left_id"], ids), rows_of(pairs["right_id"], ids), pairs["label"].to_numpy()]
            )
            found = found[:, np.lexsort(found)[rng.permutation(pairs.height)]]
            sets.append(found if without is None else _spared(found, without))
        visible = np.arange(len(ids)) if self.found.transductive else np.unique(np.hstack(sets)[:2])
        records = records if self.found.transductive else records[visible]
        train, valid = (
            Pairs(records, visible.searchsorted(s[0, :]), visible.searchsorted(s[1, :]), s[2]) for s in sets
        )
        return train, valid

    def fit(self, context: Context) -> None:
        """Runs on every worker of a distributed matcher; the first stores the model."""
        started, used, matcher = time.perf_counter(), time.process_time(), self.found(self.settings)
        train, valid = self.labelled(*self.records())
        matcher.fit(train, valid, context)
        if context.rank == 0:
            about = {
                "status": "finished",
                "attributes": {name: str(kind) for name, kind in train.records.table.schema.items()},
                "images": self.images and str(self.images),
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
            save_model(matcher, self.matcher, self.model, about)


def _spared(pairs: np.ndarray, without: np.ndarray) -> np.ndarray:
    """A non-match has two entities to lose and a match one, so some non-matches repeat, to keep the ratio."""
    left = pairs[:, ~np.isin(pairs[:2], without).any(axis=0)]
    others = np.flatnonzero(left[2] == 0)
    short = left[2].sum() * (pairs[2] == 0).sum() // max(pairs[2].sum(), 1) - len(others)
    return np.hstack([left, left[:, others[: max(short, 0)]]])


def validation_set(found: type[Matcher], benchmark: Benchmark) -> str:
    """The one that `fit` is given."""
    return benchmark.validation_for("open" if found.validates_on_unseen else "vanilla")


def ship(found: type[Matcher]) -> None:
    """Send a user's class to the workers by value, so that its file need not be on every node."""
    from ray import cloudpickle

    for name in users_modules(found):
        if name != "__main__":
            cloudpickle.register_pickle_by_value(sys.modules[name])
