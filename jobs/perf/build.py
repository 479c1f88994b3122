"""The builder on generated records, beside the open-world paper's protocol as plain Python loops.

python -m jobs.perf.build [RECORDS ...]
"""

import random
import sys
import tempfile
import time
from itertools import combinations, product

from jobs.perf.measuring import rayem
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.generators.demo import generate_demo
from rayem.storage import Location

CORPUS, MATCHES = 126_277, 32_000


def jaccard(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / len(first | second)


def plain_loops(entities: int = 100) -> float:
    """Pairs per core-second, at 1:100 and ten matches per entity. The titles are split beforehand."""
    titles = generate_demo(CORPUS).group_by("entity_id", maintain_order=True).agg("title")["title"].to_list()
    records = [[frozenset(title.split()) for title in own] for own in titles]
    words = [frozenset().union(*own) for own in records]
    rng, pairs, started = random.Random(0), 0, time.process_time()
    for entity in range(entities):
        similar = sorted(range(len(words)), key=lambda other: -jaccard(words[entity], words[other]))[1:13]
        matches = sorted(combinations(records[entity], 2), key=lambda pair: jaccard(*pair))
        candidates = product(records[entity], [record for other in similar for record in records[other]])
        others = sorted(candidates, key=lambda pair: -jaccard(*pair))
        pairs += len(matches[:5] + rng.sample(matches[5:], 5) + others[:500] + rng.sample(others[500:], 500))
    return pairs / (time.process_time() - started)


if __name__ == "__main__":
    print(f"Plain loops: {plain_loops():,.0f} pairs per core-second")
    for size in map(int, sys.argv[1:] or [str(CORPUS)]):
        with tempfile.TemporaryDirectory() as folder:
            generating = rayem("data", "generate", "demo", "--size", size, "--out", f"{folder}/records")
            flags = ["--matches", MATCHES * size // CORPUS, "--test-ratios", "3,100", "--out", f"{folder}/benchmark"]
            cost = rayem("build", f"{folder}/records", *flags)
            shards = Benchmark.open(Location.of(f"{folder}/benchmark")).manifest["shards"]
        pairs = sum(sum(shard["matches"] + shard["non_matches"]) for shard in shards)
        print(f"{size:,} records: generated in {generating}")
        print(f"  {pairs:,} pairs built in {cost}: {pairs / cost.core_seconds:,.0f} pairs per core-second")
