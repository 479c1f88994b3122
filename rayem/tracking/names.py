"""Settings and figures under the names that MLflow shows."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from rayem.evaluation.headline import headline
from rayem.evaluation.whole_table.losses import LOSSES
from rayem.schema import COSTS, KEYS, TABLE_SCENARIOS

Point = tuple[str, float, int]
"""A metric's name, value and step."""
_HEADLINE = ("valid_f1", "f1", "worst_disparity", "precision", "recall", "threshold")
"""The figures of the headline test, which are logged as `headline/<name>`."""
_OF_TABLES = (
    *(f"{name}_{end}" for name in ("f1", "precision", "recall") for end in ("low", "high")),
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

    def test(row: dict) -> str:
        return row["scenario"] + ("" if row["scenario"] in TABLE_SCENARIOS else f"/ratio_{row['test_ratio']:g}")

    results = tables["results"]
    for row in results.iter_rows(named=True):
        for name in ("f1", "precision", "recall", "threshold", *_OF_TABLES * (row["scenario"] in TABLE_SCENARIOS)):
            yield f"{name}/{test(row)}/{row['policy']}", row[name], 0
        if row["policy"] == "fixed":
            yield f"average_precision/{test(row)}", row["average_precision"], 0
    for row in headline(results.with_columns(selected=True)).iter_rows(named=True):
        for name in _HEADLINE:
            yield f"headline/{name}", row[name], 0
    for row in tables["losses"].filter(pl.col("attribute").is_null()).to_dicts() if "losses" in tables else ():
        yield from ((f"{name}/{test(row)}/{row['policy']}", row[name], 0) for name in LOSSES)
    for row in tables["costs"].to_dicts() if "costs" in tables else ():
        yield from ((f"cost/{name}", row[name], 0) for name in COSTS if name not in KEYS)
    worst = tables["fairness"].group_by("scenario", "test_ratio", "policy", "measure").agg(pl.col("disparity").max())
    for row in worst.iter_rows(named=True):
        yield f"worst_disparity/{row['measure']}/{test(row)}/{row['policy']}", row["disparity"], 0
    steps = tables["curves"].filter("on_grid").with_columns(step=pl.int_range(pl.len()).over("scenario", "test_ratio"))
    for row in steps.iter_rows(named=True):
        yield f"f1_by_threshold/{test(row)}", row["f1"], row["step"]


def history_metrics(history: list[dict[str, float]]) -> Iterator[Point]:
    for step, figures in enumerate(history):
        yield from ((name, value, int(figures.get("step", step))) for name, value in figures.items() if name != "step")
