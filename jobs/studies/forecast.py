"""Whether the whole-table forecast holds: hide half the entities' labels, sweep, resolve, and count the hidden half.

python -m jobs.studies.forecast DATA OUT [SEEDS [TABLE ...]]

DATA holds the files that `whole_tables.FILES` names. A run that is cut short resumes.
"""

import sys
from pathlib import Path

import polars as pl

import rayem
from jobs.studies.whole_tables import FILES, RealTable


def trial(table: RealTable, seed: int, out: Path) -> dict[str, float]:
    hidden = table.hidden(seed)
    labelled = table.records.with_columns(pl.when(~hidden).then("entity_id"))
    run = rayem.sweep(
        data=table.as_input(labelled), whole_table=True, blank_entity="unknown", seed=seed, seeds=seed, out=out / "run"
    )
    best = run.digest.best
    unlabelled = table.as_input(table.records.drop("entity_id"))
    clusters = rayem.resolve(run.folder / "models" / best["trial"], unlabelled, out=out / "resolved")
    figures = {
        "forecast": best["f1"],
        "low": best["f1_low"],
        "high": best["f1_high"],
        "hidden": table.f1(clusters, hidden),
        "whole": table.f1(clusters, hidden | True),
    }
    figures["links"] = run.results.filter(trial=best["trial"], scenario="table-links", policy="tuned")["f1"].item()
    return {name: 100 * value for name, value in (figures | {"blocking": best["blocking_recall"]}).items()}


if __name__ == "__main__":
    data, folder, seeds = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 4
    rows = []
    for seed in range(seeds):
        for name in sys.argv[4:] or list(FILES)[:10]:
            rows.append(
                {"table": name, "seed": seed, **trial(RealTable.read(data, name), seed, folder / f"{name}-{seed}")}
            )
            print(rows[-1], flush=True)
    error, holds = (pl.col("forecast") - pl.col("hidden")).abs(), pl.col("hidden").is_between("low", "high")
    results = pl.DataFrame(rows).with_columns(error=error, holds=holds, width=pl.col("high") - pl.col("low"))
    pl.Config.set_tbl_cols(12).set_tbl_rows(12)
    means = pl.col("blocking", "links", "forecast", "hidden", "error", "width").mean().round(1)
    print(results.group_by("table", maintain_order=True).agg(means, pl.sum("holds")))
    print(results.select(means, pl.sum("holds"), runs=pl.len()))
