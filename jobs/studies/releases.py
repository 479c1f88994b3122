"""How often `rayem gate --max-drop 0.02` passes a bad release, and a good one. Every review is simulated.

python -m jobs.studies.releases DATA OUT [TRIALS]

The old version is what rayem makes of a real table. Each release changes it at random, and a bad one until the whole
table's F1 has fallen by twice the limit.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from jobs.studies.few_labels import System, boosted, decisions
from rayem.evaluation.inputs import ScoredSet
from rayem.evaluation.regression import judge_regression
from rayem.evaluation.reviews import sampling
from rayem.evaluation.reviews.weighing import Review
from rayem.evaluation.uncertainty.comparisons import compare
from rayem.evaluation.versions import NOT_PROPOSED, ClusteredVersion, all_pairs, set_sizes
from rayem.packing import unordered, unpacked

LIMIT, ENTITIES, PAIRS, DIFFERENCES, NEW_RECORDS = 0.02, 200, 400, 300, 0.1
Change = Callable[[float], np.ndarray]
"""From a share of all that it could damage, to a release's clusters."""


@dataclass(frozen=True)
class Trial:
    system: System
    rng: np.random.Generator
    later: np.ndarray
    """The records that came after any entities were reviewed."""

    @cached_property
    def old(self) -> np.ndarray:
        return self.system.clusters.astype(np.int64)

    def f1(self, clusters: np.ndarray) -> float:
        entity = self.system.entity
        return 2 * np.sum(set_sizes(clusters, entity) - 1) / np.sum(set_sizes(clusters) + set_sizes(entity) - 2)

    def left_alone(self, records: np.ndarray) -> np.ndarray:
        return np.where(records, self.old.max() + 1 + np.arange(len(records)), self.old)

    def changes(self) -> dict[str, Change]:
        old, size = self.old, len(self.old)
        lots, others = self.rng.random(size), self.rng.permutation(old)
        sizes = np.bincount(old)
        by_size = np.argsort(-sizes, stable=True)
        rank = np.argsort(by_size)[old]
        by_lot = self.rng.permutation(len(sizes))
        turn = np.argsort(by_lot)[old]
        return {
            "scattered errors": lambda share: np.where(lots < share, others, old),
            "large entities split": lambda share: self.left_alone(rank < share * len(sizes)),
            "large entities merged": lambda share: np.where(rank < share * len(sizes), by_size[rank // 2 * 2], old),
            "new records broken": lambda share: self.left_alone(self.later & (lots < share)),
            "new false candidates": lambda share: np.where(turn < share * len(sizes), by_lot[turn // 2 * 2], old),
        }

    def fallen(self, change: Change) -> np.ndarray:
        """The mildest such release that is worse by twice the limit, found by bisection."""
        low, high, goal = 0.0, 1.0, self.f1(self.old) - 2 * LIMIT
        for _ in range(14):
            middle = (low + high) / 2
            low, high = (low, middle) if self.f1(change(middle)) <= goal else (middle, high)
        return change(high)

    def by_entities(self, old: np.ndarray, new: np.ndarray, later: np.ndarray) -> list[ScoredSet]:
        entity = self.system.entity
        reviewed = np.isin(entity, self.rng.choice(np.unique(entity[~later]), ENTITIES, replace=False)) & ~later
        truth = replace(self.system.truth(reviewed, "entities", self.system.population), later=later)
        return [self.system.cluster_set(each, truth) for each in (new, old)]

    def by_pairs(self, old: np.ndarray, new: np.ndarray, size: int, *, from_both: bool) -> list[ScoredSet]:
        """As `rayem sample` draws them: from the old version alone, or from the differences."""
        versions = [ClusteredVersion(new), ClusteredVersion(old)]
        drawn_from = versions if from_both else versions[1:]
        listed, counts = all_pairs(drawn_from)
        near = unordered(self.system.links["left"], self.system.links["right"])
        near = near[np.all([each.scores_of(near) == NOT_PROPOSED for each in drawn_from], axis=0)]
        pairs, counts = np.append(listed, near), np.append(counts, np.ones(len(near)))
        scores = np.array([each.scores_of(pairs) for each in drawn_from])
        probability = sampling.mean_probability(scores, 0.5)
        chance = sampling.chances(sampling.worth(probability, counts, scores, 0.5), size)
        drawn = sampling.draw(chance, probability, int(self.rng.integers(2**31)))
        left, right = unpacked(pairs[drawn])
        label = self.system.entity[left] == self.system.entity[right]
        own = {f"score {place}": each.scores_of(pairs[drawn]) for place, each in enumerate(versions)}
        answers = pl.DataFrame({"pair": pairs[drawn], "left": left, "right": right, "label": label} | own)
        answers = answers.with_columns(weight=(counts / chance)[drawn], draw=pl.lit("d"), silent=False)
        hashes = self.rng.integers(2**63, size=len(old)).astype(np.uint64)
        prints = {"d": [each.fingerprint(hashes) for each in drawn_from]}
        weighed = Review(answers.with_row_index("row"), prints, versions, hashes, np.arange(len(old))).weighed(0.5)
        return [weighed.scored(0), weighed.scored(1)]

    def passes(self, sets: list[ScoredSet]) -> bool:
        units = self.system.entity if sets[0].by_entity else None
        rivals = [decisions(name, each, len(self.old), units) for name, each in zip(("new", "old"), sets, strict=True)]
        keys = {"scenario": "table-clusters", "test_ratio": 1, "policy": "fixed"}
        table = compare(rivals, units)["fixed"].with_columns(pl.lit(value).alias(key) for key, value in keys.items())
        lines = judge_regression(
            table.with_columns(attribute=None), keys | {"matcher": "new"}, "old", LIMIT, False, False
        )
        return all(outcome == "met" for outcome, _ in lines)

    def outcomes(self) -> list[tuple[str, str, bool]]:
        old, none, found = self.old, np.zeros(len(self.old), bool), []
        releases = {name: self.fallen(change) for name, change in self.changes().items()}
        releases["the same, under other ids"] = self.rng.permutation(old.max() + 1)[old]
        for name, new in releases.items():
            sets = {
                "200 entities": self.by_entities(old, new, self.later if name == "new records broken" else none),
                "400 pairs of the old version": self.by_pairs(old, new, PAIRS, from_both=False),
                "400 pairs of both": self.by_pairs(old, new, PAIRS, from_both=True),
            }
            found += [(name, labels, self.passes(each)) for labels, each in sets.items()]
        # Each version misplaces another fortieth of the records, so the two are equally good.
        lots, others = self.rng.random(len(old)), self.rng.permutation(old)
        first, second = (np.where(lots // 0.025 == turn, others, old) for turn in (0, 1))
        settled = self.passes(self.by_pairs(first, second, DIFFERENCES, from_both=True))
        return [*found, ("as good, with a twentieth changed", "300 pairs of both", settled)]


if __name__ == "__main__":
    data, folder, count = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 40
    for table in ("people", "pricerunner"):
        system, rows = boosted(data, table, folder / f"{table}-0"), []
        for seed in range(count):
            rng = np.random.default_rng(seed)
            rows += Trial(system, rng, rng.random(len(system.entity)) < NEW_RECORDS).outcomes()
        results = pl.DataFrame(rows, ["release", "labels", "passed"], orient="row")
        with pl.Config(tbl_rows=20, fmt_str_lengths=50):
            print(
                f"{table}: passes in {count} trials", results.pivot("labels", index="release", aggregate_function="sum")
            )
