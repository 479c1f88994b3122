"""The whole-table counts, which come from sizes, equal those of a plain loop over all pairs."""

import itertools
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

from rayem.evaluation.clusters.truth import TableTruth, sampling_weights
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import MatcherScores, Population
from rayem.evaluation.options import AuditOptions
from rayem.resolution.evaluating import table_sets
from rayem.resolution.resolution import Clustering, Resolution
from tests.resolution.linking import linked_table

CELLS = {(True, True): "tp", (True, False): "fp", (False, True): "fn", (False, False): "tn"}
SIZE = 45


class Table:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.entity = rng.integers(16, size=SIZE)
        self.known = self.entity < (16, 12)[seed % 2]
        # Even weights keep the halved counts whole, so that no rounding can hide a difference.
        self.weight = 2.0 * rng.integers(3, size=16)[self.entity] * self.known
        self.sources = rng.integers(3, size=SIZE) if seed % 3 == 0 else None
        self.tags = [list(rng.choice(list("abcd"), rng.integers(1, 3), replace=False)) for _ in range(SIZE)]
        self.pairs = [
            (a, b)
            for a, b in itertools.combinations(range(SIZE), 2)
            if self.sources is None or self.sources[a] != self.sources[b]
        ]
        self.scores = {
            (a, b): round(rng.random() * 0.7 + 0.3 * (self.entity[a] == self.entity[b]), 2) + 0.005
            for a, b in self.pairs
            if rng.random() < (0.7 if self.entity[a] == self.entity[b] else 0.06)
        }
        left, right = np.array(list(self.scores)).T
        self.linked = linked_table(SIZE, left, right, list(self.scores.values()), self.sources)
        self.method = ("average", "components")[seed // 2 % 2]

    def evaluated(self, options):
        ids = pl.Series(np.arange(SIZE)).cast(pl.String)
        entities = pl.Series(
            [f"e{each}" if known else None for each, known in zip(self.entity, self.known, strict=True)]
        )
        groupings = make_groupings(pl.DataFrame({"tags": self.tags}), options, "", SIZE)
        population = Population(ids, ids.to_frame("name"), self.entity * self.known, "entity", groupings)
        truth = TableTruth(population, np.arange(SIZE), entities, self.weight, self.sources, *np.zeros((2, SIZE), bool))
        resolution = Resolution(None, self.linked.links, Clustering(self.linked, self.method, False))
        tests = table_sets(resolution, truth, options)
        return Evaluator(population, options).run([MatcherScores("m", "m", tests, {})]).tables()

    def clusters(self, threshold):
        return Clustering(self.linked, self.method, False).at(threshold)

    def counted(self, scenario, threshold):
        """By group: the four cells, and where the missed matches were lost."""
        clusters, counts = self.clusters(threshold), defaultdict(Counter)
        for a, b in self.pairs:
            linked, match = self.scores.get((a, b), 0) > threshold, self.entity[a] == self.entity[b]
            said = linked if scenario == "table-links" else clusters[a] == clusters[b]
            names = [CELLS[said, match]]
            if match and not said:
                names.append(
                    "lost_to_" + ("blocking" if (a, b) not in self.scores else "clustering" if linked else "scoring")
                )
            names += ["found_without_a_link"] * bool(match and said and not linked)
            both = {tuple(sorted(each)) for each in itertools.product(self.tags[a], self.tags[b])}
            for group, name in itertools.product({"overall", *self.tags[a], *self.tags[b], *both}, names):
                counts[group][name] += (self.weight[a] + self.weight[b]) / 2
        return counts


def agree(rows, expected, names):
    assert rows.height
    for row in rows.iter_rows(named=True):
        group = (row["group"], row["other_group"]) if row.get("other_group") else row.get("group", "overall")
        assert [row[name] for name in names] == [expected[group][name] for name in names], group


@pytest.mark.parametrize("seed", range(8))
def test_counts_equal_a_plain_loop(seed):
    table, threshold = Table(seed), (0.5, 0.62)[seed % 2]
    tables = table.evaluated(AuditOptions(groups="tags", threshold=threshold, show_records=True))
    for scenario in ("table-links", "table-clusters"):
        expected = table.counted(scenario, threshold)
        for name in ("results", "fairness", "groups"):
            agree(tables[name].filter(scenario=scenario), expected, CELLS.values())
        losses = ["lost_to_blocking", "lost_to_scoring", "lost_to_clustering", "found_without_a_link"]
        agree(tables["losses"].filter(scenario=scenario), expected, losses)
        curve = tables["curves"].filter("on_grid", scenario=scenario)
        for row in curve.gather_every(12).iter_slices(1):
            agree(row, table.counted(scenario, row["threshold"][0]), CELLS.values())
        for row in tables["mistakes"].filter(scenario=scenario).iter_rows(named=True):
            assert (table.entity[int(row["left_id"])] == table.entity[int(row["right_id"])]) == (
                row["mistake"] == "miss"
            )
    assert curve["largest_cluster"][30] == np.bincount(table.clusters(curve["threshold"][30])).max()


@pytest.mark.parametrize("seed", range(4))
def test_b_cubed_and_exact_entities_equal_a_plain_loop(seed):
    table = Table(seed)
    row, clusters = table.evaluated(AuditOptions(threshold=0.62))["results"].row(-1, named=True), table.clusters(0.62)
    sets = [
        ({*np.flatnonzero(clusters == c)}, {*np.flatnonzero(table.entity == e)})
        for c, e in zip(clusters, table.entity, strict=True)
    ]
    expected = {
        "bcubed_precision": np.average([len(c & e) / len(c) for c, e in sets], weights=table.weight),
        "bcubed_recall": np.average([len(c & e) / len(e) for c, e in sets], weights=table.weight),
        "exact_entities": np.average([c == e for c, e in sets], weights=table.weight / [len(e) for _, e in sets]),
        "largest_cluster": max(len(c) for c, _ in sets),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_weights_undo_the_drawing_of_records():
    rng = np.random.default_rng(0)
    entity = np.repeat(np.arange(6000), np.tile([1, 2, 30], 2000))
    reviewed = np.isin(entity, entity[rng.integers(len(entity), size=3000)])
    weights = sampling_weights(pl.Series(entity).cast(pl.String).scatter(np.flatnonzero(~reviewed), None), "records")
    by_size = np.bincount(entity % 3, weights) / [1, 2, 30]
    assert by_size / by_size.mean() == pytest.approx(1, abs=0.15)
