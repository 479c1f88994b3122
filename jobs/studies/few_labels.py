"""How well a few labels estimate a whole table's figures, and how often the regression gate is right.

python -m jobs.studies.few_labels DATA OUT [entities|pairs|gate ...]

It uses a Splink model on `people`, and `boosted` on `pricerunner`. Every review is simulated from the true entity ids.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

import rayem
from jobs.studies import forecast, splink_model
from jobs.studies.whole_tables import RealTable
from rayem.benchmarks.stored import rows_of
from rayem.datasets.entities import joined_by
from rayem.evaluation.clusters.sets import ClusterSet
from rayem.evaluation.clusters.truth import TableTruth, sampling_weights
from rayem.evaluation.counts import CutCounter, add_up
from rayem.evaluation.fairness.groups import everyone, make_groupings
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.evaluation.measures import RATES, f1
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.regression import judge_regression
from rayem.evaluation.reviews import sampling
from rayem.evaluation.uncertainty.comparisons import Decisions, compare
from rayem.evaluation.uncertainty.group_comparisons import compare_groups
from rayem.evaluation.uncertainty.intervals import OVERALL, ClassCounts, accuracy_bounds

DRAWS, ENTITIES, PAIRS, TRIALS, GROUPS = 300, 200, 400, 200, 10
MEASURES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class System:
    """A table's true entities, and a system's clusters and scored candidates. Records are rows."""

    name: str
    entity: np.ndarray
    clusters: np.ndarray
    links: pl.DataFrame
    threshold: float

    @cached_property
    def population(self) -> Population:
        return Population(
            pl.Series(np.arange(len(self.entity))).cast(pl.String), pl.DataFrame(), self.entity, "entity", []
        )

    def truth(self, reviewed: np.ndarray, drawn: str, population: Population) -> TableTruth:
        ids = pl.select(pl.when(pl.Series(reviewed)).then(pl.Series(self.entity))).to_series()
        none = np.zeros(len(ids), bool)
        return TableTruth(population, np.arange(len(ids)), ids, sampling_weights(ids, drawn), None, none, none)

    def cluster_set(self, clusters: np.ndarray, truth: TableTruth) -> ScoredSet:
        return ClusterSet(truth, None, lambda _: clusters, np.array([0.5]))

    def cut(self, clusters: np.ndarray, reviewed: np.ndarray, drawn: str, population: Population) -> ScoredSet:
        return self.cluster_set(clusters, self.truth(reviewed, drawn, population))


def _system(name: str, table: RealTable, clusters: pl.DataFrame, links: pl.DataFrame, threshold: float) -> System:
    ids, entity = table.records["record_id"], table.records["entity_id"].rank("dense").to_numpy().astype(np.int64)
    numbers = ids.replace_strict(clusters[:, 0], clusters[:, 1].rank("dense")).to_numpy()
    rows = pl.DataFrame({"left": rows_of(links[:, 0], ids), "right": rows_of(links[:, 1], ids), "score": links[:, 2]})
    return System(name, entity, numbers, rows.sort("left", "right"), threshold)


def splink(data: Path, out: Path) -> System:
    people = RealTable.read(data, "people")
    if not (out / "clusters.parquet").exists():
        splink_model.resolve(people.records.drop("entity_id").rename({"record_id": "unique_id"}), out)
    clusters = pl.read_parquet(out / "clusters.parquet", columns=["unique_id", "cluster_id"])
    links = pl.read_parquet(out / "predictions.parquet", columns=["unique_id_l", "unique_id_r", "match_probability"])
    return _system("Splink on people", people, clusters, links, splink_model.THRESHOLD)


def boosted(data: Path, name: str, out: Path) -> System:
    products = RealTable.read(data, name)
    if not (out / "resolved" / "clusters.parquet").exists():
        forecast.trial(products, 0, out)
    links = pl.read_parquet(out / "resolved" / "links", columns=["left_id", "right_id", "score"])
    threshold = rayem.report(out / "run").results.filter(scenario="table-links", policy="tuned")["threshold"].item()
    return _system(
        f"boosted on {name}", products, pl.read_parquet(out / "resolved" / "clusters.parquet"), links, threshold
    )


def decisions(name: str, pairs: ScoredSet, records: int, units: np.ndarray | None, threshold: float = 0.5) -> Decisions:
    counter = CutCounter((threshold,), [everyone(records)], units)
    tally = add_up(pairs.cut_at(threshold).map(counter))
    tally |= add_up(replace(counter, units=None)(load()) for load in pairs.unseen_at(threshold))
    return Decisions(name, "fixed", pairs, threshold, ClassCounts.of(tally, 0, threshold).overall(), [])


def estimates(pairs: ScoredSet, records: int, units: np.ndarray | None, threshold: float = 0.5) -> dict[str, float]:
    moments = decisions("", pairs, records, units, threshold).moments
    values = RATES["PPVP"].of(moments.overall), RATES["TPRP"].of(moments.overall), f1(moments.overall)
    bounds = {name: bound[OVERALL] for name, bound in accuracy_bounds(moments).items()}
    return {name: 100 * float(value) for name, value in (dict(zip(MEASURES, values, strict=True)) | bounds).items()}


def summary(drawn: list[dict[str, float]], truth: dict[str, float]) -> Iterator[str]:
    table = pl.DataFrame(drawn, nan_to_null=True)
    for name in MEASURES:
        values, low, high = (table[name + end].to_numpy() for end in ("", "_low", "_high"))
        held = 100 * np.mean((low <= truth[name]) & (truth[name] <= high))
        bias, spread = np.nanmean(values) - truth[name], np.nanstd(values)
        width = np.nanmean(high - low)
        yield f"{name} {truth[name]:.1f}: bias {bias:+.2f}, spread {spread:.2f}, held {held:.1f}% in {width:.1f}"


def reviewed_entities(system: System, clusters: np.ndarray, name: str) -> None:
    entity, rng = system.entity, np.random.default_rng(0)

    def estimate(reviewed: np.ndarray, drawn: str) -> dict[str, float]:
        return estimates(system.cut(clusters, reviewed, drawn, system.population), len(entity), entity)

    truth, entities = estimate(np.ones(len(entity), bool), "entities"), np.unique(entity)
    for drawn, urn, again in (("entities", entities, False), ("records", entity, True)):
        rows = [estimate(np.isin(entity, rng.choice(urn, ENTITIES, replace=again)), drawn) for _ in range(DRAWS)]
        print(f"{name}, drawing {drawn}:", "; ".join(summary(rows, truth)), flush=True)


def reviewed_pairs(system: System) -> None:
    left, right, score = (each.to_numpy() for each in system.links)
    match, size = system.entity[left] == system.entity[right], len(score)

    def estimate(rows: np.ndarray, weight: np.ndarray | None) -> dict[str, float]:
        batch = ScoredPairs(left[rows], right[rows], match[rows], score[rows], weight=weight)
        return estimates(ScoredSet([lambda: batch]), len(system.entity), None, system.threshold)

    chance = sampling.chances(sampling.worth(score, np.ones(size), score[None], system.threshold), PAIRS)
    samples = [sampling.draw(chance, score, seed) for seed in range(DRAWS)]
    own, rng = [estimate(rows, 1 / chance[rows]) for rows in samples], np.random.default_rng(0)
    even = [estimate(rng.choice(size, PAIRS, replace=False), None) for _ in range(DRAWS)]
    ratios = [
        f"{name} {np.nanstd([e[name] for e in own]) / np.nanstd([e[name] for e in even]):.2f}" for name in MEASURES
    ]
    print(f"{system.name}, {PAIRS} pairs:", "; ".join(summary(own, estimate(np.arange(size), None))))
    print("    its spread over that of uniform sampling:", ", ".join(ratios), flush=True)


def gate(system: System, fall: float, *, whole_entities: bool) -> float:
    """The share of trials in which a group fails; with a `fall` in its recall, in which the first group does.

    Each version loses a random 3% of the records from its clusters, so the two are equally good, and not the same.
    """
    entity, rng, failed = system.entity, np.random.default_rng(0), []
    alone, matched = system.clusters.max() + 1 + np.arange(len(entity)), np.flatnonzero(np.bincount(entity) > 1)
    recall = estimates(system.cut(system.clusters, entity > 0, "entities", system.population), len(entity), entity)[
        "recall"
    ]
    kept = 1 - 100 * fall / (recall * 0.97**2)
    for _ in range(TRIALS):
        group = np.full(entity.max() + 1, GROUPS)
        group[rng.choice(matched, GROUPS * ENTITIES, replace=False)] = np.arange(GROUPS * ENTITIES) % GROUPS
        labels = pl.DataFrame({"g": [[str(each)] * (each < GROUPS) for each in range(GROUPS + 1)]})[group[entity]]
        groupings = make_groupings(labels, AuditOptions.parse({"groups": "g", "lenses": "single"}, ""), "", len(entity))
        population = Population(system.population.ids, pl.DataFrame(), entity, "entity", groupings)
        harmed = rng.random(len(group))[entity] > kept if whole_entities else rng.random(len(entity)) > kept**0.5
        rivals = []
        for name, lost in (("old", False), ("new", harmed & (group[entity] == 0))):
            clusters = np.where((rng.random(len(entity)) < 0.03) | lost, alone, system.clusters)
            pairs = system.cut(clusters, group[entity] < GROUPS, "entities", population)
            tally = add_up(pairs.cut_at(0.5).map(CutCounter((0.5,), [population.overall, *groupings], entity)))
            rivals.append(
                Decisions(
                    name, "fixed", pairs, 0.5, ClassCounts.of(tally, 0, 0.5).overall(), [ClassCounts.of(tally, 1, 0.5)]
                )
            )
        keys = {"scenario": "table-clusters", "test_ratio": 1, "policy": "fixed"}
        table = pl.concat(
            [compare(rivals, entity)["fixed"], compare_groups(rivals, population)], how="diagonal_relaxed"
        )
        table = table.with_columns(pl.lit(value).alias(key) for key, value in keys.items())
        lines = judge_regression(table, keys | {"matcher": "new"}, "old", 0.02, False, True)
        failed.append(
            any(outcome == "missed" and (" of g '0'" if fall else " of g ") in line for outcome, line in lines)
        )
    return 100 * float(np.mean(failed))


if __name__ == "__main__":
    data, folder, parts = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["entities", "pairs", "gate"]
    people, products = splink(data, folder / "splink"), boosted(data, "pricerunner", folder / "pricerunner-0")
    for each in (people, products):
        if "entities" in parts:
            reviewed_entities(each, each.clusters, each.name)
        if "pairs" in parts:
            reviewed_pairs(each)
        if "gate" in parts:
            print(f"{each.name}: an equally good matcher fails on a group in {gate(each, 0, whole_entities=False)}%")
            for by in ("records", "entities"):
                print(f"    a fall by {by} is caught in {gate(each, 0.15, whole_entities=by == 'entities')}%")
    if "entities" in parts:
        loose = people.links.filter(pl.col("score") > 0.05)
        giant = (
            joined_by(people.population.ids, loose["left"].to_numpy(), loose["right"].to_numpy())
            .rank("dense")
            .to_numpy()
        )
        reviewed_entities(people, giant, f"Splink at 0.05, with a cluster of {np.bincount(giant).max():,}")
