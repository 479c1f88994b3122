"""How often a planted slice is found in real records, and how often one is confirmed where none was planted.

python -m jobs.studies.slices DATA [RUNS [TABLE ...]]

The records and their entities are real, and the tool is simulated: it tears records out of their entities at random.
A planted slice is one of the conditions that hold for about a tenth of the records. Its records are torn out so often
that they lose three times as many matches as the others, who lose 12%.
"""

import sys
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import fsolve

from jobs.studies.whole_tables import RealTable
from rayem.evaluation.clusters.sets import ClusterSet
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.counts import CutCounter, add_up
from rayem.evaluation.inputs import Population
from rayem.evaluation.slices.conditions import Traits
from rayem.evaluation.slices.table import slice_table
from rayem.evaluation.uncertainty.intervals import ClassCounts

MISS_RATE = 0.12


class Study:
    def __init__(self, records: pl.DataFrame) -> None:
        self.entity = records["entity_id"].rank("dense").to_numpy().astype(np.int64)
        text = records.drop("record_id", "entity_id", "source", strict=False)
        population = Population(records["record_id"], text, self.entity, "entity", [])
        rows, none = np.arange(records.height), np.zeros(records.height, bool)
        self.truth = TableTruth(population, rows, records["entity_id"], np.ones(len(rows)), None, none, none)
        self.traits = Traits(population)
        self.partners = np.bincount(self.entity)[self.entity] - 1

    def confirmed(self, torn: np.ndarray) -> list[np.ndarray]:
        """The records of each slice that is confirmed, where these records each end in a cluster of their own."""
        clusters = np.where(torn, self.entity.max() + np.cumsum(torn), self.entity)
        pairs = ClusterSet(self.truth, None, lambda _: clusters, np.array([0.5]))
        counter = CutCounter((0.5,), [self.truth.population.overall], self.entity)
        overall = ClassCounts.of(add_up(pairs.cut_at(0.5).map(counter)), 0, 0.5).overall()
        table, masks = slice_table(pairs, 0.5, self.traits, overall)
        return list(compress(masks, table["confirmed"])) if masks else []

    def chances(self, planted: np.ndarray) -> np.ndarray | None:
        """Each record's chance to be torn out, unless no chances give three times the misses."""

        def excess(both: np.ndarray) -> list[float]:
            kept = 1 - np.where(planted, *both)
            missed = self.partners - kept * (np.bincount(self.entity, kept)[self.entity] - kept)
            inside, outside = (missed[side].sum() / self.partners[side].sum() for side in (planted, ~planted))
            return [inside - 3 * MISS_RATE, outside - MISS_RATE]

        both = fsolve(excess, [0.2, 0.05])
        return np.where(planted, *both) if both.min() >= 0 else None

    def run(self, runs: int) -> str:
        rng = np.random.default_rng(0)
        masks = self.traits.masks([each for each in self.traits.conditions if not each.of_size]).T
        shares = [masks.mean(axis=1), masks @ self.partners / self.partners.sum()]
        tenths = masks[np.all(np.abs(np.array(shares) - 0.1) <= 0.03, axis=0)]
        plans = [(mask, chances) for mask in tenths if (chances := self.chances(mask)) is not None]
        found = alarms = 0
        for number in range(runs):
            planted, chances = plans[number % len(plans)]
            torn = rng.random(len(planted)) < chances
            found += any((each & planted).sum() / (each | planted).sum() >= 0.5 for each in self.confirmed(torn))
            alarms += bool(self.confirmed(rng.permutation(torn)))
        return f"{len(plans)} slices; found in {found / runs:.1%}; a slice in shuffled errors in {alarms / runs:.1%}"


if __name__ == "__main__":
    for name in sys.argv[3:] or ["people", "pricerunner", "ember"]:
        table = RealTable.read(Path(sys.argv[1]), name).records.drop_nulls("entity_id")
        result = Study(table).run(int(sys.argv[2]) if sys.argv[2:] else 100)
        print(f"{name}, {table.height:,} records of {table['entity_id'].n_unique():,} entities: {result}", flush=True)
