"""`rayem compare` and `rayem explain` on a million generated records.

python -m jobs.perf.weekly FOLDER

The resolution is synthesised. Copies of a real resolution of 5,000 generated records get ids of their own, and their
rows are shuffled together. So it has the links per record of a real one, and its scores are the model's.
FOLDER keeps it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import rayem
from jobs.perf import measuring
from rayem.datasets.generators.demo import generate_demo
from rayem.resolution.stored import CLUSTERS, CONFIDENCES, LINKS, RECORDS
from rayem.storage import Location
from rayem.storage.shards import Shards

SIZE, COPIES = 5_000, 200


def synthesise(small: Path, large: Path) -> None:
    rng = np.random.default_rng(0)
    ids = "r" + pl.Series(rng.permutation(SIZE * COPIES)).cast(pl.String)
    order = rng.permutation(SIZE * COPIES)
    copy, row = np.divmod(order, SIZE)
    (large / LINKS).mkdir(parents=True, exist_ok=True)
    for name in (CLUSTERS, CONFIDENCES, RECORDS):
        table = pl.read_parquet(small / name)[row].with_columns(record_id=ids.gather(order))
        Location.of(large / name).write_table(table.with_columns(pl.col("^predicted_entity$") + pl.Series(copy * SIZE)))

    known = pl.read_parquet(small / CLUSTERS)["record_id"]
    links = pl.read_parquet(small / LINKS).with_columns(
        pl.col("left_id", "right_id").replace_strict(known, range(SIZE))
    )
    # Links are stored by their left records, in an order that says nothing. The noise keeps copies from compressing.
    links = pl.concat(links.with_columns(pl.col("left_id", "right_id") + number * SIZE) for number in range(COPIES))
    links = links[np.argsort(order[links["left_id"]], stable=True)]
    links = links.with_columns(pl.col("score", "matcher_score") * (1 - 1e-9 * pl.Series(rng.random(links.height))))
    named = Shards.of(links).map(
        lambda part: part.with_columns(ids.gather(part[side]).alias(side) for side in ("left_id", "right_id"))
    )
    parts = named.write(Location.of(large / LINKS))
    manifest = json.loads((small / "manifest.json").read_text())
    manifest |= {"records": SIZE * COPIES, "candidates": links.height, "link_parts": len(parts.loaders)}
    (large / "manifest.json").write_text(json.dumps(manifest))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    large = folder / "large"
    if not (large / "manifest.json").exists():
        records = generate_demo(SIZE)
        rayem.resolve(rayem.train(records, whole_table=True, out=folder / "model"), records, out=folder / "small")
        synthesise(folder / "small", large)
    print(f"{json.loads((large / 'manifest.json').read_text())['candidates']:,} links")

    clusters, rng = pl.read_parquet(large / CLUSTERS), np.random.default_rng(0)
    moved = pl.when(pl.Series(rng.random(clusters.height) < 0.02)).then(pl.col("predicted_entity").shuffle(0))
    clusters.with_columns(moved.otherwise("predicted_entity")).reverse().write_parquet(folder / "old.parquet")
    for flags in ([], ["--group", "market"]):
        cost = measuring.rayem("compare", folder / "old.parquet", large, *flags, "--out", folder / "run")
        print("compare", *flags, cost, flush=True)

    link = pl.read_parquet(large / LINKS / "part-00000.parquet").filter("same_cluster").row(0, named=True)
    for ids in ([link["left_id"]], [link["left_id"], link["right_id"]]):
        print(f"explain, {len(ids)} of the records:", measuring.rayem("explain", large, *ids), flush=True)
    parts = rayem.explain(large, link["left_id"], link["right_id"]).parts
    print(f"The parts differ from the score by {abs(parts['added'].sum() - link['score']):.1g}.")
