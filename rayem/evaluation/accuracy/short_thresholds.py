"""The shortest number that gives the same decisions as a threshold, for people to read and to copy."""

from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

_MOST_DECIMALS = 20


def shortest(threshold: float, decides_alike: Callable[[float], bool]) -> float:
    """Round the threshold, up or down, to the fewest decimals at which `decides_alike` accepts it.

    A threshold below 10 keeps one decimal, since 0 or 1 would be no guide to scores that lie between them.

    >>> shortest(0.9999927, lambda other: 0.99998 <= other < 0.999995)
    0.99999
    >>> shortest(-5e-324, lambda other: other < 0)
    -0.1
    """
    exact = Decimal(threshold)
    for decimals in range(0 if abs(threshold) >= 10 else 1, _MOST_DECIMALS):
        scaled = exact.scaleb(decimals)
        rounded = (float(scaled.to_integral(way).scaleb(-decimals)) + 0.0 for way in (ROUND_FLOOR, ROUND_CEILING))
        for other in sorted(rounded, key=lambda other: abs(other - threshold)):
            if other == threshold or decides_alike(other):
                return other
    return threshold
