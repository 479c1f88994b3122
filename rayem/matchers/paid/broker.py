"""The one place from which a command's paid questions are asked, so that its limits hold over all workers."""

import json
import math
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from rayem.errors import RunError, without_credentials
from rayem.matchers.paid.answers import Answer, AnswerCache, Row, as_row
from rayem.matchers.paid.ledger import Account
from rayem.matchers.paid.limits import Pace, PaidSettings, Spending
from rayem.matchers.paid.refusals import RephrasedError, TryAgainError, passing_failure
from rayem.storage import Location

if TYPE_CHECKING:
    from rayem.matchers.paid.matcher import PaidMatcher

_LONGEST_PAUSE = 900
"""A service that asks for more seconds than this has run out of quota, and the trial stops."""
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 60
_LEDGER_SECONDS = 5
"""How often the ledger is written. A job that loses its disk forgets at most so many seconds of requests."""


class Questions(NamedTuple):
    """The broker makes its own matcher from `kind` and `settings`, so that no client or key travels."""

    account: Account | None
    kind: type
    settings: PaidSettings
    questions: list[Any]


class Broker(Protocol):
    def answers(self, asked: Questions) -> list[Answer]:
        """An answer to each question, from the cache or else the service. Raise `RunError` if the trial must stop."""


@dataclass
class _Asker:
    """A matcher with one set of settings, which learns what its service accepts."""

    matcher: "PaidMatcher"
    has_answered: bool = False


@dataclass
class LocalBroker:
    """It serves one batch at a time, and so never has more requests in flight than one matcher's `concurrency`."""

    _paces: dict[str, Pace] = field(default_factory=lambda: defaultdict(Pace))
    _spending: dict[Account | None, Spending] = field(default_factory=lambda: {None: Spending()})
    _ledgers_read: set[Location] = field(default_factory=set)
    _askers: dict[tuple[str, str], _Asker] = field(default_factory=dict)
    _unanswered: dict[tuple[str, str], dict[str, Answer]] = field(default_factory=lambda: defaultdict(dict))
    """Answers without a score, by their matcher and service. They last for this command alone."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def _cache(self) -> AnswerCache:
        return AnswerCache()

    def answers(self, asked: Questions) -> list[Answer]:
        keys = [json.dumps(question, sort_keys=True) for question in asked.questions]
        questions = dict(zip(keys, asked.questions, strict=True))
        with self._lock:
            asker = self._asker(asked)
            name, service = asker.matcher.cache_name, asker.matcher.service
            spending = self._open(asked.account)
            unanswered = self._unanswered[name, service]
            kept = {key: self._cache.get(name, service, each) or unanswered.get(key) for key, each in questions.items()}
            known = {key: answer for key, answer in kept.items() if answer}
            batch = _Batch(asker, self._cache, unanswered, self._paces[service], spending, asked.account)
            known |= batch.run({key: question for key, question in questions.items() if key not in known})
        return [known[key] for key in keys]

    def _asker(self, asked: Questions) -> _Asker:
        which = asked.kind.__qualname__, asked.settings.model_dump_json()
        if which not in self._askers:
            self._askers[which] = _Asker(asked.kind(asked.settings))
        return self._askers[which]

    def _open(self, account: Account | None) -> Spending:
        """Take over what earlier commands left in the account."""
        if account and account.folder not in self._ledgers_read:
            self._cache.put(account.read_answers())
            self._ledgers_read.add(account.folder)
        if account and account not in self._spending:
            self._spending[account] = account.read_spending()
        return self._spending[account]


@dataclass
class _Batch:
    asker: _Asker
    cache: AnswerCache
    unanswered: dict[str, Answer]
    pace: Pace
    spending: Spending
    account: Account | None
    stopped: threading.Event = field(default_factory=threading.Event)
    answers: dict[str, Answer] = field(default_factory=dict)
    unwritten: deque[Row] = field(default_factory=deque)
    """The answers that are not yet in the ledger."""

    @property
    def matcher(self) -> "PaidMatcher":
        return self.asker.matcher

    def run(self, questions: dict[str, Any]) -> dict[str, Answer]:
        """A matcher's first question goes alone, so that one request finds what the service refuses or charges."""
        listed = list(questions.items())
        alone = 0 if self.asker.has_answered else 1
        for part in filter(None, (listed[:alone], listed[alone:])):
            try:
                self._run_together(part)
            finally:
                self._write_ledger()
            self.asker.has_answered = True
        return self.answers

    def _run_together(self, questions: list[tuple[str, Any]]) -> None:
        """After a failure or Ctrl-C, no new request starts, and the answers of those in flight are still kept."""
        with ThreadPoolExecutor(self.matcher.settings.concurrency) as threads:
            try:
                futures = [threads.submit(self._answer, *each) for each in questions]
                while wait(futures, _LEDGER_SECONDS).not_done:
                    self._write_ledger()
            except BaseException:
                self.stopped.set()
                raise
        for future in futures:
            with suppress(CancelledError):
                future.result()

    def _write_ledger(self) -> None:
        if self.account:
            self.account.write_spending(self.spending)
            self.account.add_answers([self.unwritten.popleft() for _ in range(len(self.unwritten))])

    def _answer(self, key: str, question: Any) -> None:
        try:
            answer = self._with_retries(question)
            self.matcher.confirm(question, answer, self._with_retries)
            self.answers[key] = answer
            if answer.score is None:
                self.unanswered[key] = answer
                return
            row = as_row(self.matcher.cache_name, self.matcher.service, question, answer)
            self.unwritten.append(row)
            self.cache.put([row])
        except BaseException:
            self.stopped.set()
            raise

    def _with_retries(self, question: Any) -> Answer:
        """Raise `CancelledError` if the batch is stopped first."""
        failures = 0
        while self.pace.wait_turn(self.matcher.settings.requests_per_minute, self.stopped):
            try:
                return self._request(question)
            except RephrasedError:
                continue
            except TryAgainError as passing:
                failures += 1
                self._back_off(passing, failures)
        raise CancelledError

    def _request(self, question: Any) -> Answer:
        settings: PaidSettings = self.matcher.settings
        reserved = self.spending.reserve(settings, self.matcher.likely_answer(question))
        price = 0.0
        started = time.monotonic()
        try:
            answer = self.matcher.ask(question)
            price = settings.price_of(answer)
        except RephrasedError as rephrased:
            price = settings.price_of(rephrased.billed) if rephrased.billed else 0
            raise
        except Exception as error:
            passing = passing_failure(error, self.matcher.recipient)
            price = 0 if passing.is_free else reserved
            raise passing from None
        finally:
            self.spending.settle(reserved, price)
        score = None if answer.score is None or not math.isfinite(answer.score) else float(answer.score)
        tokens = int(answer.input_tokens), int(answer.output_tokens)
        return Answer(score, *tokens, time.monotonic() - started, declined=answer.declined)

    def _back_off(self, passing: TryAgainError, failures: int) -> None:
        """Every thread waits as long as the service asks. This question also waits longer after each failure."""
        reason = without_credentials(str(passing))
        pause = passing.after or 0
        if pause > _LONGEST_PAUSE:
            raise RunError(
                f"{self.matcher.recipient} asks for a pause of {pause / 60:,.0f} minutes ({reason}). "
                "Every answer is kept: run the same command again after that."
            ) from None
        if failures > self.matcher.settings.retries:
            raise RunError(
                f"{self.matcher.recipient} did not answer in {failures} tries ({reason}). Every answer is kept: run "
                "the same command again to go on."
            ) from None
        self.pace.pause(pause)
        self.stopped.wait(min(_FIRST_BACKOFF * 2 ** (failures - 1), _LONGEST_BACKOFF))
