"""Find the columns, such as `reviewed`, that tell a table's labelled records from the rest.

A labelled record never matches an unlabelled one, so a matcher could learn from such a column that a pair is no match.
"""

import numpy as np
import polars as pl

from rayem.comparing.quantities import quantities
from rayem.datasets.values import readable
from rayem.schema import ENTITY_ID, only

_FEWEST_UNLABELLED = 20
_FEWEST_ENTITIES = 10
"""A value of fewer labelled entities, such as a name, is theirs alone because they were labelled whole."""
_LEAST_MARKED, _TIMES_RARER = 0.5, 10
"""A marker is on at least half of the labelled records, and is ten times rarer among the rest."""


def find_markers(records: pl.DataFrame, names: list[str], labelled: np.ndarray) -> dict[str, str]:
    """Return the markers among these columns, each with the evidence. Only the `labelled` rows' ids are read."""
    is_unlabelled = records[ENTITY_ID].is_null()
    if is_unlabelled.sum() < _FEWEST_UNLABELLED or not len(labelled):
        return {}
    entities = records[ENTITY_ID].gather(labelled)
    markers = {}
    for column in readable(only(records, names)):
        for is_marked in _marks(column, labelled, entities, is_unlabelled):
            among_labelled = is_marked.gather(labelled).to_numpy().mean()
            among_rest = is_marked.filter(is_unlabelled).to_numpy().mean()
            if among_labelled >= max(_LEAST_MARKED, _TIMES_RARER * among_rest):
                markers[column.name] = f"it singles out {among_labelled:.0%} of them, and {among_rest:.0%} of the rest"
    return markers


def _marks(column: pl.Series, labelled: np.ndarray, entities: pl.Series, is_unlabelled: pl.Series) -> list[pl.Series]:
    """Return the ways in which a column may mark records: by being filled or blank, by some values, or by a range."""
    own = pl.DataFrame({"value": column.gather(labelled), "entity": entities}).drop_nulls()
    shares = own.group_by("value").agg(entities=pl.col("entity").n_unique(), share=pl.len() / len(labelled))
    elsewhere = column.filter(is_unlabelled).alias("value").value_counts(normalize=True, name="elsewhere")
    telling = shares.join(elsewhere, on="value", how="left").filter(
        pl.col("entities") >= _FEWEST_ENTITIES, pl.col("share") >= _TIMES_RARER * pl.col("elsewhere").fill_null(0)
    )
    marks = [column.is_not_null(), column.is_null(), column.is_in(telling["value"].implode()).fill_null(False)]
    if (numbers := quantities(column)) is not None and (known := numbers.gather(labelled).drop_nulls()).len():
        marks.append(numbers.is_between(*np.quantile(known.to_numpy(), [0.05, 0.95])).fill_null(False))
    return marks
