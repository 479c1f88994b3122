"""A sweep's time, memory and counts, beside the last release's. A whole table is then also resolved.

python -m jobs.perf.sweep [SWEEP FLAGS]

Give every path in full.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

from jobs.perf.measuring import rayem, unpacked

COUNTS = ["matcher", "scenario", "test_ratio", "policy", "tp", "fp", "tn", "fn"]


def measured(flags: list[str], out: Path, source: Path | None) -> list[pl.DataFrame]:
    """Print each command's cost. Return the sweep's counts, and any clusters."""
    for title in ("the sweep", "the same command again"):
        print(f"{out.name}, {title}: {rayem('sweep', *flags, '--out', out / 'run', source=source)}", flush=True)
    results = pl.read_parquet(out / "run" / "results.parquet")
    if "--whole-table" not in flags:
        return [results[COUNTS]]
    model, records = out / "run" / "models" / results["trial"][0], flags[flags.index("--data") + 1]
    print(f"{out.name}, resolve: {rayem('resolve', model, records, '--out', out / 'resolved', source=source)}")
    return [results[COUNTS], pl.read_parquet(out / "resolved" / "clusters.parquet")]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        before = measured(sys.argv[1:], Path(scratch, "released"), unpacked(Path(scratch)))
        after = measured(sys.argv[1:], Path(scratch, "now"), None)
    for name, old, new in zip(("counts", "clusters"), before, after, strict=False):
        print(f"The {name} {'are the same' if old.equals(new) else 'differ'}.")
