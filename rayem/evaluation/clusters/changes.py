"""What changed between two clusterings of the same records. It needs no labels, and counts pairs from sizes alone.

A record has changed if the set of records in its cluster has. A pair counts for a group if either of its records is in
the group, and a cluster if any of its records is.
"""

from functools import cached_property

import polars as pl

from rayem.evaluation.fairness.groups import Grouping
from rayem.text import as_json

OLD, NEW = "old_cluster", "new_cluster"
_KEYS = ("attribute", "group")
_LISTED, _LISTED_FOR_A_GROUP = 10, 3
"""The largest merges, and the largest splits, that are listed over all records and for each group."""
_MOST_GROUPS = 30
"""Only this many groups get theirs listed: those with the most changed records."""
_EXAMPLES = 6
_KINDS = {"merged": (NEW, OLD), "split": (OLD, NEW)}
"""For each kind of change, the clustering that has the whole and the one that has its parts."""


class Changes:
    """`clusters` has each record's `OLD` and `NEW` cluster as numbers."""

    def __init__(self, clusters: pl.DataFrame, groupings: list[Grouping]) -> None:
        sizes = {"old_size": pl.len().over(OLD), "new_size": pl.len().over(NEW), "size": pl.len().over(OLD, NEW)}
        records = clusters.select(OLD, NEW, *(size.cast(pl.Int64).alias(name) for name, size in sizes.items()))
        is_changed = pl.max_horizontal("old_size", "new_size") > pl.col("size")
        records = records.with_row_index("row").with_columns(is_changed=is_changed)
        overall = records.with_columns(pl.lit(None, pl.String).alias(name) for name in _KEYS)
        self._members = pl.concat([overall, *(_members(records, grouping) for grouping in groupings)])
        """Each record once for all records, and once for each of its groups."""
        self._records = records
        self._clusters = {kind: self._changed_clusters(kind) for kind in _KINDS}

    def _changed_clusters(self, kind: str) -> pl.DataFrame:
        """Return, for each group, each cluster of several parts with its `pairs` that are not within one part."""
        whole, part = _KINDS[kind]
        whole_size = pl.col("new_size" if whole == NEW else "old_size")
        members = self._members.filter(whole_size > pl.col("size"))
        parts = members.group_by(*_KEYS, whole, part).agg(pl.first("size"), records=whole_size.first(), own=pl.len())
        parts = parts.with_columns(within=_pairs_touching(pl.col("size"), pl.col("own")))
        pairs = _pairs_touching(pl.first("records"), pl.sum("own")) - pl.sum("within")
        return parts.group_by(*_KEYS, pl.col(whole).alias("cluster")).agg(pairs=pairs)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """The table `changes`, with the row of all records first."""
        changed = pl.col("is_changed")
        table = self._members.group_by(_KEYS).agg(records=pl.len(), records_changed=changed.sum())
        for kind, pairs in (("merged", "pairs_gained"), ("split", "pairs_lost")):
            own = (
                self._clusters[kind]
                .group_by(_KEYS)
                .agg(pl.sum("pairs").alias(pairs), pl.len().alias(f"clusters_{kind}"))
            )
            table = table.join(own, on=_KEYS, how="left", nulls_equal=True)
        table = table.with_columns(pl.exclude(_KEYS).fill_null(0).cast(pl.Int64))
        return table.with_columns(share_changed=pl.col("records_changed") / pl.col("records")).sort(_KEYS)

    def largest(self, names: pl.DataFrame, ids: pl.Series, text: pl.DataFrame) -> pl.DataFrame:
        """Return the table `changed_clusters`. `names` has each record's two clusters as their tools call them."""
        groups = self.counts.sort("records_changed", descending=True, maintain_order=True).head(_MOST_GROUPS + 1)
        groups = groups.select(_KEYS).with_row_index("order")
        tables = []
        for kind, (whole, part) in _KINDS.items():
            listed = self._clusters[kind].join(groups, on=_KEYS, nulls_equal=True)
            listed = listed.sort("order", -pl.col("pairs"), "cluster")
            most = pl.when(pl.col("attribute").is_null()).then(_LISTED).otherwise(_LISTED_FOR_A_GROUP)
            listed = listed.filter(pl.int_range(pl.len()).over("order") < most).with_row_index("place")
            shown = self._examples(listed, whole, part)
            columns = {"name": names[whole], "example_ids": ids, "example_clusters": names[part]}
            shown = shown.with_columns(values.gather(shown["row"]).alias(name) for name, values in columns.items())
            if text.width:
                shown = shown.with_columns(example_records=as_json(text[shown["row"]]))
            shown = shown.group_by("place").agg(pl.first("name", "records", "parts"), pl.col("^example_.*$"))
            listed = listed.join(shown, on="place").sort("place")
            listed = listed.with_columns(change=pl.lit(kind), cluster="name")
            tables.append(
                listed.select("order", *_KEYS, "change", "cluster", "records", "parts", "pairs", "^example_.*$")
            )
        return pl.concat(tables).sort("order", maintain_order=True).drop("order")

    def _examples(self, listed: pl.DataFrame, whole: str, part: str) -> pl.DataFrame:
        """Return a few records of each listed cluster: from each part in turn, and the group's own first."""
        records = listed.join(self._records, left_on="cluster", right_on=whole)
        is_own = self._members.filter("is_changed").select(*_KEYS, "row", is_own=True)
        records = records.join(is_own, on=[*_KEYS, "row"], how="left", nulls_equal=True)
        records = records.sort("place", pl.col("is_own").is_null(), -pl.col("size"), "row")
        counts = {"records": pl.len().over("place"), "parts": pl.n_unique(part).over("place")}
        records = records.with_columns(count.cast(pl.Int64).alias(name) for name, count in counts.items())
        records = records.sort("place", pl.int_range(pl.len()).over("place", part), maintain_order=True)
        shown = records.filter(pl.int_range(pl.len()).over("place") < _EXAMPLES)
        return shown.sort("place", -pl.col("size"), part, "row")


def _members(records: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    groups = grouping.members.select(
        "signature", attribute=pl.lit(grouping.attribute), group=grouping.names.gather(grouping.members["group"])
    )
    return records.with_columns(signature=grouping.signature).join(groups, on="signature").drop("signature")


def _pairs_touching(size: pl.Expr, own: pl.Expr) -> pl.Expr:
    """Count the pairs among `size` records that have at least one of the `own`: C(size, 2) - C(size - own, 2)."""
    others = size - own.cast(pl.Int64)
    return (size * (size - 1) - others * (others - 1)) // 2
