"""The error ratios and the slices that are found in FacultyMatch, NoFlyCompas and `people`.

python -m jobs.studies.for_whom DATA OUT [SET ...]

`people` is judged on the entities that `python -m jobs.studies.forecast DATA OUT 1 people` hid, so run that first.
"""

import sys
from pathlib import Path

import polars as pl

import rayem
from jobs.studies.whole_tables import RealTable

SOCIAL = {
    "faculty-match": ("csrankings.csv", "country", 1500),
    "no-fly-compas": ("compas.csv", "race", None),
}
"""Each set's file of names, its column of groups, and its number of people."""
FIGURES = ("error_ratio", "error_ratio_low", "error_ratio_high", "outside_rate")


def social(name: str, data: Path, out: Path) -> rayem.Run:
    file, group, size = SOCIAL[name]
    config = {"generate": {"source": str(data / "people" / file), "size": size}, "columns": {"text": "name"}}
    return rayem.sweep(config, data=name, matchers="boosted", group=group, out=out / name)


def people(data: Path, out: Path) -> rayem.Run:
    table = RealTable.read(data, "people")
    records = table.records.with_columns(pl.when(table.hidden(0)).then("entity_id"))
    clusters = pl.read_parquet(out / "people-0" / "resolved" / "clusters.parquet")
    records = records.join(clusters.select("record_id", "predicted_entity"), on="record_id")
    return rayem.audit(
        records,
        predicted="predicted_entity",
        blank_entity="unknown",
        drawn="entities",
        group="gender",
        out=out / "people-audit",
    )


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    pl.Config(tbl_rows=50, tbl_cols=15, tbl_width_chars=240, fmt_str_lengths=120, float_precision=4)
    for name in sys.argv[3:] or [*SOCIAL, "people"]:
        run = social(name, data, out) if name in SOCIAL else people(data, out)
        ratios = run.digest.of_best("fairness").filter(pl.col("error_verdict").is_not_null(), lens="single")
        print(name, run, sep="\n")
        print(ratios.select("group", "measure", "support", "balanced_rate", *FIGURES, "error_verdict"))
        if (slices := run.digest.slices).height:
            print(slices.select("slice", "measure", "share_of_records", "share_of_errors", "rate", *FIGURES, "step"))
