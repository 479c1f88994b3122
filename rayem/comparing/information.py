"""Find the records that say too little to be matched with any other."""

import numpy as np
import polars as pl


def says_nothing(table: pl.DataFrame) -> np.ndarray:
    """Mark the records that are blank but for broad categories, such as a country. `table` holds plain values.

    A filled cell tells as much as its column's entropy, or as its own surprisal where that is more. Telling N records
    apart takes log N. A record says nothing if it tells less than half of that, and less than half of what the median
    record tells.
    """
    return too_little(sum(map(told_by, table), np.zeros(table.height)))


def told_by(column: pl.Series) -> np.ndarray:
    if not column.count():
        return np.zeros(len(column))
    share = pl.len().over(pl.first()) / len(column)
    surprisal = column.to_frame().select(pl.when(pl.first().is_not_null()).then(-share.log())).to_numpy()[:, 0]
    return np.asarray(np.nan_to_num(np.maximum(surprisal, np.nanmean(surprisal))))


def too_little(told: np.ndarray) -> np.ndarray:
    if not told.any():
        return np.zeros(len(told), bool)
    return told < min(np.log(len(told)), np.median(told[told > 0])) / 2
