"""An audit of a million generated records with one cluster of 300,000, beside the er-evaluation package.

python -m jobs.perf.clusters PYTHON

PYTHON is the interpreter of an environment that has er-evaluation and pyarrow. The two must give the same figures.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from jobs.perf.measuring import measure, rayem

RECORDS, GIANT = 1_000_000, 300_000
FIGURES = ("precision", "recall", "bcubed_precision", "bcubed_recall")
THEIRS = """
import json, pathlib, sys
import er_evaluation as er, pandas as pd
table = pd.read_parquet(sys.argv[1]).set_index("record_id")
measures = er.pairwise_precision, er.pairwise_recall, er.b_cubed_precision, er.b_cubed_recall
figures = [float(measure(table["predicted"], table["entity_id"])) for measure in measures]
pathlib.Path(sys.argv[2]).write_text(json.dumps(figures))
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
        theirs = measure(sys.argv[1], "-c", THEIRS, file, folder / "theirs.json")
        print("er-evaluation:", theirs, json.loads((folder / "theirs.json").read_text()))
    print(f"rayem is {theirs.seconds / own.seconds:.1f} times as fast.")
