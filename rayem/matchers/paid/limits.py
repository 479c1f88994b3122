"""How fast, and for how much, a paid matcher may ask."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from rayem.errors import RunError, may_hold_credential
from rayem.matchers.paid.answers import Answer
from rayem.matchers.paid.credentials import KEY_VARIABLES
from rayem.settings import Settings

_BYTES_PER_TOKEN = 3
"""It overrates English by about a quarter, so that a budget errs on the safe side."""
_PASSING_STATUSES = {408, 409, 425, 429, 500, 502, 503, 504, 529}


class PaidSettings(Settings):
    """The limits hold over all workers and trials that use one service. The budget is each trial's, for one command."""

    concurrency: int = Field(8, ge=1, le=1024)
    requests_per_minute: PositiveFloat | None = None
    retries: NonNegativeInt = 8
    """How often one question is asked again after a refusal, a timeout or a lost connection."""
    max_requests: PositiveInt | None = None
    budget: PositiveFloat | None = None
    """The most money to spend, in the currency of the prices."""
    input_price: NonNegativeFloat = 0
    """The price of a million tokens that are sent."""
    output_price: NonNegativeFloat = 0
    request_price: NonNegativeFloat = 0
    """The price of a million requests."""

    @field_validator("*")
    @classmethod
    def _holds_no_credential(cls, value: Any) -> Any:
        if may_hold_credential(value):
            raise ValueError(
                "a user or a parameter in an address may be a credential, and settings are stored with the run. Leave "
                f"it out, and keep the key in a variable. For llm, name that variable in {KEY_VARIABLES}."
            )
        return value

    @model_validator(mode="after")
    def _budget_has_a_price(self) -> Self:
        if self.budget and not self.is_priced:
            raise ValueError("a budget needs input_price, output_price or request_price. Or give max_requests.")
        return self

    @property
    def is_priced(self) -> bool:
        return bool(self.input_price or self.output_price or self.request_price)

    def price_of(self, answer: Answer) -> float:
        tokens = answer.input_tokens * self.input_price + answer.output_tokens * self.output_price
        return (tokens + self.request_price) / 1e6


def estimated_tokens(question: Any) -> int:
    return len(json.dumps(question, ensure_ascii=False).encode()) // _BYTES_PER_TOKEN + 1


class TryAgainError(Exception):
    """The service did not answer this time. `after` is the number of seconds that it asked to be left alone."""

    def __init__(self, reason: str = "the service is busy", after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after

    @classmethod
    def of(cls, error: Exception) -> "TryAgainError | None":
        """Recognise a passing failure of any common HTTP client. Their errors carry the response, or are one."""
        if isinstance(error, cls):
            return error
        response = error if getattr(error, "response", None) is None else error.response  # type: ignore[attr-defined]
        if (status := getattr(response, "status_code", None) or getattr(response, "code", None)) in _PASSING_STATUSES:
            return cls(f"HTTP {status}", _retry_after(getattr(response, "headers", {}).get("Retry-After")))
        names = " ".join(kind.__name__ for each in _causes(error) for kind in type(each).__mro__)
        return cls(type(error).__name__) if "Timeout" in names or "ConnectionError" in names else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _retry_after(header: str | None) -> float | None:
    """The header holds a number of seconds, or a date."""
    with suppress(TypeError, ValueError):
        return max(float(header or ""), 0)
    with suppress(TypeError, ValueError):
        return max((parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds(), 0)
    return None


class Pace:
    """Spaces the requests to one service evenly, and holds them all back while it asks for a pause."""

    def __init__(self) -> None:
        self._not_before = 0.0
        self._lock = threading.Lock()

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._not_before = max(self._not_before, time.monotonic() + seconds)

    def wait_turn(self, per_minute: float | None, stopped: threading.Event) -> bool:
        """Return whether the turn came before the work was stopped."""
        while not stopped.is_set():
            with self._lock:
                if (left := self._not_before - time.monotonic()) <= 0:
                    self._not_before = time.monotonic() + (60 / per_minute if per_minute else 0)
                    return True
            stopped.wait(left)
        return False


class Spending:
    """What one trial has spent in this command. A request counts at its likely price until its real one is known."""

    def __init__(self) -> None:
        self.requests = 0
        self.money = 0.0
        self._dearest = 0.0
        self._lock = threading.Lock()

    def reserve(self, settings: PaidSettings, likely: Answer) -> float:
        """Count one more request and return the price that it is counted at, or raise `RunError` if it is too much."""
        with self._lock:
            price = max(settings.price_of(likely), self._dearest)
            if self.requests == settings.max_requests:
                limit = f"max_requests of {settings.max_requests:,}"
            elif settings.budget and self.money + price > settings.budget:
                limit = f"budget of {settings.budget:g}"
            else:
                self.requests = self.requests + 1
                self.money = self.money + price
                return price
        raise RunError(
            f"It stopped at its {limit}. Every answer is kept, so raise that, or run the same command again to spend "
            "as much once more."
        )

    def settle(self, reserved: float, price: float) -> None:
        with self._lock:
            self.money = self.money + price - reserved
            self._dearest = max(self._dearest, price)
