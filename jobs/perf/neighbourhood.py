"""A sweep of `neighbourhood` on a generated table, beside the last release's: its time, its memory and its F1.

python -m jobs.perf.neighbourhood FOLDER [RECORDS [now|released ...]]

The benchmark has every entity, so that the whole table is surveyed, and few pairs, so that this takes most of the time.
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl

from jobs.perf.large_table import RECORDS, generated
from jobs.perf.measuring import rayem, unpacked

folder = Path(sys.argv[1]).resolve()
records = generated(folder, int(sys.argv[2]) if sys.argv[2:] else RECORDS // 10)
settings = folder / "neighbourhood.yaml"
entities = pl.read_parquet(records)["entity_id"].n_unique()
build = {"scenarios": "open", "matches": 2000, "open_entities": entities // 5, "train_entities": entities * 795 // 1000}
settings.write_text(json.dumps({"matchers": "neighbourhood", "build": build | {"train_matches": entities}}))
for name in sys.argv[3:] or ["now", "released"]:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        source = unpacked(folder) if name == "released" else None
        cost = rayem("sweep", settings, "--data", records, "--out", f"{out}/run", source=source)
        results = pl.read_parquet(f"{out}/run/results.parquet").filter(policy="tuned")
    figures = ", ".join(f"{100 * f1:.2f} at 1:{ratio}" for ratio, f1 in results["test_ratio", "f1"].rows())
    print(f"{name}: {cost}; F1 {figures}", flush=True)
