"""What every account of a run starts from: the headline test, the best matcher, and the worst-served groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.headline import ranked
from rayem.evaluation.measures import suited_measures
from rayem.evaluation.options import AuditOptions
from rayem.schema import CELLS, KEYS, TABLE_SCENARIOS, at_ratio

Row = dict[str, Any]
SCENARIO_MEANINGS = {
    "vanilla": "the usual test pairs",
    "record-linking": "new records linked to known ones",
    "cluster-focused": "new records of known entities",
    "half-seen": "entities of which training saw half",
    "open": "entities that training never saw",
    "table-links": "the links of unseen entities in the whole table",
    "table-clusters": "the clusters of unseen entities in the whole table",
}


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 match` or `1,200 matches`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("ch") else "s")


def with_range(row: Row, name: str, bounds: str | None = None) -> str:
    """A figure in points, with its interval from the columns `<bounds>_low` and `<bounds>_high`."""
    low, high = (row[f"{bounds or name}_{end}"] for end in ("low", "high"))
    return percent(row[name]) + ("" if low is None else f" ({100 * low:.0f} to {100 * high:.0f})")


def group_name() -> pl.Expr:
    names = pl.concat_str("group", "other_group", "side", separator=" / ", ignore_nulls=True)
    return pl.concat_str("attribute", names, separator=": ", ignore_nulls=True)


@dataclass(frozen=True)
class Digest:
    table: Callable[[str], pl.DataFrame]
    options: AuditOptions

    @cached_property
    def top(self) -> pl.DataFrame:
        """A row for each matcher on the headline test, the best first."""
        return ranked(self.table("results"))

    @property
    def best(self) -> Row:
        return self.top.row(0, named=True)

    @property
    def matchers(self) -> list[str]:
        return self.top["matcher"].to_list()

    @property
    def where(self) -> str:
        return f"`{self.best['scenario']}`{at_ratio(self.best['scenario'], self.best['test_ratio'])}"

    @property
    def of_whole_table(self) -> bool:
        return self.best["scenario"] in TABLE_SCENARIOS

    @property
    def is_audit(self) -> bool:
        """Whether the scores came from outside. Only a trial has a seed."""
        return bool(self.top["seed"].is_null().all())

    def of_best(self, name: str, scenario: str | None = None) -> pl.DataFrame:
        """A table's rows for the best trial under the headline's policy, by default on the headline test."""
        table, best = self.table(name), self.best | ({"scenario": scenario} if scenario else {})
        return (
            table.filter(
                **{key: best[key] for key in ("trial", "scenario", "test_ratio", "policy") if key in table.columns}
            )
            if table.height
            else table
        )

    @cached_property
    def selected(self) -> pl.DataFrame:
        """Every test of the selected trials, under the headline's policy."""
        return self.table("results").filter("selected", policy=self.best["policy"])

    @property
    def lens(self) -> str:
        return self.options.first_lens

    @cached_property
    def advice(self) -> tuple[tuple[str, ...], str]:
        """The measures to read first, and why."""
        return suited_measures(
            np.array([self.best[cell] for cell in CELLS]), self.options, self.best["sampled"] is not False
        )

    def at_headline(self, name: str) -> pl.DataFrame:
        """A table's rows for the selected trials on the headline test."""
        table = self.table(name)
        keys = [key for key in KEYS if key in table.columns]
        return table.join(self.top, on=keys, how="semi", nulls_equal=True) if keys else table

    @cached_property
    def fairness(self) -> pl.DataFrame:
        return self.at_headline("fairness").filter(lens=self.lens).with_columns(name=group_name())

    @cached_property
    def worst_served(self) -> pl.DataFrame:
        """On the advised measures. What is sure comes first, so that a tiny group's bad luck does not lead."""
        rows = self.fairness.filter(pl.col("measure").is_in(self.advice[0])).drop_nulls("disparity")
        supported = pl.col("support") >= self.options.min_support
        order = [pl.col("verdict") == "unfair", supported, "disparity_low", "disparity"]
        return rows.sort(order, descending=True, nulls_last=True, maintain_order=True)

    def comparison(self, first: str, second: str) -> Row | None:
        """Of the two matchers' F1 on the headline test, the first minus the second."""
        for row in self.at_headline("comparisons").iter_rows(named=True):
            if row.get("attribute") is not None:
                continue
            if (row["matcher"], row["other_matcher"]) == (first, second):
                return row
            if (row["matcher"], row["other_matcher"]) == (second, first):
                turned = (-row[name] for name in ("f1_difference", "difference_high", "difference_low"))
                return row | dict(zip(("f1_difference", "difference_low", "difference_high"), turned, strict=True))
        return None
