"""The base of a matcher that pays a service for each pair, rayem's `llm` or the user's own."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rayem.errors import RunError, without_credentials
from rayem.matchers.base import Matcher, Needs, Pairs
from rayem.matchers.paid.answers import Answer
from rayem.matchers.paid.broker import Broker, LocalBroker, Questions
from rayem.matchers.paid.ledger import Account
from rayem.matchers.paid.limits import PaidSettings, estimated_tokens
from rayem.packing import packed
from rayem.settings import Settings

UNANSWERED_SCORE = 0.5
_FEWEST_TO_JUDGE = 20
"""Once a process has this many answers, it stops if most of them cannot be read."""
Record = dict[str, Any]


class PaidMatcher(Matcher):
    """Subclass it, and write `service`, `question` and `ask`. rayem keeps the answers, the limits and the budget."""

    settings_type: ClassVar[type[Settings]] = PaidSettings
    pairs_per_task = 256
    fits_for_free: ClassVar[bool] = False
    """Set it if `fit` is quick and asks nothing. An estimate of the tokens then fits it on a few pairs first."""

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__(settings)
        self._broker: Broker | None = None
        self._account: Account | None = None
        self._unanswered: list[int] = []
        self._usage = Counter[str]()
        self._totals = Counter[str]()

    @property
    def service(self) -> str:
        """Who receives the records, such as a URL. The user is told before the first request."""
        raise NotImplementedError(f"{type(self).__name__} does not name its service")

    @property
    def recipient(self) -> str:
        """The service as it is printed and stored."""
        return without_credentials(self.service)

    def question(self, left: Record, right: Record) -> Any:
        """What to ask about two records, as JSON values. It holds all that the answer depends on, the model too."""
        raise NotImplementedError(f"{type(self).__name__} has no question method")

    def ask(self, question: Any) -> Answer:
        """Make one request. It runs in several threads, on a matcher that has its settings and nothing that it learned.

        A timeout, a lost connection, HTTP 429 and the like are tried again, and so is a `TryAgainError`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no ask method")

    def confirm(self, question: Any, answer: Answer, ask: Callable[[Any], Answer]) -> None:
        """Raise `RunError` if a new answer must not be used. `ask` puts a further question, within the limits."""

    @property
    def cache_name(self) -> str:
        """Answers are kept under this, the service and the question. Raise `version` if `ask` would give others."""
        return f"{type(self).__name__} {self.version}"

    def likely_answer(self, question: Any) -> Answer:
        """The tokens that a question will probably take, for the budget and for a dry run."""
        return Answer(None, estimated_tokens(question), 1)

    @property
    def needs(self) -> Needs:
        # One worker keeps the broker busy while another makes its next questions.
        return Needs(costly_to_fit=True, scorers=2)

    @property
    def paid_parts(self) -> dict["PaidMatcher", float]:
        return {self: 1}

    def ask_through(self, broker: Broker, account: Account) -> None:
        self._broker = broker
        self._account = account

    @staticmethod
    def record_pairs(pairs: Pairs) -> list[tuple[Record, Record]]:
        return list(zip(pairs.left.to_dicts(), pairs.right.to_dicts(), strict=True))

    def questions(self, pairs: Pairs) -> list[Any]:
        return [self.question(*both) for both in self.record_pairs(pairs)]

    def score(self, pairs: Pairs) -> np.ndarray:
        self._broker = self._broker or LocalBroker()
        scores: list[float] = []
        for start in range(0, len(pairs), self.pairs_per_task):
            questions = self.questions(pairs[start : start + self.pairs_per_task])
            started = time.perf_counter()
            answers = self._broker.answers(Questions(self._account, type(self), self.settings, questions))
            self._count(answers, time.perf_counter() - started)
            scores += [np.nan if each.score is None else each.score for each in answers]
        self._unanswered += packed(pairs.left_rows, pairs.right_rows)[np.isnan(scores)].tolist()
        return np.nan_to_num(scores, nan=UNANSWERED_SCORE)

    def _count(self, answers: list[Answer], waited: float) -> None:
        """A cached answer counts as it did when it was paid for, since new pairs would cost that much."""
        settings: PaidSettings = self.settings
        paced = 60 * len(answers) / (settings.requests_per_minute or np.inf)
        usage = {
            "answers": len(answers),
            "unreadable": sum(each.score is None for each in answers),
            "declined": sum(each.declined for each in answers),
            "adopted": sum(each.adopted for each in answers),
            "tokens": sum(each.input_tokens + each.output_tokens for each in answers),
            "money": sum(map(settings.price_of, answers)),
            "seconds": max(sum(each.seconds for each in answers) / settings.concurrency, paced) - waited,
        }
        self._usage.update(usage)
        self._totals.update(usage)
        unreadable = self._totals["unreadable"]
        count = self._totals["answers"]
        if count >= _FEWEST_TO_JUDGE and unreadable > count / 2:
            raise RunError(
                f"{unreadable:,} of {count:,} answers from {self.recipient} cannot be read, and it declined "
                f"{self._totals['declined']:,} of those. Check the prompt, and that the model has room to answer."
            )

    def take_unanswered(self) -> list[int]:
        """The pairs since the last call that got no answer, as packed rows."""
        unanswered = self._unanswered
        self._unanswered = []
        return unanswered

    def take_usage(self) -> Counter[str]:
        """What was asked since the last call. Its `seconds` correct the time that scoring took to that of new pairs."""
        usage = self._usage
        self._usage = Counter()
        return usage
