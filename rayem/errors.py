"""The errors that commands raise, and the wording that they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_PASSWORD = re.compile(r"://[^/@:\s]*:(?!\d+/)\S*@")
_WEB_USER = re.compile(r"(?i)(https?://)[^/?\s]+@")
"""A web address may have a token in the place of its user."""
_KNOWN_OPTION = (
    r"(?:region|location|scheme|endpoint_override|project_id|retry_limit_seconds|allow_bucket_(?:creation|deletion)"
    r"|allow_delayed_open|tls_ca_(?:file|dir)_path|tls_verify_certificates|enable_tls|credential_kind|tenant_id"
    r"|client_id|(?:blob|dfs)_storage_authority|user|replication|buffer_size|default_block_size|kerb_ticket"
    r"|sslmode)="
)
"""The options of PyArrow's file systems and of PostgreSQL that are no secret. Any other parameter may be one."""
_OTHER_OPTIONS = re.compile(rf"(/[^\s?]*\?(?:{_KNOWN_OPTION}[^\s&]*&)*)(?!{_KNOWN_OPTION})\S+")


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
    """The text with all starred out that may be a credential in an address: a password, or an unknown parameter."""
    text = _PASSWORD.sub("://***@", text)
    text = _WEB_USER.sub(r"\1***@", text)
    return _OTHER_OPTIONS.sub(r"\1***", text)


def may_hold_credential(value: object) -> bool:
    """Whether the value is an address of which `without_credentials` would hide a part."""
    return isinstance(value, str) and bool(re.match(r"\s*[\w+.-]+://", value)) and without_credentials(value) != value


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
