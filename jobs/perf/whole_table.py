"""`rayem sweep --whole-table` on generated tables of several sizes, of which the first is the baseline.

python -m jobs.perf.whole_table FOLDER [RECORDS ...]
"""

import sys
import tempfile
from pathlib import Path

from jobs.perf.large_table import RECORDS, generated
from jobs.perf.measuring import rayem

if __name__ == "__main__":
    folder, costs = Path(sys.argv[1]), []
    for size in map(int, sys.argv[2:]) if sys.argv[2:] else (RECORDS // 10, RECORDS):
        with tempfile.TemporaryDirectory(dir=(records := generated(folder, size)).parent) as out:
            costs.append(rayem("sweep", "--data", records, "--whole-table", "--group", "market", "--out", f"{out}/run"))
        print(f"{size:,} records: {costs[-1]}; {costs[-1].seconds / costs[0].seconds:.1f} times the first", flush=True)
