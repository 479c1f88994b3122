"""The distinct records on the sides of a pair file, collected while its chunks pass."""

import numpy as np
import polars as pl


class Sides:
    """Numbers each distinct row in the order of its first appearance, so that a pair can be kept as two numbers."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []
        self.hashes = pl.Series(dtype=pl.UInt64)
        """A hash of each distinct row."""

    def add(self, side: pl.DataFrame, height: int) -> np.ndarray:
        """The number of each row of `side`. `height` is their count, which a table without columns does not know."""
        hashes = side.hash_rows() if side.width else pl.zeros(height, pl.UInt64, eager=True)
        first = hashes.arg_unique()
        new = first.filter(~hashes.gather(first).is_in(self.hashes.implode()))
        if len(new) and side.width:
            # The copy through Arrow lets go of the chunk's text, which a gathered row would still point into.
            self._parts.append(pl.DataFrame(side[new].to_arrow(compat_level=pl.CompatLevel.oldest())))
        self.hashes = pl.concat([self.hashes, hashes.gather(new)])
        return hashes.replace_strict(self.hashes, np.arange(len(self.hashes), dtype=np.int32)).to_numpy()

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def table(self) -> pl.DataFrame:
        return pl.concat(self._parts, how="vertical_relaxed") if self._parts else pl.DataFrame()
