"""A finished sweep's models and pairs, for the scripts that measure them further."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

import rayem
from rayem.benchmarks.stored import Benchmark, rows_of
from rayem.datasets.values import readable
from rayem.evaluation.measures import f1
from rayem.matchers.base import Pairs, Records
from rayem.matchers.stored import StoredModel
from rayem.storage import Location


@dataclass(frozen=True)
class Sweep:
    folder: str

    @cached_property
    def run(self) -> rayem.Run:
        return rayem.Run.open(Location.of(self.folder))

    @cached_property
    def benchmark(self) -> Benchmark:
        return Benchmark.open(Location.of(self.run.manifest["benchmark"]))

    def models(self, matcher: str) -> list[StoredModel]:
        trials = self.run.results.filter(matcher=matcher)["trial"].unique(maintain_order=True)
        return [StoredModel(self.run.folder / "models" / trial) for trial in trials]

    def pairs(self, model: StoredModel, name: str, ratio: float) -> Pairs:
        """With their labels, in a shuffled order, over records that nothing has been prepared for."""
        pairs = self.benchmark.pairs(name, self.benchmark.nearest_ratio(name, ratio))
        return as_pairs(model, self.benchmark.records(), pairs.sample(fraction=1, shuffle=True, seed=0))


def as_pairs(model: StoredModel, records: pl.DataFrame, pairs: pl.DataFrame) -> Pairs:
    if not model.matcher_class.transductive:
        records = records.filter(pl.col("record_id").is_in(pl.concat(pairs[["left_id", "right_id"]]).implode()))
    left, right = (rows_of(pairs[side], records["record_id"]) for side in ("left_id", "right_id"))
    return Pairs(Records(readable(records[list(model.manifest["attributes"])])), left, right, pairs["label"].to_numpy())


def f1_at(threshold: float, scores: np.ndarray, labels: np.ndarray) -> float:
    """In points."""
    above = scores > threshold
    return 100 * float(f1(np.bincount(np.where(labels == 1, 3 - 3 * above, 2 - above), minlength=4)))
