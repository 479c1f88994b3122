"""What the page shows and does. Only the command's own thread changes the session, one request at a time."""

import queue
import shlex
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from rayem.datasets.answers import CHECK, ENTITY, TEACH
from rayem.errors import InputError, cause
from rayem.labelling.estimate import RunningEstimate
from rayem.labelling.journal import YES, Question
from rayem.labelling.session import Session
from rayem.run import Run
from rayem.storage import fingerprint

State = dict[str, Any]
_PATIENCE, _FAREWELL = 0.25, 30
"""The seconds that a request waits for the next question, and that the page has to fetch the report."""
_PAGE = 10
_REVIEWER = "person"
_STALE = "That question was no longer open, so nothing was changed. Another tab may have answered it."


def _id(question: Question) -> str:
    """It does not tell a check from a question that teaches."""
    return fingerprint([question.left, question.right, question.purpose, question.key])


class Desk:
    def __init__(self, session: Session, store: Callable[[], Run]) -> None:
        self.cards = session.cards
        self._session = session
        self._store = store
        self._estimate = RunningEstimate(session)
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._open: dict[str, Question] = {}
        """The question that is asked now, and those that the last search found."""
        self._run: Run | None = None
        self._report_was_fetched = threading.Event()
        self._view = self._submit(self._next_view)

    def work(self) -> Run:
        while self._run is None:
            job, future = self._jobs.get()
            try:
                future.set_result(job())
            except InputError as error:
                future.set_result({"problem": str(error)})
            except OSError as error:
                future.set_result({"problem": f"That was not stored ({cause(error)}). Free some space, and try again."})
        self._report_was_fetched.wait(_FAREWELL)
        return self._run

    def _submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((job, future))
        return future

    def state(self) -> State:
        session, view = self._session, self._view
        wait([view], _PATIENCE)
        answers = session.journal.answers
        progress = {
            "answered": session.count(TEACH) + session.count(CHECK),
            "wanted": session.wanted[TEACH] + session.wanted[CHECK],
            "entities": [session.count(ENTITY), session.wanted[ENTITY]],
            "last": _id(answers[-1].question) if answers else None,
            "estimate": self._estimate.text,
        }
        return progress | (view.result() if view.done() else {"busy": True})

    def _next_view(self) -> State:
        session = self._session
        self._open = {}
        doubted = session.in_doubt()
        question = doubted or session.question()
        self._estimate.refresh(is_last=question is None)
        if question is None:
            return {}
        self._open = {_id(question): question}
        shown = self._shown(question) | {"again": bool(doubted)}
        if question.purpose == ENTITY and not doubted:
            confirmed = session.entities.confirmed(session.journal.answers)
            shown["entity"] = [self.cards.shown([row]) for row in confirmed[-_PAGE:]]
            shown["completes"] = question.left == question.right
        return {"question": shown}

    def _shown(self, question: Question) -> State:
        return {"id": _id(question), **self.cards.shown([question.left, question.right])}

    def _change(self, change: Callable[[], State | None]) -> State:
        """The reply comes once the change is on disk. A change that is not made gives its reason."""

        def job() -> State:
            if refusal := change():
                return refusal
            self._view = self._submit(self._next_view)
            return {}

        outcome: State = self._submit(job).result() if self._run is None else {}
        return self.state() | outcome

    def answer(self, name: str, label: str, is_change: bool) -> State:
        def change() -> State | None:
            earlier = {_id(each.question): each.question for each in self._session.journal.answers} if is_change else {}
            if (question := (self._open | earlier).get(name)) is None:
                return {"problem": _STALE}
            if question.left == question.right and label != YES:
                return {"problem": "Search for the missing records and add them, or say that the entity is complete."}
            self._session.answer(question, label, _REVIEWER)
            return None

        return self._change(change)

    def undo(self, name: str) -> State:
        def change() -> State | None:
            answers = self._session.journal.answers
            if not answers or _id(answers[-1].question) != name:
                return {"problem": _STALE}
            self._session.undo()
            return None

        return self._change(change)

    def earlier_answers(self, skip: int) -> list[State]:
        answers = [each for each in reversed(self._session.journal.answers) if len(set(each.question.pair)) == 2]
        return [self._shown(each.question) | {"label": each.label} for each in answers[skip : skip + _PAGE]]

    def search(self, text: str) -> list[State]:
        def found() -> list[State]:
            session = self._session
            confirmed = session.entities.confirmed(session.journal.answers) if session.purpose == ENTITY else []
            rows = session.entities.search(text, confirmed) if confirmed else []
            questions = [Question(confirmed[0], row, ENTITY) for row in rows]
            self._open |= {_id(each): each for each in questions}
            return list(map(self._shown, questions))

        return list(self._submit(found).result()) if self._run is None else []

    def finish(self) -> State:
        def stored() -> State:
            run = self._run = self._store()
            models = [str(model) for model in (run.folder / "models").children()]
            command = shlex.join(["rayem", "resolve", models[0], "RECORDS", "--out", "DIR"]) if models else ""
            return {"finished": {"folder": str(run.folder), "next": command}}

        if self._run is None:
            self._view = self._submit(stored)
        return self.state()

    def report(self) -> bytes | None:
        if self._run is None:
            return None
        content = self._run.report.read()
        self._report_was_fetched.set()
        return content
