"""An audit of a million generated pairs, beside the commit before error ratios and the search for slices.

python -m jobs.perf.audit_beside [COMMIT]

The pairs come once with only their 20 groups, and once with the records that they name, whose columns are searched.
"""

import resource
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from jobs.perf.audit import MILLION, RECORDS, million_pairs
from jobs.perf.measuring import rayem, unpacked
from rayem.datasets.generators.demo import generate_demo

BEFORE = "b172dca"
REPEATS = 3


def pairs_of(records: pl.DataFrame) -> pl.DataFrame:
    """About one pair in ten is a match. Those of short titles are missed more often, so that a slice is found."""
    rng = np.random.default_rng(0)
    records = records.sort("entity_id")
    left = rng.integers(RECORDS - 1, size=MILLION)
    right = np.where(rng.random(MILLION) < 0.1, left + 1, rng.integers(RECORDS, size=MILLION))
    label = (records["entity_id"].gather(left) == records["entity_id"].gather(right)).to_numpy()
    lengths = records["title"].str.len_chars().to_numpy()
    is_short = lengths[left] < np.quantile(lengths, 0.1)
    score = 1 / (1 + np.exp(-rng.normal(np.where(label, 2 - 2 * is_short, -4), 1.5)))
    ids = {"left_id": records["record_id"].gather(left), "right_id": records["record_id"].gather(right)}
    return pl.DataFrame(ids | {"label": label, "score": score}).filter(left != right)


def seconds(flags: list[object], source: Path | None) -> tuple[float, float]:
    """Return an audit's time on the clock, and its time on all cores."""
    with tempfile.TemporaryDirectory() as out:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cost = rayem("audit", *flags, "--out", out, source=source)
        return cost.seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        earlier = unpacked(folder, sys.argv[1] if sys.argv[1:] else BEFORE)
        records = generate_demo(RECORDS)
        records.write_parquet(folder / "records.parquet")
        pairs_of(records).write_parquet(folder / "named.parquet")
        million_pairs(0).write_parquet(folder / "grouped.parquet")
        audits: dict[str, list[object]] = {
            "With groups": [folder / "grouped.parquet", "--group", "group"],
            "With records": [folder / "named.parquet", "--records", folder / "records.parquet", "--group", "market"],
        }
        for title, flags in audits.items():
            # The two take turns, so that other load on the machine meets both. The first turn only warms the caches.
            turns = [[*seconds(flags, earlier), *seconds(flags, None)] for _ in range(1 + REPEATS)][1:]
            old, old_cores, new, new_cores = map(statistics.median, zip(*turns, strict=True))
            print(
                f"{title}: {new:.1f} s against {old:.1f}; {new_cores:.1f} core-seconds against {old_cores:.1f}",
                flush=True,
            )
