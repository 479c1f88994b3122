"""The distinct records on the sides of a pair file, collected while its chunks pass."""

import numpy as np
import polars as pl


class Sides:
    """Numbers each distinct row in the order of its first appearance, so that a pair can be kept as two numbers."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []
        self.hashes = pl.Series(dtype=pl.UInt64)
        """A hash of each distinct row."""
        self._sorted, self._numbers = np.zeros(0, np.uint64), np.zeros(0, np.int32)
        """The same hashes in rising order, and the number of each."""

    def add(self, side: pl.DataFrame, height: int) -> np.ndarray:
        """The number of each row of `side`. `height` is their count, which a table without columns does not know."""
        hashes = side.hash_rows() if side.width else pl.zeros(height, pl.UInt64, eager=True)
        distinct, first, places = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
        at = self._sorted.searchsorted(distinct)
        is_new = self._sorted.searchsorted(distinct, "right") == at
        new = np.sort(first[is_new])
        numbers = np.zeros(len(distinct), np.int32)
        numbers[~is_new] = self._numbers[at[~is_new]]
        numbers[is_new] = len(self) + new.searchsorted(first[is_new])
        if len(new) and side.width:
            # The copy through Arrow lets go of the chunk's text, which a gathered row would still point into.
            self._parts.append(pl.DataFrame(side[new].to_arrow(compat_level=pl.CompatLevel.oldest())))
        self.hashes = pl.concat([self.hashes, hashes.gather(new)])
        self._sorted = np.insert(self._sorted, at[is_new], distinct[is_new])
        self._numbers = np.insert(self._numbers, at[is_new], numbers[is_new])
        return numbers[places]

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def table(self) -> pl.DataFrame:
        return pl.concat(self._parts, how="vertical_relaxed") if self._parts else pl.DataFrame()
