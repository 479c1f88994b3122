"""How fast, and for how much, a paid matcher may ask."""

import json
import threading
import time
from dataclasses import dataclass, field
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


class PaidSettings(Settings):
    """The limits hold over all workers and trials that use one service. The budget is each trial's, in one `--out`."""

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


@dataclass
class Spending:
    """What one trial has spent. A request counts at its likely price until its real one is known."""

    requests: int = 0
    money: float = 0
    remedy: str = "Run it again to spend as much once more."
    _dearest: float = 0
    _in_flight: int = 0
    _settled: threading.Condition = field(default_factory=threading.Condition)

    def reserve(self, settings: PaidSettings, likely: Answer) -> float:
        """Count one more request and return the price that it is counted at, or raise `RunError` if it is too much."""

        def price() -> float:
            return max(settings.price_of(likely), self._dearest)

        def is_affordable() -> bool:
            return not settings.budget or self.money + price() <= settings.budget

        with self._settled:
            # The requests in flight may cost less than they are counted at.
            self._settled.wait_for(lambda: is_affordable() or not self._in_flight)
            if settings.max_requests and self.requests >= settings.max_requests:
                limit = f"max_requests of {settings.max_requests:,}"
            elif not is_affordable():
                limit = f"budget of {settings.budget:g}"
            else:
                self.requests += 1
                self.money += price()
                self._in_flight += 1
                return price()
        raise RunError(f"It stopped at its {limit}. Every answer is kept. {self.remedy}")

    def settle(self, reserved: float, price: float) -> None:
        """Call it once for each `reserve`."""
        with self._settled:
            self.money += price - reserved
            self._dearest = max(self._dearest, price)
            self._in_flight -= 1
            self._settled.notify_all()
