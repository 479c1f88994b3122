"""Find the records that say too little to be matched with any other."""

import numpy as np
import polars as pl


def says_nothing(table: pl.DataFrame) -> np.ndarray:
    """Mark the records that are blank but for broad categories, such as a country. `table` holds plain values.

    A filled cell tells as much as its column's entropy, or as its own surprisal where that is more. Telling N records
    apart takes log N. A record says nothing if it tells less than half of that, and less than half of what the median
    record tells.
    """
    told = np.zeros(table.height)
    for column in table:
        if column.count():
            share = pl.len().over(pl.first()) / table.height
            surprisal = column.to_frame().select(pl.when(pl.first().is_not_null()).then(-share.log())).to_numpy()[:, 0]
            told += np.nan_to_num(np.maximum(surprisal, np.nanmean(surprisal)))
    if not told.any():
        return np.zeros(table.height, bool)
    return told < min(np.log(table.height), np.median(told[told > 0])) / 2
