"""Settings and figures under the names that MLflow shows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from rayem.evaluation.clusters.losses import LOSSES
from rayem.evaluation.headline import headline
from rayem.schema import COSTS, KEYS, TABLE_SCENARIOS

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
    """Names hold no matcher, trial or group, so that any two runs line up in the compare view."""
    results = tables["results"]
    yield from _points(results, _ACCURACY)
    yield from _points(results.filter(pl.col("scenario").is_in(TABLE_SCENARIOS)), _OF_TABLES)
    yield from _points(results.filter(policy="fixed"), ["average_precision"], "{figure}/{test}")
    yield from _points(headline(results.with_columns(selected=True)), _HEADLINE, "headline/{figure}")
    if "losses" in tables:
        yield from _points(tables["losses"].filter(pl.col("attribute").is_null()), LOSSES)
    if "costs" in tables:
        yield from _points(tables["costs"], [name for name in COSTS if name not in KEYS], "cost/{figure}")
    worst = tables["fairness"].group_by("scenario", "test_ratio", "policy", "measure").agg(pl.max("disparity"))
    yield from _points(worst, ["disparity"], "worst_disparity/{measure}/{test}/{policy}")
    steps = tables["curves"].filter("on_grid").with_columns(step=pl.int_range(pl.len()).over("scenario", "test_ratio"))
    yield from _points(steps, ["f1"], "f1_by_threshold/{test}")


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
