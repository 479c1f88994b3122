"""The fairness paper's findings, from its own matchers' outputs, by point estimates and by intervals.

python -m jobs.studies.fairness_paper [FOLDER]

FOLDER holds a folder for each set. Without it, they are downloaded.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

import rayem

NEURAL = ["deepmatcher", "ditto", "gnem", "hiermatcher", "mcan"]
MAKERS = ["nike", "adidas", "puma", "asics", "reebok"]
GROUPS = {
    "itunes-amazon": {"column": "Genre", "separator": ","},
    "cricket": {"column": "batting_style"},
    "dblp-acm": {"column": "venue"},
    "dblp-scholar": {"column": "ENTRYTYPE"},
    "shoes": {"column": "title", "keywords": MAKERS},
}
WATCHED = {"itunes-amazon": "Country|Honky Tonk", "cricket": "(?i)left"}


def audited(name: str, kind: str, out: str) -> rayem.Run:
    folder = Path(sys.argv[1], name) if sys.argv[1:] else Path(rayem.data("get", f"fairem/{name}")["path"].item())
    options = {"groups": GROUPS[name], "lenses": "single", "thresholds": [step / 20 for step in range(1, 20)]}
    return rayem.audit(folder / "test.csv", sorted(folder.glob(f"*.{kind}.csv")), config={"audit": options}, out=out)


def report(name: str, out: str) -> None:
    neural, run = pl.col("matcher").is_in(NEURAL).alias("neural"), audited(name, "preds", f"{out}/preds")
    rows = run.fairness.filter(pl.col("measure").is_in(["AP", "TPRP", "FPRP", "PPVP", "NPVP"]))
    counted = {
        "above the limit": pl.col("matcher").filter("exceeds").unique().sort().str.join(", "),
        "surely": pl.col("matcher").filter(pl.col("verdict") == "unfair").unique().sort().str.join(", "),
    }
    print(f"\n{name}", run.results.group_by(neural).agg(pl.col("f1").median()).sort("neural"))
    print(rows.group_by(neural).agg(**counted).sort("neural"))
    if name in WATCHED:
        watched = rows.filter(pl.col("group").str.contains(WATCHED[name]))
        print(watched.group_by("group", "measure").agg(pl.col("support").max(), **counted).sort("group", "measure"))
    steps = (
        audited(name, "scores", f"{out}/scores").table("sensitivity").filter(pl.col("measure").is_in(["TPRP", "PPVP"]))
    )
    print(steps.group_by("measure", neural).agg(pl.col("sensitivity").mean()).sort("measure", "neural"))


if __name__ == "__main__":
    with pl.Config(tbl_rows=100, fmt_str_lengths=200, tbl_width_chars=200, tbl_hide_dataframe_shape=True):
        for each in GROUPS:
            with tempfile.TemporaryDirectory() as scratch:
                report(each, scratch)
