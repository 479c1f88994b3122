"""`rayem sweep --whole-table` on 126,277 generated records and on ten times as many, beside the last release.

python -m jobs.perf.whole_table FOLDER [released|today ...]

FOLDER keeps the tables, and today's runs for `jobs.perf.large_resolve`.
"""

import shutil
import sys
from pathlib import Path

from jobs.perf.large_table import RECORDS, generated
from jobs.perf.measuring import rayem, unpacked

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    for case in sys.argv[2:] or ["released", "today"]:
        for size in (RECORDS // 10, RECORDS):
            shutil.rmtree(out := folder / f"{case}-{size}", ignore_errors=True)
            line = ["sweep", "--data", generated(folder, size), "--whole-table", "--group", "market", "--out", out]
            cost = rayem(*line, source=unpacked(folder) if case == "released" else None)
            print(f"{case}, {size:,} records: {cost}\n{cost.steps}", flush=True)
