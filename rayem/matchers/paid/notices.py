"""What the user is told about a paid matcher: who gets the records, and which answers are in doubt."""

from collections.abc import Mapping

from rayem.matchers.base import Matcher
from rayem.matchers.paid.matcher import UNREADABLE_SCORE


def recipients(name: str, matcher: Matcher) -> list[str]:
    return [f"{name} sends the records of its pairs to {part.recipient}." for part in matcher.paid_parts]


def unreadable(name: str, cost: Mapping[str, float]) -> list[str]:
    """Say how many answers could not be read, and how many are of an unknown server."""
    notices = []
    if cost.get("unreadable"):
        notices.append(
            f"{name}: {cost['unreadable']:,} of {cost['answers']:,} answers could not be read, and each was given the "
            f"score {UNREADABLE_SCORE}."
        )
    if cost.get("adopted"):
        notices.append(
            f"{name}: {cost['adopted']:,} answers were kept by an earlier rayem, which did not note their server. They "
            "now count as this server's. If another gave them, set RAYEM_CACHE to a new folder, and use a new --out."
        )
    return notices
