"""The matchers whose log-odds are a sum of parts, one for each column."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol, TypeGuard

import numpy as np

from rayem.matchers.base import Matcher, Pairs

START = "(start)"
"""The part that every pair has, before any of its values is looked at."""
ALL_COLUMNS, VECTORS = "(all columns)", "(vectors)"
"""The parts of the features that read the whole record, and its picture's or its text's vector."""


class Contributing(Protocol):
    def contributions(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """Return each part's log-odds for each pair, with `START` among the parts."""


def shows_contributions(matcher: Matcher) -> TypeGuard[Contributing]:
    """A subclass that scores in a way of its own does not inherit them."""
    for kind in type(matcher).__mro__:
        if "contributions" in vars(kind):
            return kind.__module__.startswith("rayem.")
        if {"score", "features", "scored_by"} & vars(kind).keys():
            return False
    return False


def by_column(contributions: np.ndarray, columns: Sequence[str]) -> dict[str, np.ndarray]:
    """Add up a matrix of pairs by features, whose last column is the start. `columns` has each feature's column."""
    parts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(contributions)))
    for name, own in zip([*columns, START], contributions.T, strict=True):
        parts[name] += own
    return dict(parts)
