"""Reviewers that need no page: a function of the user's, or a language model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rayem.datasets.answers import MODEL_LABELLED
from rayem.errors import InputError, RunError
from rayem.labelling.journal import NO, UNSURE, YES, Question
from rayem.labelling.session import Session
from rayem.matchers.base import Pairs, Records
from rayem.matchers.paid.ledger import Account
from rayem.matchers.paid.notices import recipients
from rayem.training.configured import ConfiguredMatcher

Reviewer = Callable[[dict[str, Any], dict[str, Any]], bool | None]


def ask_function(session: Session, reviewer: Reviewer) -> None:
    """A function has no search box, so an entity is complete once its candidates are answered."""
    name = f"function {getattr(reviewer, '__name__', type(reviewer).__name__)}"
    while question := session.question():
        records = session.cards.records([question.left, question.right]).to_dicts()
        said = question.left == question.right or reviewer(*records)
        if said is not None and not isinstance(said, bool | np.bool_):
            raise InputError(f"The reviewer returned {said!r}. It must return True, False or None.")
        session.answer(question, UNSURE if said is None else YES if said else NO, name)


def ask_model(session: Session, teacher: ConfiguredMatcher, purposes: tuple[str, ...]) -> None:
    """Let a paid matcher answer the questions of these purposes, until its budget ends."""
    table, matcher = session.table, teacher.matcher
    table.compute.notices.add(*recipients(teacher.name, matcher))
    matcher.ask_through(table.compute.broker, Account(table.out / "paid", "teacher"))
    records = Records(table.attributes(session.design.source.attributes))

    def said(question: Question) -> str:
        (score,) = matcher.score(Pairs(records, np.array([question.left]), np.array([question.right])))
        return UNSURE if score == 0.5 else YES if score > 0.5 else NO

    while session.purpose in purposes and (question := session.question()) and question.purpose in purposes:
        try:
            label = said(question)
        except RunError as error:
            table.compute.notices.add(f"{teacher.name} stopped, and left the other questions open: {error}")
            return
        session.answer(question, label, f"{MODEL_LABELLED}: {teacher.name}")
