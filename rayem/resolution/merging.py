"""Cluster a whole table in parts.

Two clusters merge only if some link between them is above the lowest threshold. So each connected component of those
links is clustered alone, by one worker, and the result is that of clustering the table at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from rayem.errors import RunError
from rayem.resolution.clustering import Hierarchy, Method, source_bits
from rayem.resolution.equal_rows import collapsed
from rayem.resolution.forests import component_numbers
from rayem.resolution.links import LinkArrays, LinkedTable
from rayem.runtime.container import memory_limit
from rayem.storage.shards import Loader
from rayem.workspace import Arrays, Buckets, Store, bucket_of, shard_count

TITLE = "Clustering"
_RECORDS_PER_PART = 30_000
_BYTES_PER_LINK = 150
"""What average linkage takes at its peak."""


def merges_above(
    lowest: float, linked: LinkedTable, method: Method, one_to_one: bool, first_copies: np.ndarray | None
) -> Hierarchy:
    """With `first_copies`, equal rows are taken as one record, and their own merges are left out."""
    if one_to_one and linked.sources is None:
        raise ValueError("one_to_one needs each record's source")
    bits = source_bits(linked.sources) if one_to_one and linked.sources is not None else None
    loaders, count = linked.links.loaders, shard_count(linked.records, _RECORDS_PER_PART)
    with linked.workspace.scratch() as scratch:
        strong = scratch.joined(partial(_ends_above, lowest), loaders, TITLE)
        component = scratch.one(partial(_components, strong, linked.records, first_copies), TITLE)
        sizes = np.bincount(component)
        parts = (np.cumsum(sizes) - sizes) * count // max(linked.records, 1)
        dealt, links = zip(
            *scratch.map(partial(_dealt, scratch.store, component, parts, count), loaders, TITLE), strict=True
        )
        merge = _Merge(linked.records, dealt, lowest, method, linked.floor, bits, first_copies)
        return Hierarchy.joined(*scratch.map(merge, list(enumerate(reduce(np.add, links).tolist())), TITLE))


def _ends_above(lowest: float, load: Loader) -> Arrays:
    pairs = load().filter(pl.col("score").cast(pl.Float64) > lowest)
    return {side: pairs[side].cast(pl.Int32).to_numpy() for side in ("left", "right")}


def _components(strong: Callable[[], Arrays], records: int, first_copies: np.ndarray | None) -> np.ndarray:
    numbers = component_numbers(strong()["left"], strong()["right"], records)
    if first_copies is None:
        return numbers
    return component_numbers(numbers, numbers[first_copies], numbers.max(initial=0) + 1)[numbers]


def _dealt(
    store: Store, component: np.ndarray, parts: np.ndarray, count: int, load: Loader
) -> tuple[Buckets, np.ndarray]:
    """Return a shard's links within components, by part, and how many each part gets."""
    pairs = load().select("left", "right", "score")
    own = component[pairs["left"]]
    is_within = own == component[pairs["right"]]
    part = parts[own[is_within]]
    return store.in_buckets(pairs.filter(is_within), part, count), np.bincount(part, minlength=count)


@dataclass(frozen=True, eq=False)
class _Merge:
    records: int
    dealt: tuple[Buckets, ...]
    lowest: float
    method: Method
    floor: float
    bits: np.ndarray | None
    first_copies: np.ndarray | None

    def __call__(self, task: tuple[int, int]) -> Hierarchy:
        part, count = task
        if count * _BYTES_PER_LINK > (present := memory_limit()):
            raise RunError(
                f"{count:,} links hang together above the threshold {self.lowest:g}, and one worker must cluster them. "
                f"That takes about {count * _BYTES_PER_LINK / 1e9:,.1f} GB, and its node has {present / 1e9:,.1f} GB. "
                "Give fewer --neighbours, or larger nodes. The scores are kept."
            )
        links = LinkArrays.of(self.records, bucket_of(self.dealt, part))
        if self.first_copies is not None:
            links = collapsed(links, self.first_copies)
        return Hierarchy.of(links, self.lowest, self.method, self.bits, self.floor)
