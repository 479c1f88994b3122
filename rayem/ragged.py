"""A list of numbers for each record, held as two flat arrays so that it can be mapped from a file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is `values[starts[i] : starts[i + 1]]`, which `ragged[i]` returns."""

    starts: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[Sequence | np.ndarray], dtype: DTypeLike = np.int32) -> "Ragged":
        return cls(np.cumsum([0, *map(len, rows)]), np.fromiter(chain.from_iterable(rows), dtype))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def entries(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The starts that these rows would have alone, and the places of their values."""
        first, end = self.bounds(rows)
        starts = np.append(0, np.cumsum(end - first))
        return starts, np.arange(starts[-1]) + np.repeat(first - starts[:-1], end - first)

    def take(self, rows: np.ndarray) -> "Ragged":
        starts, entries = self.entries(rows)
        return Ragged(starts, self.values[entries])

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """The number of values in each of these rows."""
        return self.starts[rows + 1] - self.starts[rows]

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each of these rows starts among the values, and where it ends."""
        return self.starts[:-1][rows], self.starts[1:][rows]


def row_sums(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the sum of each row, where the rows have these sizes and stand at the start of the values.

    Trees can split on a rounding error, so it is always NumPy that takes such sums, and never a kernel.
    """
    filled, ends = np.flatnonzero(sizes), np.cumsum(sizes)
    sums = np.zeros(len(sizes), values.dtype)
    if len(filled):
        sums[filled] = np.add.reduceat(values[: ends[-1]], (ends - sizes)[filled])
    return sums


def joined_arrays(shards: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join the shards' arrays of each name along their first axis."""
    return {name: _joined([shard[name] for shard in shards]) for name in shards[0]} if shards[1:] else dict(shards[0])


def _joined(parts: list[Any]) -> np.ndarray | Ragged:
    if not isinstance(parts[0], Ragged):
        return np.concatenate(parts)
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return Ragged(np.cumsum(sizes), np.concatenate([part.values for part in parts]))
