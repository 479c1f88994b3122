"""`labels.csv`: every answer, on disk before the next question is asked."""

import io
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from rayem.datasets.answers import CHECK, PURPOSE, REVIEWER, Answers, read_answers
from rayem.datasets.formats.in_memory import INDEX, InMemory
from rayem.datasets.formats.tables import read_table
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.record_keys import SEPARATOR, keyed, with_own_ids
from rayem.datasets.review_sheets import KEY, WEIGHT, without_apostrophes
from rayem.errors import DamagedFileError, InputError
from rayem.notices import Notices
from rayem.reporting.exports import to_csv
from rayem.resolution.table import Table
from rayem.resolution.taught import content_hashes
from rayem.schema import RECORD_ID
from rayem.storage import Location, fingerprint

LABELS, OUTDATED = "labels.csv", "outdated-labels.csv"
YES, NO, UNSURE = WORDS = ("yes", "no", "unsure")
_CHECKSUM = "records_checksum"
"""It tells whether the two records are still as the reviewer saw them."""
_COLUMNS = ("left_id", "right_id", "label", PURPOSE, WEIGHT, REVIEWER, KEY, _CHECKSUM)


@dataclass(frozen=True)
class Question:
    """Two rows of the table. One that has the same row twice asks whether that record's entity is complete."""

    left: int
    right: int
    purpose: str
    weight: float | None = None
    key: str | None = None

    @property
    def pair(self) -> tuple[int, int]:
        return min(self.left, self.right), max(self.left, self.right)


@dataclass(frozen=True)
class Answer:
    question: Question
    label: str
    reviewer: str


def _questions(answers: pl.DataFrame) -> pl.DataFrame:
    """Return a key for each row of a table of answers. A question that was asked again is told apart by its turn."""
    question = ["left_id", "right_id", PURPOSE]
    return keyed(answers).select(*question, pl.int_range(pl.len()).over(question).alias(INDEX))


class Journal:
    """`answers` changes only once the file has."""

    def __init__(self, folder: Location, table: Table, attributes: list[str], notices: Notices) -> None:
        self.file = folder / LABELS
        self._table = table
        self._attributes = attributes
        self.answers: list[Answer] = []
        self._notes: pl.DataFrame | None = None
        """The columns that the user has added to the file, beside the questions that their rows are about."""
        self._content = self.file.read() if self.file.exists() else b""
        """The file as this command last read or wrote it."""
        if self._content.strip().count(b"\n"):
            self._read(notices)

    def _checksums(self, left: pl.Series, right: pl.Series) -> pl.Series:
        """A pair whose record is gone has a null row, and no checksum."""
        one, other = (content_hashes(self._table, self._attributes, rows.fill_null(0)) for rows in (left, right))
        return ("c" + (one + other).cast(pl.String)).set(left.is_null() | right.is_null(), None).alias(_CHECKSUM)

    def _read(self, notices: Notices) -> None:
        stored, _ = read_table(self.file, ReadOptions(), lambda name: name in _COLUMNS)
        stored = without_apostrophes(stored)
        if lacking := set(_COLUMNS) - set(stored.columns):
            raise DamagedFileError.of(self.file, f"it has no column {min(lacking)!r}")
        stored = stored.with_columns(pl.col("label").str.to_lowercase())
        if not stored["label"].is_in(WORDS).fill_null(False).all():
            raise DamagedFileError.of(self.file, "a label is not yes, no or unsure")
        ids, rows = self._table.column(RECORD_ID), pl.int_range(self._table.height, eager=True)
        left, right = (side.replace_strict(ids, rows, default=None) for side in keyed(stored)["left_id", "right_id"])
        now = self._checksums(left, right)
        is_current = (now == stored[_CHECKSUM].fill_null(now)).fill_null(False)
        kept = stored.with_columns(left=left, right=right).filter(is_current)
        answers = [
            Answer(
                Question(row["left"], row["right"], row[PURPOSE], row[WEIGHT] and float(row[WEIGHT]), row[KEY]),
                row["label"],
                row[REVIEWER] or "",
            )
            for row in kept.iter_rows(named=True)
        ]
        self.answers = answers
        notes = keyed(stored).filter(is_current).drop(*_COLUMNS, INDEX, strict=False)
        if notes.width:
            self._notes = _questions(self.as_table(answers)).hstack(notes)
        if not is_current.all():
            self._set_aside(stored.filter(~is_current), notices)
            self.retire_checks()

    def _set_aside(self, outdated: pl.DataFrame, notices: Notices) -> None:
        file = self.file.parent / OUTDATED
        earlier = (
            [without_apostrophes(pl.read_csv(io.BytesIO(file.read()), infer_schema=False))] if file.exists() else []
        )
        file.write(to_csv(pl.concat([*earlier, outdated], how="diagonal_relaxed").unique(maintain_order=True)).encode())
        pairs = [
            f"{left} and {right}".replace(SEPARATOR, ":")
            for left, right in keyed(outdated)["left_id", "right_id"].rows()
        ]
        notices.add(
            f"{outdated.height:,} answers are about records that have changed or gone, and no longer count: "
            f"{'; '.join(pairs[:10])}{'; ...' if pairs[10:] else ''}. They are all in {file}."
        )

    def retire_checks(self) -> None:
        """Checks of another table are no sample of this one. They keep their answers, and lose their weights."""
        self.save(
            replace(each, question=replace(each.question, weight=None, key=None))
            if each.question.purpose == CHECK
            else each
            for each in self.answers
        )

    def as_table(self, answers: list[Answer]) -> pl.DataFrame:
        schema = {"left": pl.Int64, "right": pl.Int64, PURPOSE: pl.String, WEIGHT: pl.Float64, KEY: pl.String}
        values = [(*vars(each.question).values(), each.label, each.reviewer) for each in answers]
        rows = pl.DataFrame(values, schema | {"label": pl.String, REVIEWER: pl.String}, orient="row")
        rows = rows.with_columns(self._checksums(rows["left"], rows["right"]))
        return with_own_ids(self._table.with_ids(rows).select(_COLUMNS))

    def refuse_if_edited(self) -> None:
        """Leave a file that someone else has saved as it is.

        An editor may have opened it before the latest answers, so those are kept in a copy.
        """
        if not self.file.exists() or self.file.read() == self._content:
            return
        copy = self.file.parent / f"labels-{fingerprint(self._content.hex())}.csv"
        copy.write(self._content)
        raise InputError(
            f"{self.file} was changed while this command ran, so nothing more is stored. Stop the command and run it "
            f"again, to go on from the changed file. The answers as they were before the change are in {copy.name}."
        )

    def save(self, answers: Iterable[Answer]) -> None:
        """Replace the file in one step, so that a kill or a full disk leaves the last one whole."""
        self.refuse_if_edited()
        answers = list(answers)
        table = self.as_table(answers)
        if self._notes is not None:
            questions = _questions(table)
            notes = questions.join(self._notes, on=questions.columns, how="left", maintain_order="left")
            table = table.hstack(notes.drop(questions.columns))
        content = to_csv(table).encode()
        self.file.write(content)
        self._content = content
        if self.file.is_local:
            with Path(self.file).open("rb") as written:
                os.fsync(written.fileno())
        self.answers = answers

    def as_read(self, notices: Notices) -> Answers:
        """The answers as every other command reads them."""
        table = InMemory(LABELS, self.as_table(self.answers))
        return replace(read_answers([table], Columns(), ReadOptions(), notices), name=str(self.file))
