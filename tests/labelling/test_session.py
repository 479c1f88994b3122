"""The questions that a session chooses."""

from functools import partial

import numpy as np
import pytest

from rayem.commands.arguments import invoke
from rayem.commands.keywords import LabelKeywords
from rayem.commands.label import open_session
from rayem.errors import InputError
from rayem.labelling import apart
from rayem.labelling.cards import Cards
from rayem.labelling.journal import Question
from rayem.labelling.result import store_result
from rayem.labelling.reviewers import ask_function
from tests.cases.people import people
from tests.labelling.sessions import Simulated

TABLE = people(400, sizes=(1, 2, 3, 30))


@pytest.fixture
def session(tmp_path):
    keywords = {"out": tmp_path / "out", "teach": 30, "check": 0, "neighbours": 4}
    with open_session(invoke(None, keywords, LabelKeywords, data=TABLE.drop("entity_id"))) as opened:
        yield opened


def test_answers_that_contradict_each_other_are_asked_again_once(session):
    for left, right, label in ((0, 1, "yes"), (1, 2, "yes"), (0, 2, "no")):
        assert session.in_doubt() is None
        session.answer(Question(left, right, "teach"), label, "test")
    assert session.in_doubt() == Question(0, 2, "teach")
    session.answer(Question(0, 2, "teach"), "no", "test")
    assert session.in_doubt() == Question(0, 1, "teach")
    session.answer(Question(0, 1, "teach"), "no", "test")
    assert session.in_doubt() is None
    assert len(session.journal.answers) == 3


def test_no_result_is_stored_for_answers_that_were_edited_meanwhile(session):
    session.answer(Question(0, 1, "teach"), "no", "test")
    file = session.journal.file
    file.write(file.read().replace(b",no,", b",yes,"))
    with pytest.raises(InputError, match="was changed while this command ran"):
        store_result(session, tracker=None, invocation=None)
    assert not (file.parent / "clusters.parquet").exists()


def test_the_weights_of_the_checks_add_up_to_the_merged_and_the_missed_matches(session):
    """Horvitz-Thompson's totals, over several draws, against a plain count. Most matches here are no candidates."""
    ask_function(session, Simulated(TABLE))
    ids = session.table.column("record_id")
    entity = ids.replace_strict(TABLE["record_id"], TABLE["entity_id"]).to_numpy()
    numbers = session.version.resolution.numbers
    is_open = np.triu(np.ones((400, 400), bool), 1)
    for answer in session.journal.answers:
        is_open[answer.question.pair] = False
    matches, merged = is_open & (entity[:, None] == entity), numbers[:, None] == numbers
    session.options = session.options.model_copy(update={"check": 400})
    checks = [each for seed in range(5) for each in session.new_draw(session.version, seed)]
    for part in (matches & merged, matches & ~merged):
        assert sum(each.weight for each in checks if part[each.pair]) / 5 == pytest.approx(part.sum(), rel=0.2)


def test_a_sample_of_the_pairs_that_are_kept_apart_stands_for_as_many_as_all_of_them(tmp_path, monkeypatch):
    table, keywords = people(1500), {"out": tmp_path / "out", "teach": 40, "check": 0}
    with open_session(invoke(None, keywords, LabelKeywords, data=table.drop("entity_id"))) as session:
        ask_function(session, Simulated(table))
        links = session.version.resolution.links
        frame = partial(apart.kept_apart, session.version, session.design.blocker, links, np.random.default_rng(0))
        whole = frame()
        monkeypatch.setattr(apart, "_MOST_CANDIDATES", links.height // 4)
        sample = frame()
    assert sample.height < 0.7 * whole.height
    assert sample["count"].sum() == pytest.approx(whole["count"].sum(), rel=0.1)


def test_the_words_that_the_other_record_lacks_are_marked(session):
    rows = np.flatnonzero(session.table.column("street").is_not_null())[:2].tolist()
    streets = session.table.column("street").gather(rows).to_list()
    (field,) = (each for each in Cards(session.table).shown(rows)["fields"] if each["name"] == "street")
    for pieces, own, other in zip(field["values"], streets, streets[::-1], strict=True):
        assert "".join(text for text, _ in pieces) == own
        assert [text for text, differs in pieces if differs] == [w for w in own.split() if w not in other.split()]
