"""`rayem resolve` on 1.26 million generated records with two workers, beside one worker and beside 5 million records.

python -m jobs.perf.large_resolve FOLDER [two|one|five-million ...]

The model is the one that `jobs.perf.whole_table` trained on 1.26 million.
"""

import shutil
import sys
from pathlib import Path

from jobs.perf.large_table import RECORDS, generated
from jobs.perf.measuring import rayem

CASES = {"two": (RECORDS, 2), "one": (RECORDS, 1), "five-million": (5_000_000, 2)}

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    (model,) = (folder / f"today-{RECORDS}" / "models").iterdir()
    for case in sys.argv[2:] or CASES:
        size, workers = CASES[case]
        shutil.rmtree(out := folder / f"resolved-{case}", ignore_errors=True)
        (settings := folder / "settings.yaml").write_text(f"resources: {{cpus: {workers}}}")
        cost = rayem("resolve", model, generated(folder, size), "--out", out, "--config", settings)
        print(f"{size:,} records, {workers} worker(s): {cost}\n{cost.steps}", flush=True)
