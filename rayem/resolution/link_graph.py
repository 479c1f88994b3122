"""Each record's links side by side, in flat arrays that are made in shards and that a node's workers share."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.packing import packed
from rayem.ragged import Ragged
from rayem.resolution.links import LinkedTable, Links
from rayem.search.sparse_rows import largest_entries, only_entries
from rayem.storage.shards import Loader
from rayem.workspace import Arrays, Buckets, Store, Workspace, bucket_of, span_numbers, spans

TITLE = "Second stage"
WEAK = float(np.float32(0.02))
"""A link of this probability or less does not make its records neighbours."""
_MOST_NEIGHBOURS = 40
"""Two records' neighbours are compared on this many of the strongest links of each."""
_TINY = np.float32(1e-30)
"""It keeps a link of probability 0 in a sparse matrix."""
RECORDS_PER_SHARD = 1 << 14

Graph = Callable[[], Arrays]
"""It has these arrays, with a row for each record:

- `probability` and `similarity`: its links' values in falling order; and `probability sum` and `similarity sum`;
- `strongest`: the other records of its strongest links, in rising order; and beside those, their `strengths`;
- `squared length`: that of its row of probabilities, in which it has 1 for itself.
"""


def link_values(pairs: pl.DataFrame, calibration: np.ndarray) -> dict[str, np.ndarray]:
    """Return the two values by which a link is set beside its rivals."""
    probability = np.interp(pairs["score"].to_numpy(), *calibration)
    similarity = np.nan_to_num(pairs["similarity"].to_numpy()).clip(0)
    return {"probability": np.abs(probability, dtype=np.float32), "similarity": np.abs(similarity, dtype=np.float32)}


class LinkGraphs:
    """The graph of a table's links under each calibration of their scores that is asked for."""

    def __init__(self, linked: LinkedTable) -> None:
        self.linked = linked
        self._cut = spans(linked.records, RECORDS_PER_SHARD)
        self._made: dict[bytes, Graph] = {}

    @cached_property
    def _ends(self) -> list[Buckets]:
        return by_record(self.linked.links, self._cut, self.linked.workspace)

    def of(self, calibration: np.ndarray) -> Graph:
        if (key := calibration.tobytes()) not in self._made:
            rows = partial(_rows, self._ends, self.linked.records, calibration)
            self._made[key] = self.linked.workspace.joined(rows, list(enumerate(self._cut)), TITLE)
        return self._made[key]


def by_record(links: Links, cut: list[slice], workspace: Workspace) -> list[Buckets]:
    """Return each link twice, once for each `record` with the `other`, in the bucket of that record's span."""
    return workspace.map(partial(_by_record, workspace.store, cut), links.loaders, TITLE)


def _by_record(store: Store, cut: list[slice], load: Loader) -> Buckets:
    pairs = load()
    sides = ({"right": "record", "left": "other"}, {"left": "record", "right": "other"})
    ends = pl.concat([pairs.rename(names) for names in sides], how="diagonal", rechunk=True)
    return store.in_buckets(ends, span_numbers(cut, ends["record"].to_numpy()), len(cut))


def _rows(ends: list[Buckets], records: int, calibration: np.ndarray, task: tuple[int, slice]) -> Arrays:
    bucket, span = task
    own, size = bucket_of(ends, bucket), span.stop - span.start
    record, values = own["record"].to_numpy() - span.start, link_values(own, calibration)
    starts = np.append(0, np.cumsum(np.bincount(record, minlength=size)))
    arrays: dict[str, np.ndarray | Ragged] = {}
    for name, each in values.items():
        # A float from 0 up sorts as its bits do.
        falling = ~np.sort(packed(record, ~each.view(np.uint32)))
        arrays[name] = Ragged(starts, falling.astype(np.uint32).view(np.float32))
        arrays[f"{name} sum"] = np.bincount(record, each, size).astype(np.float32)
    every = sparse.csr_array((values["probability"] + _TINY, (record, own["other"].to_numpy())), (size, records))
    strongest = largest_entries(every, _MOST_NEIGHBOURS)
    return arrays | {
        "strongest": Ragged(strongest.indptr.astype(np.int64), strongest.indices.astype(np.int32)),
        "strengths": strongest.data,
        "squared length": only_entries(strongest, strongest.data > WEAK).power(2).sum(axis=1) + np.float32(1),
    }
