"""F1 on `open` against the records per open entity, for sweeps of `boosted` and `neighbourhood`.

Each open entity keeps a few records, and loses the rest from the table too. Its pairs are drawn anew, by the builder.
The training entities stay whole, and each model keeps its thresholds.

python -m jobs.studies.density RUN [RUN ...]
"""

import sys
from collections.abc import Iterator

import polars as pl

from jobs.stored import Sweep, as_pairs, f1_at
from rayem.benchmarks.folds import pairs_among

SIZES = (2, 3, 5, 10)


def figures(sweep: Sweep) -> Iterator[tuple[str, int, int, float]]:
    records, tested = sweep.benchmark.records(), pl.concat(sweep.benchmark.pairs("open")[["left_id", "right_id"]])
    is_open = pl.col("record_id").is_in(tested.implode()).any().over("entity_id")
    for size in SIZES:
        # The records come shuffled, so the first few are a random few.
        table = records.filter(~is_open | (pl.int_range(pl.len()).over("entity_id") < size))
        drawn = pairs_among(table.join(records.filter(is_open), on="entity_id", how="semi"), ["title"], 99, 5)
        assert drawn is not None
        for matcher in ("boosted", "neighbourhood"):
            models = sweep.models(matcher)
            pairs = as_pairs(models[0], table, drawn)
            for model in models:
                scores = model.load().score(pairs)
                for each in model.manifest["thresholds"]:
                    if each["scenario"] == "open":
                        own = (drawn["min_ratio"] <= each["test_ratio"]).to_numpy()
                        yield (
                            matcher,
                            size,
                            each["test_ratio"],
                            f1_at(each["threshold"], scores[own], pairs.labels[own]),
                        )


if __name__ == "__main__":
    rows = [row for folder in sys.argv[1:] for row in figures(Sweep(folder))]
    table = pl.DataFrame(rows, schema=["matcher", "records", "ratio", "f1"], orient="row")
    print(table.pivot(["matcher", "ratio"], index="records", aggregate_function="mean"))
