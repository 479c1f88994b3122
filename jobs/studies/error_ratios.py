"""How often a group is named for its errors, where it has no more than the others and where it has twice as many.

python -m jobs.studies.error_ratios [RUNS]

All pairs are simulated. An entity has three matches and three non-matches, which tend to fail together.
"""

import sys

import numpy as np
import polars as pl

from rayem.evaluation.counts import CutCounter
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.fairness.verdicts import fairness_table
from rayem.evaluation.inputs import ScoredPairs
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.uncertainty.intervals import ClassCounts

OPTIONS = AuditOptions.parse({"groups": "group", "lenses": "single", "measures": "FNRP,FDRP,FPRP"}, "")
EACH = 3
CORRELATION = 0.3
"""The correlation of the errors of one entity's pairs."""


def named(matches: np.ndarray, miss_rates: np.ndarray, runs: int) -> list[set[str]]:
    """Return the groups that each run names. A fifth of the non-matches lie across groups."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(len(matches)), np.ceil(matches / EACH).astype(int))
    entities = np.arange(len(group))
    (grouping,) = make_groupings(pl.DataFrame({"group": group}), OPTIONS, "", 10**9)
    counter = CutCounter((0.5,), [grouping], entities)
    own = entities.repeat(EACH)
    starts, sizes = np.searchsorted(group, group[own]), np.bincount(group)[group[own]]

    def wrong(rates: np.ndarray) -> np.ndarray:
        spread = 1 / CORRELATION - 1
        return rng.random(len(own)) < rng.beta(rates * spread, (1 - rates) * spread)[own]

    found = []
    for _ in range(runs):
        other = np.where(rng.random(len(own)) < 0.2, rng.choice(entities, len(own)), starts + rng.integers(sizes))
        accepted = np.append(~wrong(miss_rates[group]), wrong(np.full(len(group), 0.03)))
        batch = ScoredPairs(np.tile(own, 2), np.append(own, other), np.repeat([True, False], len(own)), 1.0 * accepted)
        table = fairness_table([(grouping, ClassCounts.of(counter(batch), 0, 0.5))], OPTIONS)
        found.append(set(table.filter(error_verdict="unfair")["group"]))
    return found


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for groups in (2, 5, 20, 50):
        alarms = named(np.geomspace(1000, 20 if groups > 2 else 1000, groups), np.full(groups, 0.12), count)
        print(f"{groups} equal groups: a false alarm in {np.mean(list(map(bool, alarms))):.1%}", flush=True)
    for groups in (2, 10, 50):
        for others in (0.12, 0.06):
            rates = np.append(2 * others, np.full(groups - 1, others))
            matches = np.append(1000, np.full(groups - 1, max(1000 // (groups - 1), 300)))
            power = np.mean(["0" in each for each in named(matches, rates, count)])
            print(f"{2 * others:.0%} misses against {others:.0%}, {groups} groups: named in {power:.1%}", flush=True)
