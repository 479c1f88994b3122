"""Make a small table take the way of a large one."""

from rayem.evaluation.clusters import links
from rayem.resolution import link_graph, merging, nearest_clusters
from rayem.search import neighbours, shared_rows, vectors, walks
from rayem.storage import spill


def cut_finely(patch, records):
    """Every step then has about three shards."""
    third = records // 3
    for module, name, size in (
        (vectors, "_SHARD", third),
        (vectors, "_SHARDS_PER_BUCKET", 1),
        (shared_rows, "_ENTRIES_PER_TASK", 30 * third),
        (spill, "_MAPPED_ABOVE", third),
        (walks, "_WALKS_AT_ONCE", third),
        (neighbours, "PIECE", third),
        (neighbours, "_LISTED_PER_SHARD", 10 * third),
        (link_graph, "RECORDS_PER_SHARD", third),
        (merging, "_RECORDS_PER_PART", third),
        (nearest_clusters, "PIECE", third // 20),
        (links, "_TESTED_PER_SHARD", third // 3),
    ):
        patch.setattr(module, name, size)
