"""A comparison of two clusterings, as its report and the terminal show it."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from rayem.reporting.mistakes import compared_across
from rayem.reporting.wording import Row, counted, listed, percent

ALL_RECORDS = "all records"
_NAMED_GROUPS = 3


def _named(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(name=pl.format("{}: {}", "attribute", "group").fill_null(ALL_RECORDS))


def _most_changed(changes: pl.DataFrame) -> pl.DataFrame:
    """Return the row of all records, and then the groups by their shares of changed records."""
    return _named(changes).sort(pl.col("attribute").is_not_null(), -pl.col("share_changed"), maintain_order=True)


def answer(changes: pl.DataFrame, manifest: dict[str, Any]) -> list[tuple[str, str]]:
    """Return questions with their answers."""
    overall, *groups = _most_changed(changes).to_dicts()
    records = counted(overall["records"], "record")
    if not overall["records_changed"]:
        return [("In short:", f"The {records} that both clusterings have are in the same clusters in both.")]
    short = (
        f"Of the {records} that both clusterings have, {overall['records_changed']:,} "
        f"({percent(overall['share_changed'])}) are in a cluster that changed."
    )
    how = (
        f"Merges made {counted(overall['clusters_merged'], 'cluster')}, and gained "
        f"{counted(overall['pairs_gained'], 'pair')}. Splits broke {counted(overall['clusters_split'], 'cluster')}, "
        f"and lost {counted(overall['pairs_lost'], 'pair')}."
    )
    parts = [("In short:", short), ("What changed?", how)]
    if shares := [
        f"{row['name']} ({percent(row['share_changed'])} of {counted(row['records'], 'record')})"
        for row in groups[:_NAMED_GROUPS]
        if row["records_changed"]
    ]:
        parts.append(("For whom?", f"The share of changed records is highest for {listed(shares)}."))
    settle = f"Only labels can tell. Fill in the sheet of this command: `{manifest['sample_command']}`"
    return [*parts, ("Which is right?", settle)]


def counts_table(changes: pl.DataFrame) -> pl.DataFrame:
    counts = ("records", "clusters_merged", "pairs_gained", "clusters_split", "pairs_lost")
    return pl.DataFrame(
        {"group": row["name"], "changed": percent(row["share_changed"])}
        | {name.replace("_", " "): f"{row[name]:,}" for name in counts}
        for row in _most_changed(changes).to_dicts()
    )


def largest_changes(clusters: pl.DataFrame) -> Iterator[tuple[str, list[Row]]]:
    """Yield the name of all records, and of each group, with the cards of its largest merges and splits."""
    for (name,), rows in _named(clusters).group_by("name", maintain_order=True):
        yield str(name), list(map(_card, rows.to_dicts()))


def _card(row: Row) -> Row:
    records, parts, pairs = (counted(row[f"{noun}s"], noun) for noun in ("record", "part", "pair"))
    if row["change"] == "merged":
        title = f"The new cluster {row['cluster']} has {records}, merged from {parts}. That gained {pairs}."
    else:
        title = f"The old cluster {row['cluster']} had {records}, and is split into {parts}. That lost {pairs}."
    return {
        "title": title,
        "ids": row["example_ids"],
        "parts": ("old cluster" if row["change"] == "merged" else "new cluster", row["example_clusters"]),
        "values": compared_across(list(map(json.loads, row.get("example_records") or ())), row["example_clusters"]),
    }
