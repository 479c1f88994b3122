"""Complete entities: from a random record, through the candidates of each record that is confirmed."""

from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.comparing.plain import plain_table
from rayem.datasets.answers import ENTITY
from rayem.labelling.journal import YES, Answer, Question
from rayem.resolution.link_graph import RECORDS_PER_SHARD, TITLE, by_record
from rayem.resolution.links import Links
from rayem.resolution.table import Table
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import from_entries
from rayem.text import folded
from rayem.workspace import Buckets, bucket_of, spans

_MOST_FOUND = 20


def _both_ways(table: Table, candidates: Links) -> SharedRows:
    """Return a matrix of each record's candidates, in which a more similar one has a greater entry."""
    cut = spans(table.height, RECORDS_PER_SHARD)
    with table.workspace.scratch() as scratch:
        rows = partial(_candidates_of, by_record(candidates, cut, scratch), table.height)
        return SharedRows.made(table.workspace, rows, list(enumerate(cut)), (table.height,) * 2, TITLE)


def _candidates_of(ends: list[Buckets], records: int, task: tuple[int, slice]) -> sparse.csr_array:
    bucket, span = task
    entries = bucket_of(ends, bucket).select(
        row=pl.col("record") - span.start, column="other", value=pl.col("similarity") + 2
    )
    return from_entries(entries, (span.stop - span.start, records))


class EntityQuestions:
    """Each question has the entity's first record on its left. A last one, of that record with itself, completes it."""

    def __init__(self, table: Table, attributes: list[str], candidates: Links, seed: int) -> None:
        self._table = table
        self._attributes = attributes
        self._order = np.random.default_rng([seed, 1]).permutation(table.height)
        self._near = _both_ways(table, candidates)

    @staticmethod
    def completed(answers: list[Answer]) -> set[int]:
        """Return the first record of each complete entity."""
        return {each.question.left for each in answers if each.question.left == each.question.right}

    def confirmed(self, answers: list[Answer]) -> list[int]:
        """Return the records of the entity that is being completed, its first one first. None if all have one."""
        own = [each for each in answers if each.question.purpose == ENTITY]
        completed = self.completed(own)
        settled = {each.question.right for each in own if each.label == YES and each.question.left in completed}
        begun = (each.question.left for each in own if each.question.left not in completed)
        first = next(begun, None)
        if first is None:
            first = next((row for row in map(int, self._order) if row not in settled), None)
        if first is None:
            return []
        return [first, *(each.question.right for each in own if each.question.left == first and each.label == YES)]

    def question(self, answers: list[Answer], clusters: np.ndarray | None) -> Question | None:
        """The confirmed records' candidates come first, the most similar first, and then the rest of their clusters."""
        if not (confirmed := self.confirmed(answers)):
            return None
        first = confirmed[0]
        judged = [
            each.question.right for each in answers if each.question.purpose == ENTITY and each.question.left == first
        ]
        near = self._near.mapped().take(np.array(confirmed)).tocoo()
        rows = near.col[np.argsort(-near.data, stable=True)]
        if clusters is not None:
            rows = np.append(rows, np.flatnonzero(np.isin(clusters, clusters[confirmed])))
        open_rows = rows[~np.isin(rows, [first, *judged])]
        return Question(first, int(open_rows[0]) if len(open_rows) else first, ENTITY)

    @cached_property
    def _texts(self) -> pl.Series:
        records = plain_table(self._table.attributes(self._attributes))
        return pl.select(pl.concat_str([folded(column) for column in records], separator=" ")).to_series()

    def search(self, text: str, confirmed: list[int]) -> list[int]:
        """Return the first other records of the whole table that hold every word of the text."""
        words = folded(plain_table(pl.DataFrame({"text": [text]}))["text"]).item().split()[:10]
        if not words:
            return []
        holds = pl.select(pl.all_horizontal(self._texts.str.contains(word, literal=True) for word in words))
        rows = holds.to_series().arg_true()
        return rows.filter(~rows.is_in(confirmed)).head(_MOST_FOUND).to_list()
