"""What the user is told about a paid matcher: who gets the records, and which answers could not be read."""

from collections.abc import Mapping

from rayem.matchers.base import Matcher
from rayem.matchers.paid.matcher import UNREADABLE_SCORE


def recipients(name: str, matcher: Matcher) -> list[str]:
    return [f"{name} sends the records of its pairs to {part.service}." for part in matcher.paid_parts]


def unreadable(name: str, cost: Mapping[str, float]) -> list[str]:
    if not cost.get("unreadable"):
        return []
    return [
        f"{name}: {cost['unreadable']:,} of {cost['answers']:,} answers could not be read, and each was given the "
        f"score {UNREADABLE_SCORE}."
    ]
