"""`llm` against a stand-in with each provider's manner: its refusals, its thinking, its waits and its filters."""

import json
import threading
import time
import urllib.request
from email.utils import formatdate

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.matchers.context import Context
from rayem.matchers.paid import broker
from rayem.matchers.paid.answers import AnswerCache, as_row
from rayem.matchers.paid.ledger import Account
from rayem.matchers.paid.refusals import Refusal
from rayem.storage import Location
from tests.matchers import stand_in
from tests.matchers.stand_in import StandIn, completion
from tests.matchers.test_paid import PAIRS, llm, no_kept_answers, true_scores  # noqa: F401
from tests.matchers.tiny import learnable

THINKERS = [
    stand_in.openai_reasoning,
    stand_in.openai_reasoning_without_room,
    stand_in.gemini,
    stand_in.thinking_aloud,
    stand_in.thinking_apart,
]


def decisions(server):
    return [float(score > 0.5) for score in true_scores(server)]


@pytest.mark.parametrize("manner", THINKERS)
def test_a_model_that_thinks_works_with_default_settings_and_its_thinking_is_costed(manner):
    with StandIn(manner) as server:
        matcher = llm(server, retries=0)
        assert matcher.score(PAIRS).tolist() == decisions(server)
        assert matcher.take_usage()["tokens"] == 30 * 401
        asked = len(server.times)
        assert asked <= 30 + 4
        llm(server).score(PAIRS)
        assert len(server.times) == asked


@pytest.mark.parametrize("manner", [stand_in.openai_reasoning, stand_in.gemini])
def test_the_budget_counts_every_billed_token_and_is_never_passed(manner, tmp_path):
    """A request must have room for 4,096 tokens of thought, at 1 each. The first try is billed for its 4."""
    account = Account(Location.of(tmp_path / "paid"), "trial")
    with StandIn(manner) as server:
        matcher = llm(server, output_price=1e6, budget=4096 + 4 + 9 * 301)
        matcher.ask_through(broker.LocalBroker(), account)
        with pytest.raises(rayem.RunError, match="budget"):
            matcher.score(PAIRS)
    assert len(account.read_answers()) == 10
    assert account.read_spending().money == pytest.approx(4 + 10 * 301)


def test_the_ledger_is_written_while_a_batch_still_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(broker, "_LEDGER_SECONDS", 0.01)
    account, seen = Account(Location.of(tmp_path / "paid"), "trial"), []

    def look_before_the_last_answer(number, body):
        for _ in range(1000 if number == 30 else 0):
            seen[:] = len(account.read_answers()), account.read_spending().requests
            if seen == [29, 30]:
                return
            time.sleep(0.01)

    with StandIn(look_before_the_last_answer) as server:
        matcher = llm(server, concurrency=1)
        matcher.ask_through(broker.LocalBroker(), account)
        matcher.score(PAIRS)
    assert seen == [29, 30]


def test_a_field_that_the_user_gave_is_never_dropped_or_raised():
    with StandIn(stand_in.openai_reasoning) as server:
        with pytest.raises(rayem.RunError, match="'temperature' does not support"):
            llm(server, request={"temperature": 0.2}).score(PAIRS)
        for limit in ("max_tokens", "max_completion_tokens"):
            with pytest.raises(rayem.RunError, match="room to answer"):
                llm(server, request={limit: 50}).score(PAIRS)
    assert {json.loads(body)["max_completion_tokens"] for body in server.answered} == {50}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (stand_in.gemini_error(404, "models/x is not\nfound"), r"\(HTTP 404: models/x is not found\)"),
        ((404, {}, {"error": "model 'x' not found"}), r"\(HTTP 404: model 'x' not found\)"),
        ((400, {}, {"object": "error", "message": "Too long"}), r"\(HTTP 400: Too long\)"),
        ((404, {}, "Not Found"), "Not Found"),
        (stand_in.NO_CREDIT, "please check your plan"),
        (stand_in.gemini_quota("Day", "20s"), "You exceeded your current quota"),
        ((500, {"x-should-retry": "false"}, {"error": {"message": "Never"}}), "Never"),
    ],
)
def test_a_final_refusal_stops_at_once_with_the_providers_words(reply, said):
    with StandIn(lambda number, body: reply) as server, pytest.raises(rayem.RunError, match=said):
        llm(server).score(PAIRS)
    assert len(server.times) == 1


def test_a_users_matcher_stops_at_a_spent_quota_too():
    class Own(rayem.PaidMatcher):
        service = "own"

        def question(self, left, right):
            return {"messages": [{"content": "Record A: {}\nRecord B: {}"}]}

        def ask(self, question):
            return urllib.request.urlopen(server.url, json.dumps(question).encode())

    with StandIn(lambda number, body: stand_in.NO_CREDIT) as server, pytest.raises(rayem.RunError, match="your plan"):
        Own().score(PAIRS)
    assert len(server.times) == 1


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((429, {"retry-after-ms": 250, "Retry-After": 1}, {}), 0.25),
        ((429, {"Retry-After": 7}, {}), 7),
        (stand_in.gemini_quota("Minute", "12.5s"), 12.5),
        ((429, {"Retry-After": "soon"}, {}), 0),
    ],
)
def test_the_pause_is_the_one_that_the_provider_asks_for(reply, seconds, monkeypatch):
    pauses = []
    monkeypatch.setattr(broker.Pace, "pause", lambda self, seconds: pauses.append(seconds))
    with StandIn(lambda number, body: number == 2 and reply) as server:
        assert llm(server).score(PAIRS) == pytest.approx(true_scores(server))
    assert pauses == [seconds]


def test_a_pause_may_be_a_date():
    headers = {"Retry-After": formatdate(time.time() + 100, usegmt=True)}
    assert Refusal(429, headers, "").wait == pytest.approx(100, abs=10)


def test_a_pause_of_nothing_still_backs_off(monkeypatch):
    waits, wait = [], threading.Event.wait

    def skip_backoffs(event, seconds=None):
        return waits.append(seconds) if seconds in (1, 2, 4, 8) else wait(event, seconds)

    monkeypatch.setattr(broker, "_FIRST_BACKOFF", 1)
    monkeypatch.setattr(threading.Event, "wait", skip_backoffs)
    busy = 429, {"Retry-After": 0}, {"error": {"message": "Slow down"}}
    with StandIn(lambda number, body: busy) as server, pytest.raises(rayem.RunError, match=r"5 tries.*Slow down"):
        llm(server, retries=4).score(PAIRS)
    assert waits == [1, 2, 4, 8]


@pytest.mark.parametrize(
    ("reply", "declined"),
    [
        (stand_in.AZURE_FILTER, 1),
        (stand_in.GEMINI_FILTER, 1),
        (stand_in.MODEL_REFUSAL, 1),
        ((200, {}, completion("Moo")), 0),
    ],
)
def test_an_unanswered_pair_is_asked_once_in_this_run_and_again_in_the_next(reply, declined):
    with StandIn(lambda number, body: number == 1 and reply) as server:
        matcher = llm(server)
        assert matcher.score(PAIRS) == pytest.approx([0.5, *true_scores(server)[1:]])
        usage = matcher.take_usage()
        assert (usage["unreadable"], usage["declined"]) == (1, declined)
        assert matcher.score(PAIRS)[0] == 0.5
        assert len(server.times) == 30
        assert llm(server).score(PAIRS) == pytest.approx(true_scores(server))
        assert len(server.times) == 31


def test_an_unreadable_answer_that_an_earlier_release_kept_is_asked_again():
    with StandIn() as server:
        matcher = llm(server)
        rows = [as_row(matcher.cache_name, server.url, each, rayem.Answer(None)) for each in matcher.questions(PAIRS)]
        AnswerCache().put(rows)
        assert matcher.score(PAIRS) == pytest.approx(true_scores(server))


def with_examples(server):
    matcher = llm(server, examples=30)
    matcher.fit(learnable(1), PAIRS, Context())
    return matcher


def test_a_prompt_that_loses_even_one_example_is_refused_and_no_answer_to_it_is_kept():
    with StandIn(stand_in.ollama(10_000)) as server:
        matcher = with_examples(server)
        assert matcher.score(PAIRS).tolist() == decisions(server)
        assert 30 < len(server.times) < 45
        whole = matcher.take_usage()["tokens"] // 30 - 4
    with StandIn(stand_in.ollama(whole - 10)) as server:
        with pytest.raises(rayem.RunError, match="dropped its start"):
            with_examples(server).score(PAIRS)
        assert len(server.times) == 2
        server.fault = stand_in.ollama(10_000)
        with_examples(server).score(PAIRS[:1])
        assert len(server.times) == 4


def test_one_long_record_among_short_ones_is_noticed():
    names = pl.DataFrame({"name": ["red", "green", "blue " * 150, "black " * 2500]})
    pairs = rayem.Pairs(rayem.Records(names), np.array([0, 0, 0]), np.array([1, 2, 3]))
    with StandIn(stand_in.ollama(2048)) as server:
        matcher = llm(server, max_characters=20_000)
        assert matcher.score(pairs[:2]).tolist() == [0, 0]
        with pytest.raises(rayem.RunError, match="read only 1,026 tokens"):
            matcher.score(pairs)
