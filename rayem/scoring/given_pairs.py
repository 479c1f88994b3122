"""A user's table of pairs as work for a stored model: which records the model reads, and the job that scores them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from rayem.datasets.formats.tables import need_column
from rayem.datasets.pairs import PairTable, need_known_ids
from rayem.datasets.pictures import pictures_of
from rayem.datasets.values import as_attributes, readable, refuse_rows
from rayem.errors import InputError, RunError
from rayem.matchers.base import Matcher
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.schema import IMAGE, RECORD_ID, only
from rayem.scoring.engine import Failure, Part, ScoringJob, joined_scores
from rayem.scoring.records import RecordTable, record_table
from rayem.storage import Location, table_checksum

_KEY = "\0key"


def source_checksum(records: pl.DataFrame, attributes: list[str]) -> str:
    """A checksum by which a transductive model knows the table that its benchmark was built from, in any order."""
    return table_checksum(readable(only(records, [RECORD_ID, *attributes])).sort(RECORD_ID))


def _listed(keys: np.ndarray, table: RecordTable) -> np.ndarray:
    return keys


def _loaded(model: StoredModel, table: RecordTable, device: str) -> Matcher:
    return model.load(device)


@dataclass
class GivenPairs:
    """With `records`, the pairs name their records by id. Otherwise each row carries its two records."""

    model: StoredModel
    pairs: PairTable
    records: pl.DataFrame | None = None
    images: Location | None = None
    """Where the pictures are; by default where they were in training."""
    notices: Notices = field(default_factory=Notices)

    def __post_init__(self) -> None:
        self._attributes = list(self.model.manifest["attributes"])
        remembered = self.model.manifest["images"]
        self.images = self.images or (Location(remembered) if remembered else None)
        if self.records is not None:
            need_known_ids(self.pairs, self.records)
        elif self.pairs.has_ids and self.pairs.left.width == 1 and self._attributes:
            raise InputError(f"{self.pairs.origin}: these pairs are only ids. Give their records with --records.")

    @cached_property
    def _placed(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The table that the model reads, and each pair's `left_id` and `right_id` in it."""
        table, ids = self._from_rows() if self.records is None else self._from_records(self.records)
        if self.model.matcher_class.transductive:
            self.notices.add(f"The matcher is transductive: its scores depend on all {table.height:,} records read.")
        return table, pl.DataFrame({"left_id": ids.head(self.pairs.height), "right_id": ids.tail(self.pairs.height)})

    def _from_records(self, records: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        ids, trained_on = (
            pl.concat([self.pairs.left[RECORD_ID], self.pairs.right[RECORD_ID]]),
            self.model.training_records,
        )
        if not self.model.matcher_class.transductive:
            return self._as_trained(records.filter(pl.col(RECORD_ID).is_in(ids.unique().implode())), False), ids
        table = self._as_trained(records, False)
        # A benchmark uses only some of its table's records, and those are what its sweep gave the matcher.
        if trained_on is None or source_checksum(table, self._attributes) != self.model.manifest["source_table"]:
            return table, ids
        return trained_on if ids.is_in(trained_on[RECORD_ID].implode()).all() else table, ids

    def _from_rows(self) -> tuple[pl.DataFrame, pl.Series]:
        sides = pl.concat([self.pairs.left, self.pairs.right], how="vertical_relaxed")
        if not sides.width:
            raise InputError(f"{self.pairs.origin}: no left_ and right_ columns, such as left_title and right_title.")
        left, right = (side.hash_rows().cast(pl.String) for side in sides.iter_slices(self.pairs.height))
        # Without ids, a pair's two equal sides are two records that are alike, and not one.
        keys = pl.concat([left, right if self.pairs.has_ids else (right + "+").zip_with(left == right, right)])
        first = keys.arg_unique()
        table, own_keys = self._as_trained(sides[first], self.pairs.decimal_comma), keys.gather(first)
        if (trained_on := self.model.training_records) is None:
            return table.with_columns(own_keys.alias(RECORD_ID)), keys
        ids = _ids_among(trained_on, table, self._attributes).fill_null(own_keys)
        new = table.with_columns(ids.alias(RECORD_ID)).filter(ids == own_keys)
        whole = pl.concat([trained_on, new], how="diagonal_relaxed") if new.height else trained_on
        return whole, keys.replace_strict(own_keys, ids)

    def _as_trained(self, records: pl.DataFrame, decimal_comma: bool) -> pl.DataFrame:
        """The model's attributes under the names and types that they had in training, with any ids and pictures."""
        kinds, origin = self.model.manifest["attributes"], self.pairs.origin
        named = [records[need_column(records.columns, name, origin, "this model")].alias(name) for name in kinds]
        columns = [records.get_column(RECORD_ID, default=pl.repeat(None, records.height, dtype=pl.String, eager=True))]
        for column in readable(as_attributes(pl.DataFrame(named), decimal_comma, self.model.text_columns)):
            if kinds[column.name] != "String" and not column.dtype.is_numeric():
                numbers = column.cast(pl.Float64, strict=False)
                problem = "text where training had numbers"
                refuse_rows(numbers.is_null() & column.is_not_null(), column, origin, problem, "Mend it.")
                column = numbers
            columns.append(column.cast(pl.Float64) if kinds[column.name] == "Float64" else column)
        pictures = [pictures_of(records, self.images, origin).values.alias(IMAGE)] if self.model.picture_encoder else []
        return pl.DataFrame([columns[0].alias(RECORD_ID), *columns[1:]]).with_columns(pictures)

    def record_table(self, vectors: np.ndarray | None = None) -> RecordTable:
        with_pictures = self.model.picture_encoder is not None
        return record_table(
            self._placed[0], self._attributes, with_pictures=with_pictures, images=self.images, vectors=vectors
        )

    def job(self, table: RecordTable, load: Callable[[RecordTable, str], Matcher] | None = None) -> ScoringJob:
        """Its scores go back to the driver, since only that is known to reach the user's folders."""
        keys, kind = table.pair_keys(self._placed[1]), self.model.matcher_class
        slices = np.array_split(keys, 1 if kind.needs_candidates else -(-len(keys) // kind.pairs_per_task))
        parts = [Part(f"part-{number:05}", partial(_listed, each)) for number, each in enumerate(slices)]
        load = load or partial(_loaded, self.model)
        return ScoringJob(str(self.model.folder), lambda: table, load, parts, workers_write=False)

    def decisions(self, job: ScoringJob, failures: dict[str, Failure]) -> pl.DataFrame:
        """Each pair's `score`, and whether that makes it a `match`, in the order given."""
        if failure := failures.get(job.owner):
            error = RunError(f"{job.owner}: the matcher failed: {failure.message}")
            error.add_note(failure.traceback)
            raise error
        scores = joined_scores(self._placed[1], job.kept.values() or [file.read_table() for file in job.files("")])
        return pl.DataFrame({"score": scores, "match": scores > self.model.threshold})


def _ids_among(known: pl.DataFrame, given: pl.DataFrame, attributes: list[str]) -> pl.Series:
    """Each given record's id in `known`: its own if the attributes agree, else an equal record's, or null."""

    def described(table: pl.DataFrame) -> pl.DataFrame:
        values = only(table, attributes).with_columns(pl.selectors.numeric().cast(pl.Float64))
        content = values.hash_rows() if values.width else table[IMAGE].hash()
        return table.select(RECORD_ID, content=content).with_columns(twin=pl.int_range(pl.len()).over("content"))

    wanted, offered = described(given), described(known).with_columns(pl.col(RECORD_ID).alias(_KEY))
    by_id, by_content = (
        wanted.join(offered, on=["content", key], how="left", maintain_order="left")[_KEY]
        for key in (RECORD_ID, "twin")
    )
    return by_id.fill_null(by_content)
