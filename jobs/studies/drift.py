"""How often `resolve --previous` notices a damaged new tenth of a real table, and how often it doubts a sound one.

python -m jobs.studies.drift DATA OUT [TABLE ...] [--seeds 0,1]

A model is trained on nine tenths of a table, and resolves them as last week. The other tenth is then added, sound or
with one kind of damage. The tenth is a random one of the records under an even seed, and of the entities under an odd
one. The damage is simulated, in every new record. Its F1 is that of the pairs with a new record. OUT keeps each run.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

import rayem
from jobs.studies.whole_tables import RealTable
from rayem.datasets.records import RecordSet
from rayem.invocation.config import Config
from rayem.invocation.invocation import Invocation
from rayem.matchers.stored import StoredModel
from rayem.resolution.drift import find_drift
from rayem.resolution.profile import parts_of
from rayem.resolution.resolution import GivenClusters, Resolution
from rayem.resolution.stored import CLUSTERS, RECORDS
from rayem.resolution.table import Table
from rayem.storage import Location

MOST_RECORDS = 2_200
"""A larger table is cut down to a random set of its entities, with about this many records."""
NEIGHBOURS = 10
HARM = 0.05
SOUND_TENTHS = 25


@dataclass(frozen=True)
class Damageable:
    """The columns of a table that each kind of damage falls on."""

    swapped: tuple[str, str]
    text: str
    """It is cut off, left blank, or given a default."""
    formatted: tuple[str, str, str]
    """A column, a pattern and its replacement."""
    measured: str
    """Its first number is given in a unit a hundred times smaller."""


TABLES = {
    "abt-buy": Damageable(("name", "description"), "name", ("name", r"(\w)(\w)", "$1.$2"), "price"),
    "cora": Damageable(("author", "title"), "title", ("year", r"\d\d(\d\d)", "'$1"), "year"),
    "chicago-sites": Damageable(
        ("Site name", "Address"), "Address", ("Address", r"^(\d+) (.*)", "$2, no. $1"), "Phone"
    ),
    "musicbrainz": Damageable(("title", "artist"), "title", ("length", r"\D", ""), "length"),
    "people": Damageable(("first_name", "surname"), "full_name", ("dob", r"(\d+)-(\d+)-(\d+)", "$3/$2/$1"), "dob"),
}


def damages(columns: Damageable, schema: pl.Schema) -> dict[str, dict[str, pl.Expr]]:
    """Return, for each kind of damage, the new values of the columns that it changes."""
    one, other = columns.swapped
    text, measured = pl.col(columns.text), pl.col(columns.measured)
    formatted, pattern, replacement = columns.formatted
    scaled = measured * 100 if schema[columns.measured].is_numeric() else measured.str.replace(r"(\d+)", "${1}00")
    return {
        "sound": {},
        "swapped": {one: pl.col(other), other: pl.col(one)},
        "format": {formatted: pl.col(formatted).str.replace_all(pattern, replacement)},
        "unit": {columns.measured: scaled},
        "cut off": {columns.text: text.str.head((text.str.len_chars().median() / 3).cast(pl.Int64))},
        "default": {columns.text: pl.lit("see attached form")},
        "blank": {columns.text: pl.lit(None, pl.String)},
    }


def cut_down(real: RealTable, seed: int, most: int = MOST_RECORDS) -> RealTable:
    entities = real.records["entity_id"]
    kept = entities.unique().sort().sample(fraction=min(most / len(entities), 1), shuffle=True, seed=seed)
    return replace(real, records=real.records.filter(entities.is_in(kept.implode())))


def new_tenth(records: pl.DataFrame, seed: int) -> pl.Series:
    units = records["entity_id"] if seed % 2 else pl.int_range(records.height, eager=True)
    return units.is_in(units.unique().sort().sample(fraction=0.1, shuffle=True, seed=seed).implode())


def runs(real: RealTable, columns: Damageable, seed: int, out: Path) -> Iterator[dict]:
    is_new = new_tenth(real.records, seed)
    old = real.as_input(real.records.filter(~is_new))
    tracking = f"sqlite:///{out.parent / 'mlflow.db'}"
    model = rayem.train(old, whole_table=True, neighbours=NEIGHBOURS, out=out / "model", tracking_uri=tracking)
    rayem.resolve(model, old, out=out / "last-week")
    for kind, changes in damages(columns, real.records.schema).items():
        values = {name: pl.when(is_new).then(value).otherwise(pl.col(name)) for name, value in changes.items()}
        table = real.as_input(real.records.with_columns(**values))
        clusters = rayem.resolve(model, table, previous=out / "last-week", out=out / kind)
        drift = json.loads((out / kind / "manifest.json").read_text())["drift"]
        named = {column for each in drift for column in each["columns"]}
        is_named = bool(named & set(changes))
        yield {"kind": kind, "f1": real.f1(clusters, is_new), "noticed": bool(drift), "named": is_named}


def false_alarms(real: RealTable, out: Path) -> int:
    """Set many tenths of the sound table, as it was resolved, against the profile of the other nine."""
    records, clusters = (pl.read_parquet(out / "sound" / name) for name in (RECORDS, CLUSTERS))
    given = RecordSet(records, "the table", sourced="source" if real.sources else None)
    table = Table(given, Location.of(out), Invocation(Config()).compute, shuffled=False)
    resolution = Resolution(table, None, GivenClusters(clusters["predicted_entity"].to_numpy()))
    attributes = list(StoredModel(Location.of(out / "model")).manifest["attributes"])
    entities = clusters.join(real.records, on=clusters.drop("predicted_entity").columns, maintain_order="left")
    count = 0
    for seed in range(100, 100 + SOUND_TENTHS):
        is_new = new_tenth(entities, seed).to_numpy()
        tested, new = (parts_of(resolution, attributes, each) for each in (~is_new, is_new))
        count += bool(find_drift(tested, new, "the new records", with_clusters=False))
    return count


def summary(rows: pl.DataFrame) -> pl.DataFrame:
    sound = pl.col("f1").filter(kind="sound").first().over("table", "seed")
    rows = rows.with_columns(lost=sound - pl.col("f1"))
    is_harmed = pl.col("lost") >= HARM
    return rows.group_by("kind", maintain_order=True).agg(
        runs=pl.len(),
        noticed=pl.sum("noticed"),
        named=pl.sum("named"),
        harmed=is_harmed.sum(),
        harmed_and_named=(is_harmed & pl.col("named")).sum(),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--seeds", default="0,1")
    given = parser.parse_args()
    files = []
    for seed in map(int, given.seeds.split(",")):
        for name in given.tables:
            folder = given.out.resolve() / f"{name}-{seed}"
            files.append(folder / "runs.parquet")
            if not files[-1].exists():
                real = cut_down(RealTable.read(given.data, name), seed)
                found = pl.DataFrame(runs(real, TABLES[name], seed, folder))
                alarms = false_alarms(real, folder)
                found.with_columns(table=pl.lit(name), seed=seed, false_alarms=alarms).write_parquet(files[-1])
    rows = pl.concat(map(pl.read_parquet, files))
    print(summary(rows))
    alarms = int(rows.filter(kind="sound")["false_alarms"].sum())
    print(f"{alarms} of {len(files) * SOUND_TENTHS} more sound tenths got a notice.")
