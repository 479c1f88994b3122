"""The tables of runs that earlier releases stored."""

import polars as pl

from rayem.schema import GROUP_KEYS, RESULTS, conform


def upgraded_table(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """Return one of a run's tables with today's columns. A figure that its release did not measure is null."""
    if name == "results":
        return conform(table, RESULTS)
    if name == "comparisons" and "measure" not in table.columns:
        # Format version 1 compares F1 over all pairs, and nothing else.
        no_group = dict.fromkeys(GROUP_KEYS, pl.lit(None, pl.String))
        return table.with_columns(measure=pl.lit("f1"), difference="f1_difference", **no_group)
    return table
