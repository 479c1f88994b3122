"""A resolution in a folder. An earlier one stays whole until the new one is written, and other files are left alone."""

from typing import Any

import polars as pl

from rayem.resolution.resolution import Resolution
from rayem.resolution.taught import TAUGHT
from rayem.storage import Location, write_manifest
from rayem.storage.shards import part_files

CLUSTERS, LINKS = "clusters.parquet", "links"


def store_resolution(resolution: Resolution, out: Location, about: dict[str, Any], taught: pl.DataFrame) -> None:
    staged = resolution.table.out / "result"
    resolution.decided_links().write(staged / LINKS)
    about = about | {"candidates": sum(pairs.height for pairs in resolution.links or ())}
    about["bridge_pairs"] = resolution.bridge_pairs
    (staged / CLUSTERS).write_table(resolution.clusters())
    parts = part_files(staged / LINKS)

    write_manifest(out, "resolution", about, complete=False)
    for part in parts:
        part.move_to(out / LINKS / part.name)
    for stale in part_files(out / LINKS)[len(parts) :]:
        stale.remove()
    (out / TAUGHT).write_table(taught)
    (staged / CLUSTERS).move_to(out / CLUSTERS)
    write_manifest(out, "resolution", about)
