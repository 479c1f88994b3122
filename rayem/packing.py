"""Two rows as one number, so that pairs can be sorted, joined and looked up as a single column."""

import numpy as np
from numpy.typing import ArrayLike


def packed(left: ArrayLike, right: ArrayLike) -> np.ndarray:
    """Return each pair of rows as one number. The numbers sort by `left`, and then by `right`."""
    return np.asarray(left, np.int64) << 32 | np.asarray(right)


def unordered(left: ArrayLike, right: ArrayLike) -> np.ndarray:
    """Return each pair of rows as one number, which is the same whichever of the two stands on the left."""
    return packed(np.minimum(left, right), np.maximum(left, right))


def unpacked(pairs: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and the right row of each packed pair."""
    return np.asarray(pairs) >> 32, np.asarray(pairs) & 0xFFFFFFFF
