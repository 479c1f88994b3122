"""A sweep's `boosted` on one core, features included, beside the same with both records prepared anew for each pair.

python -m jobs.perf.boosted RUN
"""

import sys

import numpy as np

from jobs.perf.scoring import timed
from jobs.stored import Sweep
from rayem.matchers.base import Pairs

sweep = Sweep(sys.argv[1])
model, best = sweep.models("boosted")[0], sweep.run.digest.best
pairs, matcher = sweep.pairs(model, best["scenario"], best["test_ratio"]), model.load()
few = pairs[:5000]
apart = Pairs(
    pairs.records[np.append(few.left_rows, few.right_rows)], np.arange(len(few)), np.arange(len(few)) + len(few)
)
print(f"Per core-second, with records prepared for each pair: {timed(matcher.score, apart)[1]:,.0f} pairs")
print(
    f"Prepared once, for {len(pairs):,} pairs of {pairs.records.table.height:,}: {timed(matcher.score, pairs)[1]:,.0f}"
)
