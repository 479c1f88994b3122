"""Powers and logarithms in single precision that are the same on every processor.

NumPy's own differ in the last bit with AVX-512. That is enough to reorder tied candidates, and so to change the
clusters. These are computed in double precision, and then rounded.
"""

import numpy as np


def power(values: np.ndarray, exponent: float) -> np.ndarray:
    return np.asarray(np.power(values, exponent, dtype=np.float64), np.float32)


def log1p(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.log1p(values, dtype=np.float64), np.float32)
