"""What a service's HTTP error says: its own words, whether to ask again, and after how long."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from rayem.errors import RunError, without_credentials
from rayem.matchers.paid.answers import Answer

_PASSING_STATUSES = {408, 409, 425, 429, 500, 502, 503, 504, 529}
_SPENT_QUOTA = re.compile(r'"insufficient_quota"|"quotaId":\s*"\w*PerDay')
"""OpenAI without credit, and Gemini at its daily limit. Both answer 429, and Gemini even names a wait of seconds."""
_CONTENT_FILTERS = {"content_filter", "content_policy_violation", "invalid_prompt"}
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_MOST_CHARACTERS = 500


class TryAgainError(Exception):
    """The service did not answer this time. `after` is the number of seconds that it asked to be left alone."""

    def __init__(self, reason: str = "the service is busy", after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after

    @property
    def is_free(self) -> bool:
        """Whether the service is known to have refused. A request that timed out may have been charged."""
        return self.after is not None or str(self).startswith("HTTP")


class RephrasedError(Exception):
    """The matcher will now put the question in another way. That is done at once, and uses up no retry."""

    def __init__(self, billed: Answer | None = None) -> None:
        super().__init__()
        self.billed = billed


@dataclass(frozen=True)
class Refusal:
    status: int
    headers: Mapping[str, str]
    body: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    """The API key that was sent. A server may repeat it in its message."""

    @classmethod
    def of(cls, error: Any) -> "Refusal | None":
        """Read the error of any common HTTP client. It carries the response, or in urllib it is the response."""
        response = error if getattr(error, "response", None) is None else error.response
        status = getattr(response, "status_code", None) or getattr(response, "code", None)
        if not isinstance(status, int):
            return None
        body = ""
        with suppress(Exception):
            body = str(response.text) if hasattr(response, "text") else response.read().decode(errors="replace")
        return cls(status, getattr(response, "headers", None) or {}, body)

    @cached_property
    def _error(self) -> dict[str, Any]:
        """OpenAI has an object under `error`, Gemini puts that in a list, and some servers have only a text there."""
        try:
            body = json.loads(self.body)
            body = body[0] if isinstance(body, list) else body
            error = body.get("error") or body
        except (ValueError, LookupError, AttributeError):
            return {}
        return error if isinstance(error, dict) else {"message": error}

    @property
    def words(self) -> str:
        """The service's own message, on one line."""
        return " ".join(str(self._error.get("message") or self.body).split())

    def __str__(self) -> str:
        words = self.words.replace(self.key, "***") if self.key else self.words
        return f"HTTP {self.status}: {without_credentials(words)[:_MOST_CHARACTERS]}".rstrip(": ")

    @property
    def is_passing(self) -> bool:
        is_final = self.headers.get("x-should-retry") == "false" or _SPENT_QUOTA.search(self.body)
        return self.status in _PASSING_STATUSES and not is_final

    @property
    def is_filtered(self) -> bool:
        """Whether the service objects to the text of this one question."""
        return str(self._error.get("code")) in _CONTENT_FILTERS

    @property
    def wait(self) -> float | None:
        """The seconds that the service asks for. `Retry-After` holds a number or a date."""
        with suppress(ValueError):
            return max(0, float(self.headers.get("retry-after-ms", "")) / 1000)
        header = self.headers.get("Retry-After", "")
        with suppress(ValueError):
            return max(0, float(header))
        with suppress(TypeError, ValueError):
            return max(0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
        delay = _RETRY_DELAY.search(self.body)
        return float(delay[1]) if delay else None

    def as_error(self, recipient: str) -> TryAgainError | RunError:
        if self.is_passing:
            return TryAgainError(str(self), self.wait)
        return RunError(f"{recipient} refused the request ({self}).")


def passing_failure(error: Exception, recipient: str) -> TryAgainError:
    """The error as a reason to ask again. Raise it, or the service's final refusal, if asking again cannot help."""
    if isinstance(error, TryAgainError):
        return error
    refusal = Refusal.of(error)
    if refusal and refusal.status in _PASSING_STATUSES:
        outcome = refusal.as_error(recipient)
        if isinstance(outcome, RunError):
            raise outcome from None
        return outcome
    names = " ".join(kind.__name__ for each in _causes(error) for kind in type(each).__mro__)
    if "Timeout" in names or "ConnectionError" in names:
        return TryAgainError(type(error).__name__)
    raise error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
