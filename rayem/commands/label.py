"""`rayem label`: from a table with no labels to clusters, and to an estimate of how good they are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Unpack

from rayem.commands.arguments import invoke
from rayem.commands.keywords import GateKeywords, LabelKeywords, Tables, shows
from rayem.datasets.answers import CHECK, TEACH
from rayem.errors import InputError
from rayem.experiments.answers_design import AnswersDesign
from rayem.experiments.matchers import configured_matchers
from rayem.experiments.plan import Plan
from rayem.invocation.config import Config, ConfigSource, MatcherSpec
from rayem.invocation.invocation import WORK, Invocation
from rayem.labelling.desk import Desk
from rayem.labelling.result import IDENTITY, store_result
from rayem.labelling.reviewers import ask_function, ask_model
from rayem.labelling.session import Session
from rayem.matchers.paid.matcher import PaidMatcher
from rayem.run import Run, replacing
from rayem.storage import check_output
from rayem.tracking.runs import Tracker
from rayem.training.configured import ConfiguredMatcher


@shows(LabelKeywords)
def label(
    records: Tables,
    *,
    reviewer: Callable[[dict[str, Any], dict[str, Any]], bool | None] | None = None,
    config: ConfigSource = None,
    **keywords: Unpack[LabelKeywords],
) -> Run:
    """Ask about pairs of records, learn a model from the answers, resolve the table, and check its clusters.

    The questions are asked in a web page, or of the function `reviewer`. That receives two records as dicts, and
    returns True, False or None for unsure. Every answer is kept in `out`, and the same call goes on from there.
    """
    invocation = invoke(config, keywords, LabelKeywords, GateKeywords, data=records)
    options = invocation.config.label
    teacher = _teacher(invocation.config)
    if reviewer:
        invocation.refuse(["port"], "is for the page, and a reviewer takes its place. Leave it out.")
    with open_session(invocation) as session:
        tracker = Tracker(invocation.tracking_uri(invocation.out), invocation.config.experiment)
        finish = partial(store_result, session, tracker, invocation)
        if teacher:
            purposes = (TEACH, CHECK) if options.teacher_checks else (TEACH,)
            ask_model(session, teacher.checked(session.design.source.types), purposes)
        if reviewer:
            ask_function(session, reviewer)
        if reviewer or (teacher and session.purpose is None):
            return finish()
        from rayem.labelling.server import serve

        return serve(Desk(session, finish), options.port, invocation.terminal.say)


@contextmanager
def open_session(invocation: Invocation) -> Iterator[Session]:
    """Read the table and any earlier answers, and own the folder for as long as the context is open."""
    out = invocation.out
    if len(invocation.config.resolution.neighbours or ()) > 1:
        raise InputError("`rayem label` takes one number of --neighbours. A sweep with --labels can compare several.")
    check_output(out, "run", IDENTITY)
    own = {"whole_table": True, "labels": (), "matchers": (MatcherSpec(name="few-labels"),)}
    invocation.config = invocation.config.model_copy(update=own)
    plan = Plan.of(invocation, out / WORK)
    assert isinstance(plan.design, AnswersDesign)
    invocation.keep_log_in(out)
    with replacing(out), invocation.owning(out, "run", IDENTITY):
        session = Session(plan.design, plan.matchers[0], invocation.config.label, out)
        invocation.notices.announce()
        yield session


def _teacher(config: Config) -> ConfiguredMatcher | None:
    if config.label.teacher is None:
        if config.label.teacher_checks:
            raise InputError("label.teacher_checks needs a label.teacher. Name one, or leave it out.")
        return None
    teacher, *more = configured_matchers(config.model_copy(update={"matchers": (config.label.teacher,)}))
    if more or not isinstance(teacher.matcher, PaidMatcher):
        raise InputError("label.teacher must be one matcher that needs no training, such as llm with its settings.")
    return teacher
