"""Ten simulated weeks of the table `people`, resolved in place with `--previous`, and checked with plain sets.

python -m jobs.studies.weeks DATA OUT [RECORDS]

The table is cut down to about RECORDS by its entities, if that is given. The first week has half of its records. Each
later week adds a twentieth of them, deletes 1% of those it has, edits a name in 2%, and shuffles the rows.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import rayem
from jobs.studies.drift import cut_down
from jobs.studies.whole_tables import RealTable

WEEKS = 10


def ids_of(clusters: pl.DataFrame) -> dict[frozenset[str], int]:
    return {frozenset(own): entity for entity, own in clusters.group_by("predicted_entity").agg("record_id").rows()}


def next_week(table: pl.DataFrame, added: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    table = table.filter(rng.random(table.height) > 0.01)
    is_edited = pl.Series(rng.random(table.height) < 0.02)
    names = ("full_name", "first_and_surname", "surname")
    table = table.with_columns(pl.when(is_edited).then(pl.col(name).str.head(-2)).otherwise(name) for name in names)
    table = pl.concat([table, added])
    return table[rng.permutation(table.height)]


if __name__ == "__main__":
    real, out, rng = RealTable.read(Path(sys.argv[1]), "people"), Path(sys.argv[2]), np.random.default_rng(0)
    records = cut_down(real, 0, int(sys.argv[3])).records if sys.argv[3:] else real.records
    records = records[rng.permutation(records.height)]
    table = records.head(records.height // 2)
    model = rayem.train(table, whole_table=True, out=out / "model")
    before = ids_of(rayem.resolve(model, table, out=out / "resolved"))
    used, rows = set(before.values()), []
    for week in range(WEEKS):
        step = records.height // 20
        table = next_week(table, records.slice(records.height // 2 + week * step, step), rng)
        after = ids_of(rayem.resolve(model, table, previous=out / "resolved", out=out / "resolved"))
        unchanged = before.keys() & after.keys()
        rows.append(
            {
                "records": table.height,
                "unchanged": len(unchanged),
                "kept_their_id": sum(before[own] == after[own] for own in unchanged),
                "retired": len({*before.values()} - {*after.values()}),
                "used_again": len(({*after.values()} - {*before.values()}) & used),
            }
        )
        print(rows[-1], flush=True)
        before = after
        used |= {*after.values()}
    print(pl.DataFrame(rows).drop("records").sum())
