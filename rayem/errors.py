"""The errors that commands raise, and the wording that they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_PASSWORD = re.compile(r"://[^/@:\s]*:(?!\d+/)\S*@")
_SECRET_OPTION = re.compile(r"(?i)(://\S*?[?&][\w-]*(?:secret|password|pwd|token|sig|access_?key)[\w-]*=)\S+")


class InputError(Exception):
    """Something that the user can mend. The message names the file, the cause and the remedy."""


class DamagedFileError(InputError):
    """A file that rayem stored is missing from its folder, or is no longer as it was written."""

    @classmethod
    def of(cls, file: object, reason: str) -> "DamagedFileError":
        return cls(f"{file}: this file is damaged or missing ({reason}). Restore it, or make its folder anew.")


class RunError(Exception):
    """The command could not finish. What it did finish is kept, and the same command resumes from there."""


class StorageError(OSError):
    """A disk or an object store failed to read or write one of rayem's files. The message names the file."""


class WorkersLostError(RunError):
    """A worker's process died, and died again each time that it was restarted."""


class NoNodeError(RunError):
    """The cluster did not get a node that some work needs, within the time that the settings allow."""


def without_credentials(text: str) -> str:
    """Any URI's password, signature or token, starred out."""
    return _SECRET_OPTION.sub(r"\1***", _PASSWORD.sub("://***@", text))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, then lists the choices."""
    choices = list(known)
    nearest = get_close_matches(name, choices, n=1)
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    offer = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{offer}Choose from: {listed}." if choices else "There is none to choose from."


def cause(error: BaseException) -> str:
    """An exception as one line: its type and the last line of its message, where Ray puts the original error."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    return without_credentials(f"{type(error).__name__}: {lines[-1].strip() if lines else 'no message'}")
