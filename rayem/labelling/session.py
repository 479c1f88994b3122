"""Which question comes next. All of it follows from the answers on disk, so a session can be taken up at any point."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from rayem.datasets.answers import CHECK, ENTITY, TEACH
from rayem.experiments.answers_design import AnswersDesign
from rayem.invocation.config import LabelOptions
from rayem.labelling.apart import kept_apart
from rayem.labelling.cards import Cards
from rayem.labelling.checking import draw_checks
from rayem.labelling.entities import EntityQuestions
from rayem.labelling.journal import NO, YES, Answer, Journal, Question
from rayem.labelling.teaching import Teacher
from rayem.labelling.versions import Version, learn, taught_by
from rayem.packing import unordered
from rayem.resolution.blocking import find_candidates
from rayem.resolution.contradictions import contradictions
from rayem.storage import Location, fingerprint
from rayem.training.configured import ConfiguredMatcher

_WIDER, _MOST_FOR_WIDER = 48, 200_000
"""In a table of up to so many records, checks reach as far as this many neighbours."""
_MOST_ALIKE = 100
"""Teaching ends after this many answers if all are the same, since the most telling pairs were asked by then."""


class Session:
    def __init__(self, design: AnswersDesign, matcher: ConfiguredMatcher, options: LabelOptions, out: Location) -> None:
        self.design = design
        self.options = options
        self.table = table = design.table
        self.cards = Cards(table)
        self._matcher = matcher
        self._wider = design.blocker
        if design.blocker.neighbours and table.height <= _MOST_FOR_WIDER:
            self._wider = design.blocker.model_copy(update={"neighbours": max(_WIDER, design.blocker.neighbours)})
        find_candidates(table, self._wider)
        self._candidates = find_candidates(table, design.blocker)
        self.journal = Journal(out, table, design.source.attributes, design.source.notices)
        self.checked = table.folder / "checked"
        if not self.checked.children() and self.count(CHECK):
            self.journal.retire_checks()
        self._waiting: list[Question] = []
        self._version: Version | None = None
        self._asked_again: set[tuple[int, int]] = set()
        self._is_exhausted = {TEACH: not any(pairs.height for pairs in self._candidates), CHECK: False, ENTITY: False}

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self.table, self.design.source.attributes, self._candidates, self.options.seed)

    @cached_property
    def entities(self) -> EntityQuestions:
        return EntityQuestions(self.table, self.design.source.attributes, self._candidates, self.options.seed)

    def count(self, purpose: str) -> int:
        """The answers that count towards this purpose's number, or the entities that are complete."""
        own = [each for each in self.journal.answers if each.question.purpose == purpose]
        if purpose == ENTITY:
            return len(EntityQuestions.completed(own))
        return sum(purpose == TEACH or each.question.weight is not None for each in own)

    @property
    def wanted(self) -> dict[str, int]:
        return {TEACH: self.options.teach, CHECK: self.options.check, ENTITY: self.options.entities}

    @property
    def purpose(self) -> str | None:
        """That of the next question, or None once all are answered."""
        is_open = (
            name for name, count in self.wanted.items() if self.count(name) < count and not self._is_exhausted[name]
        )
        return next(is_open, None)

    @property
    def version(self) -> Version:
        """The model and the clusters that the answers teach. Making one takes as long as resolving the table."""
        taught = taught_by(self.journal.answers)
        if self._version is None or self._version.taught != taught:
            self._version = learn(self.design, self._matcher, taught, self.options.seed)
            self._waiting = [each for each in self._waiting if each.purpose != CHECK]
        return self._version

    def question(self) -> Question | None:
        """Return the next question. It stays the same until it is answered."""
        while purpose := self.purpose:
            if question := {TEACH: self._to_teach, CHECK: self._to_check, ENTITY: self._to_complete}[purpose]():
                return question
        return None

    def _next_waiting(self, purpose: str) -> Question | None:
        answered = {each.question for each in self.journal.answers}
        return next((each for each in self._waiting if each.purpose == purpose and each not in answered), None)

    def _to_teach(self) -> Question | None:
        labels = [each.label for each in self.journal.answers if each.question.purpose == TEACH]
        if len(labels) >= self._teacher.most_questions or (len(labels) >= _MOST_ALIKE and len(set(labels)) == 1):
            self._is_exhausted[TEACH] = True
            return None
        if not self._next_waiting(TEACH):
            self._waiting = self._teacher.questions(self.journal.answers)
            self._is_exhausted[TEACH] = not self._waiting
        return self._next_waiting(TEACH)

    def _to_check(self) -> Question | None:
        """A pair that an earlier draw had is not asked again."""
        version = self.version
        if not self._next_waiting(CHECK):
            self._waiting = self._unfinished_draw(version) or self.new_draw(version, self.options.seed)
        question = self._next_waiting(CHECK)
        if question is None:
            self._is_exhausted[CHECK] = True
            return None
        earlier = (each for each in self.journal.answers if each.question.purpose == CHECK)
        if known := next((each for each in earlier if each.question.pair == question.pair), None):
            kept = [each for each in self.journal.answers if each is not known or known.question.weight]
            self.journal.save([*kept, replace(known, question=question)])
            return None
        return question

    def _draws(self, version: Version) -> Location:
        return self.table.folder / "draws" / fingerprint(version.taught, self.design.key)

    def _unfinished_draw(self, version: Version) -> list[Question]:
        """A draw that had every pair stays the last."""
        if not (draws := self._draws(version).children()):
            return []
        answered = {each.question for each in self.journal.answers}
        last = [Question(*row) for row in draws[-1].read_table().rows()]
        return [] if answered.issuperset(last) and len(last) >= int(draws[-1].read_notes()["wanted"]) else last

    def new_draw(self, version: Version, seed: int) -> list[Question]:
        """Draw the checks that are still wanted, and keep them with the clusters that they were drawn from."""
        answers, size = self.journal.answers, self.options.check - self.count(CHECK)
        taught = [each.question.pair for each in answers if each.question.purpose == TEACH]
        left_out = unordered(*np.reshape(taught, (-1, 2)).T.astype(int))
        wider = find_candidates(self.table, self._wider)
        rng = np.random.default_rng([seed, len(answers)])
        apart = kept_apart(version, self.design.blocker, wider, rng)
        drawn = draw_checks(version.resolution, apart, self.design.population, left_out, size, int(rng.integers(2**31)))
        if drawn:
            draws = self._draws(version)
            (self.checked / f"{draws.name}.parquet").write_table(pl.DataFrame({"cluster": version.resolution.numbers}))
            (draws / f"{len(draws.children()):05}.parquet").write_table(pl.DataFrame(drawn), {"wanted": str(size)})
        return drawn

    def _to_complete(self) -> Question | None:
        clusters = self.version.resolution.numbers if self.count(TEACH) else None
        question = self.entities.question(self.journal.answers, clusters)
        self._is_exhausted[ENTITY] = question is None
        return question

    def answer(self, question: Question, label: str, reviewer: str) -> None:
        """Store the answer, in place of any earlier one to the same question."""
        answers, new = self.journal.answers, Answer(question, label, reviewer)
        is_known = any(each.question == question for each in answers)
        self.journal.save(
            [new if each.question == question else each for each in answers] if is_known else [*answers, new]
        )
        if is_known:
            self._asked_again.add(question.pair)

    def undo(self) -> None:
        """Take back the last answer, so that its question comes next."""
        if answers := self.journal.answers:
            self.journal.save(answers[:-1])
            last = answers[-1].question
            self._waiting = self._waiting if last in self._waiting else [last, *self._waiting]
            self._is_exhausted[last.purpose] = False

    def in_doubt(self) -> Question | None:
        """Return a question whose answer contradicts others, and has not been asked again. Checks stay as they are."""
        by_pair = {each.question.pair: each for each in self.journal.answers if each.question.purpose != CHECK}
        matches, others = ([pair for pair, each in by_pair.items() if each.label == label] for label in (YES, NO))
        for chain in contradictions(matches, others):
            for ends in ((chain[0], chain[-1]), *pairwise(chain)):
                if (pair := (min(ends), max(ends))) not in self._asked_again:
                    return by_pair[pair].question
        return None
