"""A sweep's `visual` on its largest test, embedding included, beside encoding both pictures of every pair.

python -m jobs.perf.pictures RUN
"""

import sys
import time

import numpy as np
import torch

from jobs.stored import Sweep
from rayem.benchmarks.stored import shuffled
from rayem.datasets.options import Columns
from rayem.datasets.pairs import split_sides
from rayem.datasets.records import RecordSet
from rayem.matchers.base import Pairs
from rayem.packing import unpacked
from rayem.scoring.given_pairs import GivenPairs
from rayem.scoring.records import record_table

torch.set_num_threads(1)
sweep = Sweep(sys.argv[1])
model, best = sweep.models("visual")[0], sweep.run.digest.best
table = split_sides(sweep.benchmark.pairs(best["scenario"], int(best["test_ratio"])), Columns(), "the test")
given = GivenPairs(model, [table], model.folder, RecordSet(sweep.benchmark.records(), "the records"))
records = record_table(
    shuffled(given.table), list(model.manifest["attributes"]), with_pictures=True, images=given.images
)
matcher = model.load()
keys = np.concatenate([listed.keys for listed in given.listed(given.rounds()[0], records.ids).values()])
pairs = Pairs(records.records, *unpacked(keys))
matcher.embed(pairs.records.pictures[:1])
apart = Pairs(pairs.records[np.append(pairs.left_rows[:48], pairs.right_rows[:48])], np.arange(48), np.arange(48, 96))
rates = []
for each in (apart, pairs):
    started = time.process_time()
    matcher.score(each)
    rates.append(len(each) / (time.process_time() - started))
print(f"Both pictures of each pair: {rates[0]:.1f} pairs a core-second")
print(f"Each of {len(pairs.records.pictures):,} pictures once, for {len(pairs):,} pairs: {rates[1]:.0f}")
