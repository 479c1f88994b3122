"""The tables of runs that earlier releases stored."""

import polars as pl

from rayem.schema import FAIRNESS, NO_GROUP, RESULTS, conform


def upgraded_table(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """Return one of a run's tables with today's columns. A figure that its release did not measure is null."""
    if name == "results":
        # Format version 1 takes every test for a sample, and has no shorter form of a threshold.
        filled = pl.col("sampled").fill_null(True), pl.coalesce("short_threshold", "threshold")
        return conform(table, RESULTS).with_columns(filled)
    if name == "fairness":
        return conform(table, FAIRNESS)
    if name == "comparisons" and "measure" not in table.columns:
        # Format version 1 compares F1 over all pairs, and nothing else.
        table = table.with_columns(measure=pl.lit("f1"), difference="f1_difference", **NO_GROUP)
    if name == "comparisons" and "share_seen" not in table.columns:
        return table.with_columns(share_seen=1.0)
    return table
