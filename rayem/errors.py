"""The error that bad input raises, and the wording that such errors share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something that the user can mend. The message names the file, the cause and the remedy."""


class TrialError(Exception):
    """The only matcher of a command failed, so there is no result to return."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, then lists the choices."""
    choices = list(known)
    nearest = get_close_matches(name, choices, n=1)
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return (f"Did you mean {nearest[0]!r}? " if nearest else "") + f"Choose from: {listed}."


def cause(error: BaseException) -> str:
    """An exception as one line: its type and the last line of its message, where Ray puts the original error."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[-1].strip() if lines else 'no message'}"
