"""A sparse matrix that is made in shards of rows, and that a worker maps, and reads only where it needs to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from rayem.ragged import Ragged
from rayem.search.kernels import entries_between
from rayem.search.sparse_rows import Rows, column_counts
from rayem.work import Item
from rayem.workspace import Arrays, Workspace, shard_count

_ENTRIES_PER_TASK = 3_000_000


@dataclass(frozen=True, eq=False)
class SharedRows:
    load: Callable[[], Arrays]
    shape: tuple[int, int]

    @classmethod
    def made(
        cls,
        workspace: Workspace,
        function: Callable[[Item], sparse.csr_array],
        items: Sequence[Item],
        shape: tuple[int, int],
        title: str,
    ) -> "SharedRows":
        """Stack the rows that `function` gives for each item."""
        return cls(workspace.joined(partial(_as_arrays, function), items, title), shape)

    def mapped(self) -> Rows:
        arrays = self.load()
        return Rows(arrays["columns"].starts, arrays["columns"].values, arrays["values"], self.shape)

    def column_counts(self) -> np.ndarray:
        return column_counts(self.mapped()).astype(np.int32)

    def transposed(
        self,
        workspace: Workspace,
        counts: np.ndarray,
        change: Callable[[sparse.csr_array, slice], sparse.csr_array],
        title: str,
    ) -> "SharedRows":
        """Return the transpose, with `change` made to each span of its rows.

        `counts` has each column's number of entries. Each row must have its columns in rising order.
        """
        before = np.append(0, np.cumsum(counts))
        even = np.linspace(0, before[-1], shard_count(before[-1], _ENTRIES_PER_TASK), endpoint=False)
        bounds = np.unique([*np.searchsorted(before, even), len(counts)]).tolist()
        tasks = [(slice(low, high), int(before[high] - before[low])) for low, high in pairwise(bounds)]
        return self.made(workspace, partial(self._columns, change), tasks, self.shape[::-1], title)

    def _columns(
        self, change: Callable[[sparse.csr_array, slice], sparse.csr_array], task: tuple[slice, int]
    ) -> sparse.csr_array:
        span, entries = task
        own = self.mapped()
        rows, columns, values = entries_between(own.indptr, own.indices, own.data, span.start, span.stop, entries)
        return change(sparse.csr_array((values, (columns, rows)), (span.stop - span.start, self.shape[0])), span)


def _as_arrays(function: Callable[[Item], sparse.csr_array], item: Item) -> Arrays:
    matrix = function(item)
    columns = Ragged(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))
    return {"columns": columns, "values": matrix.data.astype(np.float32, copy=False)}
