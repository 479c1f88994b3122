"""The scored candidate pairs of a whole table."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Links:
    """Every candidate of a table, each unordered pair once. The four arrays of pairs are equally long."""

    records: int
    """The number of records in the table, with or without candidates."""
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    """A matcher's finite scores, on any scale, higher for a likelier match."""
    similarity: np.ndarray
    """The cosine of the two records' TF-IDF vectors, or NaN where it is not known."""
    sources: np.ndarray | None
    """Each record's source as an integer, or None for a single table."""
