"""A sweep's time and memory, and those of the same command again, beside the first release's.

python -m jobs.perf.sweep [SWEEP FLAGS]

Give every path in full.
"""

import sys
import tempfile
from pathlib import Path

from jobs.perf.measuring import first_release, rayem

with tempfile.TemporaryDirectory() as scratch:
    for name, source in (("released", first_release(Path(scratch))), ("now", None)):
        for title in ("the sweep", "the same command again"):
            cost = rayem("sweep", *sys.argv[1:], "--out", f"{scratch}/{name}/run", source=source)
            print(f"{name}, {title}: {cost}", flush=True)
