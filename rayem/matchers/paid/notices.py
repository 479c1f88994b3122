"""What the user is told about a paid matcher: who gets the records, and which answers are in doubt."""

from collections.abc import Mapping

from rayem.matchers.base import Matcher
from rayem.matchers.paid.matcher import UNANSWERED_SCORE


def recipients(name: str, matcher: Matcher) -> list[str]:
    return [f"{name} sends the records of its pairs to {part.recipient}." for part in matcher.paid_parts]


def unreadable(name: str, cost: Mapping[str, float]) -> list[str]:
    """Say how many pairs are unanswered, and how many answers are of an unknown server."""
    notices = []
    if cost.get("unreadable"):
        declined = cost.get("declined", 0)
        notices.append(
            f"{name}: {cost['unreadable']:,} of {cost['answers']:,} pairs are unanswered: the service declined "
            f"{declined:,}, and {cost['unreadable'] - declined:,} of its answers could not be read. Each was given the "
            f"score {UNANSWERED_SCORE}. A run into a new --out asks them again, and pays for no other."
        )
    if cost.get("adopted"):
        notices.append(
            f"{name}: {cost['adopted']:,} answers were kept by an earlier rayem, which did not note their server. They "
            "now count as this server's. If another gave them, set RAYEM_CACHE to a new folder, and use a new --out."
        )
    return notices
