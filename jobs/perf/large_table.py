"""`rayem score` of 6 million pairs over 1,262,770 generated records, beside the last release with the same model.

python -m jobs.perf.large_table FOLDER [released|two|one ...]

`two` and `one` are the numbers of actors. FOLDER keeps the inputs and the scores.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from jobs.perf.measuring import rayem, unpacked
from rayem.datasets.generators.demo import generate_demo

RECORDS, PAIRS = 1_262_770, 6_000_000


def generated(folder: Path, size: int) -> Path:
    if not (file := folder / f"records-{size}.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        generate_demo(size).write_parquet(file)
    return file


def write_pairs(records: Path, file: Path) -> None:
    """Half of the pairs are records that stand close in the order of entities, so that many match or nearly do."""
    ids, rng = pl.read_parquet(records).sort("entity_id")["record_id"], np.random.default_rng(0)
    left, near = rng.integers(RECORDS, size=PAIRS), rng.random(PAIRS) < 0.5
    right = (left + rng.integers(1, np.where(near, 20, RECORDS))) % RECORDS
    pl.DataFrame({"left_id": ids.gather(left), "right_id": ids.gather(right)}).write_parquet(file)


if __name__ == "__main__":
    folder, cases = Path(sys.argv[1]).resolve(), sys.argv[2:] or ["released", "two", "one"]
    records, released, pairs = generated(folder, RECORDS), unpacked(folder), folder / "pairs.parquet"
    if not pairs.exists():
        rayem("train", generated(folder, 5000), "--matcher", "boosted", "--out", folder / "model", source=released)
        write_pairs(records, pairs)
    for case in cases:
        (out := folder / f"{case}.parquet").unlink(missing_ok=True)
        line = ["score", folder / "model", pairs, "--records", records, "--out", out]
        (settings := folder / "settings.yaml").write_text(f"resources: {{scoring_actors: {1 if case == 'one' else 2}}}")
        line += ["--config", settings]
        print(f"{case}: {rayem(*line, source=released if case == 'released' else None)}", flush=True)
    scores = [pl.read_parquet(folder / f"{case}.parquet")["score"].to_numpy() for case in ("released", "two")]
    print(f"The scores differ by at most {np.abs(scores[0] - scores[1]).max():.1g}.")
