"""Real tables, and a generated one, with known entities, and an independent count of any clustering of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from jobs.studies.companies import companies
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.record_sets import RecordFiles
from rayem.notices import Notices
from rayem.storage import Location

FILES = {
    "abt-buy": (["tables/abt-buy/abt.csv", "tables/abt-buy/buy.csv"], {}),
    "amazon-google": (["tables/amazon-google/amazon.csv", "tables/amazon-google/gp.csv"], {}),
    "people": (["tables/people/records.parquet"], {"entity": "cluster"}),
    "pricerunner": (["pricerunner/records.parquet"], {}),
    "ember": (["ember/records.parquet"], {}),
    "cora": (["tables/cora/records.csv"], {}),
    "affiliations": (["tables/affiliations/records.csv"], {}),
    "chicago-sites": (["tables/chicago-sites/records.csv"], {}),
    "union-army": (["tables/union-army/records.csv"], {}),
    "companies": ([], {}),
    "musicbrainz": (["musicbrainz/records.parquet"], {}),
}


@dataclass(frozen=True)
class RealTable:
    """`records` has `record_id`, `entity_id`, the attributes, and `source` if there are two catalogues."""

    records: pl.DataFrame
    sources: tuple[str, ...]

    @classmethod
    def read(cls, data: Path, name: str) -> "RealTable":
        files, columns = FILES[name]
        if not files:
            return cls(companies(), ())
        truth = Location.of(data / "tables" / name / "gt.csv") if files[1:] else None
        given = RecordFiles([Location.of(data / file) for file in files], truth)
        read = given.read(Columns.parse(columns, name), ReadOptions(), Notices())
        # PriceRunner's `cluster_label` is the name of the entity, and MusicBrainz's other two only number its records.
        records = with_own_ids(read.table).drop("cluster_label", "source_record_id", "table", strict=False)
        return cls(records, tuple(records["source"].unique().sort()) if name == "union-army" else read.tables)

    def as_input(self, records: pl.DataFrame) -> Any:
        """These records as a command takes them: one table, or one for each source."""
        return {name: records.filter(source=name).drop("source") for name in self.sources} or records

    def hidden(self, seed: int) -> pl.Series:
        """Whether each record is in a random half of the entities."""
        entities = self.records["entity_id"]
        return entities.is_in(entities.unique().sort().sample(fraction=0.5, shuffle=True, seed=seed).implode())

    def f1(self, clusters: pl.DataFrame, tested: pl.Series) -> float:
        """Pairwise F1, where each tested record counts its partners. It uses none of rayem's counting."""
        keys = ["record_id", *["source"] * bool(self.sources)]
        table = self.records.select(*keys, "entity_id", tested=tested).join(clusters, on=keys)

        def partners(*sets: str) -> pl.Expr:
            apart = pl.len().over(*sets, "source") if self.sources else 1
            return (pl.len().over(sets) - apart).cast(pl.Int64).filter("tested").sum()

        both, said, true = (
            partners("entity_id", "predicted_entity"),
            partners("predicted_entity"),
            partners("entity_id"),
        )
        return float(table.select(2 * both / (said + true)).item())
