"""The one place from which a command's paid questions are asked, so that its limits hold over all workers."""

import json
import math
import threading
import time
from collections import defaultdict
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from rayem.errors import RunError, cause
from rayem.matchers.paid.answers import Answer, AnswerCache
from rayem.matchers.paid.limits import Pace, PaidSettings, Spending, TryAgainError

if TYPE_CHECKING:
    from rayem.matchers.paid.matcher import PaidMatcher

_LONGEST_PAUSE = 900
"""A service that asks for more seconds than this has run out of quota, and the trial stops."""
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 60


class Questions(NamedTuple):
    """The broker makes its own matcher from `kind` and `settings`, so that no client or key travels."""

    trial: str
    kind: type
    settings: PaidSettings
    questions: list[Any]


class Broker(Protocol):
    def answers(self, asked: Questions) -> list[Answer]:
        """An answer to each question, from the cache or else the service. Raise `RunError` if the trial must stop."""


@dataclass
class LocalBroker:
    """It serves one batch at a time, and so never has more requests in flight than one matcher's `concurrency`."""

    _paces: dict[str, Pace] = field(default_factory=lambda: defaultdict(Pace))
    _spending: dict[str, Spending] = field(default_factory=lambda: defaultdict(Spending))
    _askers: dict[tuple[str, str], "PaidMatcher"] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def _cache(self) -> AnswerCache:
        return AnswerCache()

    def answers(self, asked: Questions) -> list[Answer]:
        with self._lock:
            which = asked.kind.__qualname__, asked.settings.model_dump_json()
            asker = self._askers[which] = self._askers.get(which) or asked.kind(asked.settings)
            keys = [json.dumps(question, sort_keys=True) for question in asked.questions]
            questions = dict(zip(keys, asked.questions, strict=True))
            kept = {key: self._cache.get(asker.cache_name, asker.service, each) for key, each in questions.items()}
            known = {key: answer for key, answer in kept.items() if answer}
            batch = _Batch(asker, self._cache, self._paces[asker.service], self._spending[asked.trial])
            known |= batch.run({key: question for key, question in questions.items() if key not in known})
        return [known[key] for key in keys]


@dataclass
class _Batch:
    asker: "PaidMatcher"
    cache: AnswerCache
    pace: Pace
    spending: Spending
    stopped: threading.Event = field(default_factory=threading.Event)

    def run(self, questions: dict[str, Any]) -> dict[str, Answer]:
        """After a failure or Ctrl-C, no new request starts, and the answers of those in flight are still kept."""
        with ThreadPoolExecutor(self.asker.settings.concurrency) as threads:
            try:
                futures = {key: threads.submit(self._answer, question) for key, question in questions.items()}
                wait(futures.values(), return_when=FIRST_EXCEPTION)
            finally:
                self.stopped.set()
        return {key: answer for key, future in futures.items() if (answer := future.result())}

    def _answer(self, question: Any) -> Answer | None:
        try:
            return self._with_retries(question)
        except BaseException:
            self.stopped.set()
            raise

    def _with_retries(self, question: Any) -> Answer | None:
        settings = self.asker.settings
        for attempt in range(settings.retries + 1):
            if not self.pace.wait_turn(settings.requests_per_minute, self.stopped):
                return None
            reserved = self.spending.reserve(settings, self.asker.likely_answer(question))
            started = time.monotonic()
            try:
                answer = self.asker.ask(question)
            except Exception as error:
                if (passing := TryAgainError.of(error)) is None:
                    raise
                self._back_off(passing, reserved, attempt)
                continue
            score = None if answer.score is None or not math.isfinite(answer.score) else float(answer.score)
            answer = Answer(score, int(answer.input_tokens), int(answer.output_tokens), time.monotonic() - started)
            self.cache.put(self.asker.cache_name, self.asker.service, question, answer)
            self.spending.settle(reserved, settings.price_of(answer))
            return answer
        raise RunError(
            f"{self.asker.recipient} did not answer in {settings.retries + 1} tries ({cause(passing or Exception())}). "
            "Every answer is kept: run the same command again to go on."
        )

    def _back_off(self, passing: TryAgainError, reserved: float, attempt: int) -> None:
        """A request that timed out may have been charged, so only one that was refused gets its price back."""
        if passing.after is not None or str(passing).startswith("HTTP"):
            self.spending.settle(reserved, 0)
        if passing.after is None:
            if attempt < self.asker.settings.retries:
                self.stopped.wait(min(_FIRST_BACKOFF * 2**attempt, _LONGEST_BACKOFF))
        elif passing.after > _LONGEST_PAUSE:
            raise RunError(
                f"{self.asker.recipient} asks for a pause of {passing.after / 60:,.0f} minutes. Every answer is "
                "kept: run the same command again after that."
            )
        else:
            self.pace.pause(passing.after)
