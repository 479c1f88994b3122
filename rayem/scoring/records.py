"""The one place where a table becomes the `Records` that a matcher is given."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.benchmarks.stored import rows_of
from rayem.datasets.pictures import pictures_of
from rayem.datasets.values import readable
from rayem.matchers.base import Records
from rayem.packing import packed
from rayem.schema import RECORD_ID, only
from rayem.storage import Location


@dataclass(frozen=True)
class RecordTable:
    """What a matcher reads, with the ids kept apart from it. Row i of `records` has the id `ids[i]`."""

    ids: pl.Series
    records: Records

    def pair_keys(self, pairs: pl.DataFrame) -> np.ndarray:
        """Each distinct pair of `left_id` and `right_id` as one number: its two rows, 32 bits each.

        They are sorted, and so follow the shuffled records. The order of a file can give labels away.
        """
        left, right = (rows_of(pairs[side], self.ids) for side in ("left_id", "right_id"))
        return pl.Series(packed(left, right)).unique().sort().to_numpy()


def record_table(
    table: pl.DataFrame,
    attributes: list[str],
    *,
    with_pictures: bool = False,
    images: Location | None = None,
) -> RecordTable:
    """The `table` must be shuffled."""
    pictures = pictures_of(table, images, "The records") if with_pictures else None
    return RecordTable(table[RECORD_ID], Records(readable(only(table, attributes)), pictures))
