"""An audit of a million generated records with one cluster of 300,000, beside the er-evaluation package.

python -m jobs.perf.clusters PYTHON

PYTHON is the interpreter of an environment that has er-evaluation and pyarrow. Its bare figures are timed first, and
then its estimators, which give standard errors as rayem's audit does. The pairwise figures must agree. Its B-cubed is a
mean over entities, where rayem's is one over records.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from jobs.perf.measuring import measure, rayem

RECORDS, GIANT = 1_000_000, 300_000
FIGURES = ("precision", "recall", "bcubed_precision", "bcubed_recall")
PATIENCE = 15
"""The baseline is stopped when it has taken this many times as long as rayem."""
THEIRS = """
import os, sys, threading
import er_evaluation as er, pandas as pd
file, out, ending, seconds = sys.argv[1:]
threading.Timer(float(seconds), os._exit, [0]).start()
table = pd.read_parquet(file).set_index("record_id")
for name in ("pairwise_precision", "pairwise_recall", "b_cubed_precision", "b_cubed_recall"):
    figure = getattr(er, name + ending)(table["predicted"], table["entity_id"], *["uniform"] * bool(ending))
    with open(out, "a") as figures:
        print(figure, file=figures)
os._exit(0)
"""

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    entity = np.sort(rng.integers(RECORDS // 3, size=RECORDS))
    predicted = np.where(rng.random(RECORDS) < 0.05, rng.integers(RECORDS, size=RECORDS), entity)
    predicted[:GIANT] = RECORDS
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table = pl.DataFrame({"record_id": np.arange(RECORDS), "entity_id": entity, "predicted": predicted})
        table.sample(fraction=1, shuffle=True, seed=0).write_parquet(file := folder / "records.parquet")
        own = rayem("audit", file, "--predicted", "predicted", "--out", folder / "run")
        print("rayem:", own, pl.read_parquet(folder / "run" / "results.parquet").select(FIGURES).row(0), flush=True)
        for title, ending in (("bare figures", ""), ("with standard errors", "_estimator")):
            (out := folder / title).touch()
            theirs = measure(sys.argv[1], "-c", THEIRS, file, out, ending, PATIENCE * own.seconds)
            figures = out.read_text().splitlines()
            print(f"er-evaluation, {title}: {theirs}, or {theirs.seconds / own.seconds:.1f} times as long", figures)
            print(f"    It finished {len(figures)} of its {len(FIGURES)} figures.", flush=True)
