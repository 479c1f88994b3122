"""`rayem resolve` on the table `people`, beside Splink's training, prediction and clustering.

python -m jobs.perf.resolve RECORDS MODEL
"""

import sys
import tempfile

from jobs.perf.measuring import measure, rayem

if __name__ == "__main__":
    records, model = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        splink = measure(sys.executable, "-m", "jobs.studies.splink_model", records, f"{folder}/splink")
        own = rayem("resolve", model, records, "--out", f"{folder}/rayem")
    print(f"Splink: {splink}\nrayem: {own}, which is {own.seconds / splink.seconds:.2f} times as long")
