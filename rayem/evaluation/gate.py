"""Hold a run's figures to limits, for a release gate. Evidence that is missing never passes."""

from dataclasses import dataclass
from typing import Literal

import polars as pl
from pydantic import Field

from rayem.evaluation.headline import headline
from rayem.evaluation.measures import exceeds
from rayem.evaluation.options import Lens, Measures
from rayem.schema import KEYS, ratio_name
from rayem.settings import Settings


class Limits(Settings):
    matcher: str | None = None
    scenario: str | None = None
    test_ratio: float | None = None
    policy: Literal["fixed", "tuned", "fair"] | None = None
    min_f1: float | None = Field(None, ge=0, le=1)
    min_f1_low: float | None = Field(None, ge=0, le=1)
    max_disparity: float | None = Field(None, ge=0, le=1)
    measures: Measures | None = None
    lens: Lens = "single"
    allow_uncertain: bool = False


@dataclass(frozen=True)
class Decision:
    met: list[str]
    missed: list[str]

    @property
    def passed(self) -> bool:
        return bool(self.met) and not self.missed

    def __bool__(self) -> bool:
        return self.passed


def decide(
    results: pl.DataFrame, fairness: pl.DataFrame, matchers: list[str], limits: Limits, min_support: int
) -> Decision:
    decision, rows = Decision([], []), headline(results, limits.scenario, limits.test_ratio, limits.policy)
    for matcher in matchers:
        row = rows.filter(matcher=matcher)
        if not row.height:
            asked = limits.model_dump(include={"scenario", "test_ratio", "policy"}, exclude_none=True)
            decision.missed.append(f"{matcher}: the run has no result" + (f" for {asked}." if asked else "."))
            continue
        result = row.row(0, named=True)
        where = f"{matcher}, {result['scenario']} at {ratio_name(result['test_ratio'])}, {result['policy']}"
        for column, name, least in (("f1", "F1", limits.min_f1), ("f1_low", "F1's lower bound", limits.min_f1_low)):
            if least is None:
                continue
            if result["tp"] + result["fn"] == 0:
                decision.missed.append(f"{where}: the test has no matches, so {name} shows nothing.")
            elif result[column] < least:
                decision.missed.append(f"{where}: {name} is {result[column]:.4f}, below {least:g}.")
            else:
                decision.met.append(f"{where}: {name} is {result[column]:.4f}, at least {least:g}.")
        if limits.max_disparity is not None:
            own = fairness.join(row, on=KEYS.names(), how="semi", nulls_equal=True).filter(lens=limits.lens)
            _judge_disparity(own, where, limits, limits.max_disparity, min_support, decision)
    return decision


def _judge_disparity(
    rows: pl.DataFrame, where: str, limits: Limits, limit: float, min_support: int, decision: Decision
) -> None:
    for measure in limits.measures or ("TPRP", "PPVP"):
        own, before = (
            rows.filter(measure=measure).sort("disparity", descending=True, nulls_last=True),
            len(decision.missed),
        )
        if own["disparity"].null_count() == own.height:
            decision.missed.append(f"{where}: {measure} was not measured for any group on the {limits.lens} lens.")
            continue
        for row in own.iter_rows(named=True):
            group = " and ".join(repr(name) for name in (row["group"], row["other_group"]) if name is not None)
            about = f"{where}: {measure} of {row['attribute']} {group}"
            if row["disparity"] is not None and exceeds(row["disparity"], limit):
                decision.missed.append(f"{about} has a disparity of {row['disparity']:.3f}, above {limit:g}.")
            elif limits.allow_uncertain:
                continue
            elif row["disparity"] is None or row["support"] < min_support:
                decision.missed.append(f"{about} rests on {row['support']} pairs, too few to show that it is fair.")
            elif exceeds(row["disparity_high"], limit):
                decision.missed.append(
                    f"{about} may have a disparity of up to {row['disparity_high']:.3f}, above {limit:g}."
                )
        if len(decision.missed) == before:
            decision.met.append(
                f"{where}: the worst {measure} disparity is {own['disparity'][0]:.3f}, within {limit:g}."
            )
