"""Entity ids that last from one resolution to the next.

Each old id is offered to the cluster that has most of its records, and a tie goes to the one with the first record id.
A cluster that is offered several takes that of its largest part, and a tie goes to the oldest id. Any other cluster
gets a number that was never used. None of this depends on the order of the rows.
"""

from dataclasses import dataclass

import polars as pl

from rayem.datasets.record_keys import keyed
from rayem.schema import PREDICTED_ENTITY, RECORD_ID
from rayem.storage import fingerprint, table_checksum

_OLD, _NEW = "old_entity", "new_entity"


@dataclass(frozen=True, eq=False)
class Previous:
    """An earlier resolution, as it bears on today's table."""

    entities: pl.Series
    """The earlier entity of each of today's records, in their given order. It is null for a new record."""
    of_deleted: pl.Series
    """The earlier entity of each record that is gone."""
    last_entity: int
    """The highest id that it, or any resolution before it, has used."""

    @property
    def key(self) -> str:
        return fingerprint(
            [table_checksum(each.to_frame()) for each in (self.entities, self.of_deleted)], self.last_entity
        )

    def renumbered(self, clusters: pl.DataFrame) -> pl.DataFrame:
        """Return today's clusters under their lasting ids."""
        names = keyed(clusters)[RECORD_ID]
        records = pl.DataFrame({"cluster": clusters[PREDICTED_ENTITY], _OLD: self.entities, "name": names})
        parts = records.drop_nulls().group_by(_OLD, "cluster").agg(pl.len(), pl.min("name"))
        offered = parts.sort("len", "name", descending=[True, False]).unique(_OLD, keep="first")
        taken = offered.sort("len", _OLD, descending=[True, False]).unique("cluster", keep="first")
        others = records.join(taken, on="cluster", how="anti").sort("name")["cluster"].unique(maintain_order=True)
        fresh = self.last_entity + 1 + pl.int_range(len(others), eager=True)
        ids = records["cluster"].replace_strict(pl.concat([taken["cluster"], others]), pl.concat([taken[_OLD], fresh]))
        return clusters.with_columns(ids.cast(pl.Int64).alias(PREDICTED_ENTITY))

    def changes(self, entities: pl.Series) -> pl.DataFrame:
        """List what became of each entity that changed, given the lasting id of each of today's records."""
        old, new = pl.col(_OLD), pl.col(_NEW)
        today = pl.DataFrame({_OLD: self.entities, _NEW: entities})
        moves = pl.concat([today, self.of_deleted.to_frame(_OLD)], how="diagonal")
        moves = moves.group_by(_OLD, _NEW).agg(records=pl.len().cast(pl.Int64))
        moves = moves.sort("records", _NEW, descending=[True, False])
        is_inherited = (old == new).any().over(_NEW)
        is_kept = (old == new).any().over(_OLD)
        old_parts, new_parts = old.count().over(_NEW), new.count().over(_OLD)
        is_move = old.is_not_null() & new.is_not_null()
        # A retired id points to the entity that has most of its records.
        retired = moves.filter(old.is_not_null() & ~is_kept).sort(new.is_null(), maintain_order=True)
        kinds = {
            "new": moves.filter(old.is_null() & (old_parts == 0)),
            "grown": moves.filter(old.is_null() & is_inherited).with_columns(new.alias(_OLD)),
            "shrunk": moves.filter(new.is_null() & is_kept).with_columns(old.alias(_NEW)),
            "merged": moves.filter(is_move & (old_parts > 1)),
            "split": moves.filter(is_move & (new_parts > 1)),
            "retired": retired.unique(_OLD, keep="first"),
        }
        return pl.concat(
            rows.sort(_OLD, _NEW).select(pl.lit(kind).alias("change"), pl.all()) for kind, rows in kinds.items()
        )


def changes_in_words(changes: pl.DataFrame) -> str:
    entity = pl.when(pl.col("change").is_in(["split", "retired"])).then(_OLD).otherwise(_NEW)
    counts = changes.group_by("change", maintain_order=True).agg(entity.n_unique())
    listed = ", ".join(f"{count:,} {change}" for change, count in counts.rows())
    return f"The entities that changed: {listed or 'none'}."
