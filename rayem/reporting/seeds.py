"""F1 over seeds, as a paper reports it."""

import json

import polars as pl

from rayem.reporting.tables import text_table
from rayem.reporting.wording import Row, harmless, points
from rayem.schema import TABLE_SCENARIOS, ratio_name

_KEYS = ("matcher", "setting", "train_ratio", "scenario", "test_ratio", "policy")


def seed_summary(results: pl.DataFrame, trials: list[Row]) -> pl.DataFrame:
    """Every finished trial counts, at the threshold that the user gave, or else at its tuned one if it has any."""
    is_tuned = (pl.col("policy") == "tuned").any().over("trial") & ~pl.col("threshold_given").fill_null(False)
    rows = results.filter(pl.col("policy") == pl.when(is_tuned).then(pl.lit("tuned")).otherwise(pl.lit("fixed")))
    setting = pl.col("trial").replace_strict(_settings(trials), default="", return_dtype=pl.String)
    return (
        rows.with_columns(setting=setting)
        .group_by(_KEYS, maintain_order=True)
        .agg(f1_mean=pl.mean("f1"), f1_sd=pl.std("f1"), seeds=pl.count("f1").cast(pl.Int64))
    )


def _settings(trials: list[Row]) -> dict[str, str]:
    """Name each trial's setting by the values in which the trials of its matcher differ, such as `trees=50`."""

    def values(trial: Row) -> dict[str, str]:
        params = trial["params"]
        own = params.get("settings", {}) | {name: params.get(name) for name in ("neighbours", "clustering")}
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in own.items()}

    names = {}
    for trial in trials:
        rivals = [values(each) for each in trials if each["params"]["matcher"] == trial["params"]["matcher"]]
        varied = [item for item in values(trial).items() if any(item not in each.items() for each in rivals)]
        names[trial["name"]] = ", ".join(map("=".join, varied))
    return names


def summary_table(summary: pl.DataFrame) -> pl.DataFrame:
    cells = (
        [
            harmless(row["matcher"]),
            harmless(row["setting"]) or "-",
            ratio_name(row["train_ratio"]) if row["train_ratio"] else "-",
            row["scenario"],
            "-" if row["scenario"] in TABLE_SCENARIOS else ratio_name(row["test_ratio"]),
            points(row["f1_mean"]) + ("" if row["f1_sd"] is None else f" ± {points(row['f1_sd'])}"),
            str(row["seeds"]),
        ]
        for row in summary.iter_rows(named=True)
    )
    return text_table(["matcher", "setting", "training ratio", "scenario", "test ratio", "F1", "seeds"], cells)
