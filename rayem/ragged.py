"""A list of numbers for each record, held as two flat arrays so that it can be mapped from a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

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

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """The number of values in each of these rows."""
        return self.starts[rows + 1] - self.starts[rows]

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each of these rows starts among the values, and where it ends."""
        return self.starts[:-1][rows], self.starts[1:][rows]
