"""How often the intervals cover the truth, and how often verdicts are wrong, on generated pairs with clustered errors.

python -m jobs.studies.intervals [AUDITS]
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from rayem.evaluation.counts import CutCounter
from rayem.evaluation.fairness.groups import everyone, make_groupings
from rayem.evaluation.fairness.verdicts import fairness_table
from rayem.evaluation.inputs import ScoredPairs
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.uncertainty.intervals import ClassCounts, f1_bounds

SHARED = 0.5
"""The share of an error's variance that comes from the pair's entities."""


@dataclass(frozen=True)
class World:
    """Each entity has 8 matches. A non-match joins two entities of one group. Group 0 has a recall of its own."""

    entities: int
    groups: int
    ratio: int
    recall: float = 0.85
    first_recall: float = 0.85
    false_positive_rate: float = 0.02

    def draw(self, rng: np.random.Generator) -> ScoredPairs:
        own = np.repeat(np.arange(self.entities), 8)
        hard, confusing = rng.normal(size=(2, self.entities))
        recall = np.where(own % self.groups == 0, self.first_recall, self.recall)
        recalled = SHARED**0.5 * hard[own] + (1 - SHARED) ** 0.5 * rng.normal(size=len(own)) < ndtri(recall)
        left = np.repeat(own, self.ratio)
        right = (left + self.groups * rng.integers(1, self.entities // self.groups, len(left))) % self.entities
        latent = (SHARED / 2) ** 0.5 * (confusing[left] + confusing[right]) + (1 - SHARED) ** 0.5 * rng.normal(
            size=len(left)
        )
        score = np.append(recalled, ndtr(latent) < self.false_positive_rate).astype(float)
        return ScoredPairs(np.append(own, left), np.append(own, right), np.arange(len(score)) < len(own), score)

    def audit(
        self, batch: ScoredPairs, options: AuditOptions, *, by_entity: bool
    ) -> tuple[tuple[float, float], pl.DataFrame]:
        entity = np.arange(self.entities)
        return audit(batch, entity % self.groups, entity if by_entity else None, options)


def audit(
    batch: ScoredPairs, group: np.ndarray, entity: np.ndarray | None, options: AuditOptions
) -> tuple[tuple[float, float], pl.DataFrame]:
    """F1's interval and the fairness table, given each record's group and entity."""
    groupings = [
        everyone(len(group)),
        *make_groupings(pl.DataFrame({"group": group}), options, "the simulation", 10**9),
    ]
    tally = CutCounter((0.5,), groupings, entity)(batch)
    overall, by_group = (ClassCounts.of(tally, number, 0.5) for number in (0, 1))
    return f1_bounds(overall.overall()), fairness_table([(groupings[1], by_group)], options)


def coverage(ratio: int, audits: int, *, by_entity: bool = True, kind: str = "difference") -> dict[str, float]:
    """Of F1, and of the rates and disparities of a group that is served worse."""
    world = World(120, 4, ratio, first_recall=0.6, false_positive_rate=0.3 / ratio)
    recall, mistaken = (world.first_recall + 3 * world.recall) / 4, ratio * world.false_positive_rate
    rates = {"TPRP": (world.first_recall, recall)}
    rates["PPVP"] = (world.first_recall / (world.first_recall + mistaken), recall / (recall + mistaken))
    options = AuditOptions.parse(
        {"groups": "group", "lenses": "single", "measures": "TPRP,PPVP", "disparity": kind}, ""
    )
    rng, rows = np.random.default_rng(ratio), []
    for _ in range(audits):
        (low, high), fairness = world.audit(world.draw(rng), options, by_entity=by_entity)
        row = {"F1": low <= 2 * recall / (recall + 1 + mistaken) <= high}
        for verdict in fairness.filter(group="0").iter_rows(named=True):
            own, overall = rates[verdict["measure"]]
            gap = overall - own if kind == "difference" else 1 - own / overall
            row[f"{verdict['measure']} rate"] = verdict["rate_low"] <= own <= verdict["rate_high"]
            row[f"{verdict['measure']} disparity"] = verdict["disparity_low"] <= gap <= verdict["disparity_high"]
        rows.append(row)
    return pl.DataFrame(rows).mean().row(0, named=True)


def coverage_across_entities(ratio: int, audits: int) -> dict[str, float]:
    """Of the disparities of a group that cuts across 30 entities: one of three markets, where more matches are lost."""
    world, markets, lost = World(30, 1, ratio, false_positive_rate=0.3 / ratio), 3, 0.3
    own, overall = (world.recall * (1 - lost * share) for share in (1, 1 - (1 - 1 / markets) ** 2))
    mistaken = ratio * world.false_positive_rate
    gaps = {"TPRP": overall - own, "PPVP": overall / (overall + mistaken) - own / (own + mistaken)}
    options = AuditOptions.parse({"groups": "group", "lenses": "single", "measures": "TPRP,PPVP"}, "")
    entity, market = np.divmod(np.arange(world.entities * markets), markets)
    rng, rows = np.random.default_rng(ratio), []
    for _ in range(audits):
        drawn = world.draw(rng)
        left, right = rng.integers(markets, size=(2, len(drawn.score)))
        missed = drawn.match & (left * right == 0) & (rng.random(len(left)) < lost)
        batch = ScoredPairs(
            drawn.left * markets + left, drawn.right * markets + right, drawn.match, drawn.score * ~missed
        )
        verdicts = audit(batch, market, entity, options)[1].filter(group="0")
        bounds = verdicts.select("measure", "disparity_low", "disparity_high").rows()
        rows.append({f"{measure} disparity": low <= gaps[measure] <= high for measure, low, high in bounds})
    return pl.DataFrame(rows).mean().row(0, named=True)


def alarms(first_recall: float, audits: int, entities_per_group: int = 20) -> dict[str, float]:
    """Over 50 groups, with all measures and both lenses."""
    world, options = (
        World(50 * entities_per_group, 50, 3, first_recall=first_recall),
        AuditOptions.parse({"groups": "group"}, ""),
    )
    rng, rows = np.random.default_rng(0), []
    for _ in range(audits):
        fairness = world.audit(world.draw(rng), options, by_entity=True)[1]
        unfair = fairness.filter(verdict="unfair")["group"]
        rows.append(
            {"any unfair": len(unfair) > 0, "group 0 unfair": "0" in unfair, "any exceeds": fairness["exceeds"].any()}
        )
    return pl.DataFrame(rows).mean().row(0, named=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    for each in (3, 100):
        print(f"1:{each} by entity", coverage(each, count))
        print(f"1:{each} by entity, ratio disparity", coverage(each, count, kind="ratio"))
        print(f"1:{each} by entity, a group across entities", coverage_across_entities(each, count))
        print(f"1:{each} by row", coverage(each, count, by_entity=False))
    for size in (10, 20):
        print(f"{size} entities per group, a fair matcher", alarms(0.85, count // 5, size))
        print(f"{size} entities per group, recall 25% in one and 85% elsewhere", alarms(0.25, count // 5, size))
