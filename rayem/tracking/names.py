"""Settings and figures under the names that MLflow shows."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from rayem.evaluation.clusters.losses import LOSSES
from rayem.evaluation.fairness.error_ratios import ERRORS
from rayem.evaluation.headline import headline
from rayem.schema import COSTS, KEYS, TABLE_SCENARIOS
from rayem.storage import fingerprint

MOST_GROUPS = 50
"""The groups that get metrics of their own: those with the most matches, so that runs on one test have the same."""
Point = tuple[str, float, int]
"""A metric's name, value and step."""
_ACCURACY = ("f1", "precision", "recall", "threshold")
_HEADLINE = (*_ACCURACY, "valid_f1", "worst_disparity")
"""The figures of the headline test, which are logged as `headline/<name>`."""
_OF_TABLES = (
    *("f1_low", "f1_high", "precision_low", "precision_high", "recall_low", "recall_high"),
    *("bcubed_precision", "bcubed_recall", "bcubed_f1", "exact_entities", "largest_cluster", "blocking_recall"),
)


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping) and all(str(name).isidentifier() for name in value)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": str(value)[:5000]}
    return flat


def trial_metrics(tables: Mapping[str, pl.DataFrame]) -> Iterator[Point]:
    """Names hold no matcher or trial, so that any two runs line up in the compare view."""
    results = tables["results"]
    yield from _points(results, _ACCURACY)
    yield from _points(results.filter(pl.col("scenario").is_in(TABLE_SCENARIOS)), _OF_TABLES)
    yield from _points(results.filter(policy="fixed"), ["average_precision"], "{figure}/{test}")
    top = headline(results.with_columns(selected=True))
    yield from _points(top, _HEADLINE, "headline/{figure}")
    if "groups" in tables and tables["groups"].height:
        groups, fairness = (
            tables[name].join(top, on=KEYS.names(), how="semi", nulls_equal=True) for name in ("groups", "fairness")
        )
        yield from _group_metrics(groups, fairness)
    if "losses" in tables:
        yield from _points(tables["losses"].filter(pl.col("attribute").is_null()), LOSSES)
    if "costs" in tables:
        yield from _points(tables["costs"], [name for name in COSTS if name not in KEYS], "cost/{figure}")
    worst = tables["fairness"].group_by("scenario", "test_ratio", "policy", "measure").agg(pl.max("disparity"))
    yield from _points(worst, ["disparity"], "worst_disparity/{measure}/{test}/{policy}")
    if "curves" in tables:
        step = pl.int_range(pl.len()).over("scenario", "test_ratio")
        yield from _points(tables["curves"].filter("on_grid").with_columns(step=step), ["f1"], "f1_by_threshold/{test}")


def _group_metrics(groups: pl.DataFrame, fairness: pl.DataFrame) -> Iterator[Point]:
    names = ["attribute", "group"]
    largest = groups.unique(names).sort(-(pl.col("tp") + pl.col("fn")), *names).head(MOST_GROUPS)
    ratios = fairness.filter(pl.col("measure").is_in(list(ERRORS)), lens="single").join(largest, on=names, how="semi")
    for row in largest.to_dicts():
        yield from ((f"{_group_path(row)}/{figure}", row[figure], 0) for figure in ("precision", "recall"))
    for row in ratios.drop_nulls("error_ratio").to_dicts():
        if math.isfinite(row["error_ratio"]):
            yield f"{_group_path(row)}/error_ratio_{row['measure']}", row["error_ratio"], 0


def _group_path(row: dict[str, Any]) -> str:
    """MLflow takes few characters in a name. One that loses any gets a hash, so that it stays apart from others."""

    def plain(name: str) -> str:
        kept = re.sub(r"[^\w \-]", "_", name)[:80]
        return kept if kept == name else f"{kept}-{fingerprint(name)[:6]}"

    return f"group/{plain(row['attribute'])}/{plain(row['group'])}"


def _points(table: pl.DataFrame, figures: Iterable[str], name: str = "{figure}/{test}/{policy}") -> Iterator[Point]:
    """A point for each row and figure. `name` is filled in with the figure, the row's test and its columns."""
    for row in table.to_dicts():
        row["test"] = row.get("scenario")
        if "{test}" in name and row["test"] not in TABLE_SCENARIOS:
            row["test"] += f"/ratio_{row['test_ratio']:g}"
        for figure in figures:
            yield name.format(figure=figure, **row), row[figure], row.get("step", 0)


def history_metrics(history: list[dict[str, float]]) -> Iterator[Point]:
    for step, figures in enumerate(history):
        yield from ((name, value, int(figures.get("step", step))) for name, value in figures.items() if name != "step")
