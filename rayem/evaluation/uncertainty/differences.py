"""The change in F1 between two versions of a system, from the pairs on which they differ.

The new version accepts the `common` pairs and those `gained`, and the old one the `common` pairs and those `lost`. The
sizes of the three sets are known without labels, so only their shares of true matches are estimated. With c, g and l
matches in them, and x that both versions miss, there are M = c + g + l + x matches, and

    change = 2 (c + g) / (common + gained + M) − 2 (c + l) / (common + lost + M).

Versions that decide alike therefore differ by exactly 0, however few the labels are.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv


class Judged(NamedTuple):
    """A set of pairs, and what the labels say of it. The arrays have an entry for each unit that was drawn."""

    pairs: float
    unseen: float
    """How many of the pairs no label speaks for."""
    asked: np.ndarray
    """The unit's weighted number of these pairs."""
    true: np.ndarray
    """The matches among them."""
    perhaps_true: np.ndarray
    """The matches, and the pairs that may be matches for all that the labels say."""

    def matches(self, unseen_are_true: bool) -> tuple[float, float, float]:
        """Return the number of matches, with its 95% limits, if all that is unseen is true, or all of it false.

        The share is Hájek's (1971) estimate. Its limits are Korn and Graubard's (1998): Clopper and Pearson's, at
        Kish's effective size (Σ w)² / Σ w². That takes each unit's pairs to stand or fall together.
        """
        asked = self.asked.sum()
        if asked <= 0:
            return (self.pairs * unseen_are_true,) * 3
        size = asked**2 / np.sum(self.asked**2)
        share = min((self.perhaps_true if unseen_are_true else self.true).sum() / asked, 1)
        low = betaincinv(size * share, size * (1 - share) + 1, 0.025) if share > 0 else 0
        high = betaincinv(size * share + 1, size * (1 - share), 0.975) if share < 1 else 1
        seen, added = self.pairs - self.unseen, self.unseen * unseen_are_true
        return seen * share + added, seen * low + added, seen * high + added


class Differences(NamedTuple):
    common: Judged
    gained: Judged
    lost: Judged

    @property
    def share_seen(self) -> float:
        """The share of the differing pairs that the labels speak for."""
        pairs = self.gained.pairs + self.lost.pairs
        return 1 - (self.gained.unseen + self.lost.unseen) / pairs if pairs else 1

    def limits(self, lowest_recall: float) -> tuple[float, float]:
        """Return the 95% limits of the change, given the lower limit of the old version's recall.

        Each takes the unseen pairs at their worst or best (Manski, 1990), and adds the sampling errors of g and l by
        MOVER. Since c and x only scale the change, it takes the least favourable of their extremes.
        """
        lows, highs = [], []
        extremes = self.common.matches(False)[1], self.common.matches(True)[2]
        for common, recall in product(extremes, (max(lowest_recall, 0.01), 1)):
            lows.append(self._limit(common, recall, upper=False))
            highs.append(self._limit(common, recall, upper=True))
        return max(min(lows), -1), min(max(highs), 1)

    def _limit(self, common: float, recall: float, *, upper: bool) -> float:
        gained, lost = self.gained.matches(upper), self.lost.matches(not upper)
        missed = max((common + lost[0]) * (1 / recall - 1) - gained[0], 0)

        def change(true_gained: float, true_lost: float) -> float:
            shared = self.common.pairs + common + true_gained + true_lost + missed
            new = 2 * (common + true_gained) / max(shared + self.gained.pairs, 1e-12)
            return new - 2 * (common + true_lost) / max(shared + self.lost.pairs, 1e-12)

        centre = change(gained[0], lost[0])
        by_gained = change(gained[2 if upper else 1], lost[0]) - centre
        by_lost = change(gained[0], lost[1 if upper else 2]) - centre
        margin = float(np.hypot(by_gained, by_lost))
        return centre + margin if upper else centre - margin
