"""A user's table of pairs as work for a stored model: which records the model reads, and the job that scores them."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from rayem.benchmarks.stored import rows_of
from rayem.datasets.defaults import with_blanks
from rayem.datasets.formats.tables import find_column
from rayem.datasets.options import Columns
from rayem.datasets.pair_sides import Sides
from rayem.datasets.pairs import PairTable
from rayem.datasets.pictures import pictures_of
from rayem.datasets.record_keys import SPLINK_SOURCE, keyed, splink_ids
from rayem.datasets.records import RecordSet
from rayem.datasets.values import as_trained
from rayem.errors import InputError
from rayem.keys import source_table_key
from rayem.matchers.paid.notices import recipients
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.packing import packed
from rayem.schema import IMAGE, RECORD_ID, SOURCE, only
from rayem.scoring.engine import IDS, ListedPairs, ScoringJob, joined_scores
from rayem.storage import Location
from rayem.storage.spill import Spill

_KEY, _TWIN = "(key)", "(twin)"
_CHUNKS_AT_ONCE = 40


class GivenPairs:
    """With `records`, the pairs name their records by id. Otherwise each row carries its two records.

    The pairs are read once, chunk by chunk. Each is kept as two numbers, on the disk under `scratch` if they are many.
    """

    def __init__(
        self,
        model: StoredModel,
        chunks: Iterable[PairTable],
        scratch: Location,
        records: RecordSet | None = None,
        images: Location | None = None,
        columns: Columns | None = None,
        notices: Notices | None = None,
    ) -> None:
        """`images` is where the pictures are; by default where they were in training."""
        self.model, self._records, self._attributes = model, records, list(model.manifest["attributes"])
        self.images = images or model.images
        self._notices = notices
        notices = Notices() if notices is None else notices
        sides, columns = (Sides(), Sides()), columns or Columns()
        self.chunks = Spill((self._reduced(pairs, sides, columns) for pairs in chunks), scratch)
        if model.matcher_class.needs_candidates:
            self.chunks = Spill([pl.concat(self.chunks)], scratch)
        left, right, first, how = sides[0].table, sides[1].table, self._first, None
        if records:
            rows, how = records.need_ids("the pairs' ids could name").need(left, right, first.origin)
            self._shown = ids = [records.table[RECORD_ID].gather(side) for side in rows]
            self.table = self._from_records(records.table, pl.concat(ids))
        else:
            self._shown = [_keys_or_ids(side) for side in (left, right)] if first.has_ids else []
            self.table, both = self._from_rows(left, right)
            if derived := columns.derived or model.reading.derived:
                notices.add(f"The pairs' own {', '.join(derived)} are compared. Only --records get derived columns.")
            ids = [both.head(left.height), both.tail(right.height)]
        self._ids = ids
        label = first.label_column(columns)
        notices.read(first.origin, pairs=self.chunks.height, ids=first.id_columns, label=label, records_found=how)
        notices.read(model.folder, matcher=model.manifest["matcher"], compares=self._attributes)
        notices.add(*recipients(model.manifest["matcher"], model.untrained))
        if model.matcher_class.transductive:
            notices.add(f"The matcher is transductive: its scores depend on all {self.table.height:,} records read.")

    def _reduced(self, pairs: PairTable, sides: tuple[Sides, Sides], columns: Columns) -> pl.DataFrame:
        left, right = pairs.left, pairs.right
        if not len(sides[0]):
            self._first = pairs
        if self._records:
            named = (RECORD_ID, SPLINK_SOURCE, self._records.sourced or SOURCE)
            left, right = (
                only(side, [name for name in side.columns if find_column(named, [name])]) for side in (left, right)
            )
        elif not left.width:
            raise InputError(f"{pairs.origin}: no left_ and right_ columns, such as left_title and right_title.")
        elif pairs.has_ids and not {*left.columns} - {RECORD_ID, SOURCE, SPLINK_SOURCE} and self._attributes:
            raise InputError(f"{pairs.origin}: these pairs are only ids. Give their records with --records.")
        elif lone := find_column(pairs.one_sided, [*self._attributes, IMAGE if self.model.reads_pictures else None]):
            raise InputError(
                f"{pairs.origin}: only one side has a column for {lone!r}, which this model compares. Add the other "
                "side's, even if all its values are blank."
            )
        elif not pairs.has_ids:
            # Without ids, a pair's two equal sides are two records that are alike, and not one.
            hashes = pl.concat([left, right], how="vertical_relaxed").hash_rows()
            right = right.with_columns((hashes.head(pairs.height) == hashes.tail(pairs.height)).alias(_TWIN))
        rows = {name: own.add(side, pairs.height) for name, own, side in zip(IDS, sides, (left, right), strict=True)}
        return pl.DataFrame(rows).with_columns([] if (labels := pairs.labels(columns)) is None else [labels])

    def _from_records(self, records: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
        if not self.model.matcher_class.transductive:
            return self._as_trained(records.filter(pl.col(RECORD_ID).is_in(ids.unique().implode())), False)
        table, trained_on = self._as_trained(records, False), self.model.training_records
        # A benchmark uses only some of its table's records, and those are what its sweep gave the matcher.
        if trained_on is None or source_table_key(table, self._attributes) != self.model.manifest["source_table"]:
            return table
        return trained_on if ids.is_in(trained_on[RECORD_ID].implode()).all() else table

    def _from_rows(self, left: pl.DataFrame, right: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        """The table that the model reads, and the id in it of each left side and then of each right side."""
        sides = pl.concat([left, right], how="diagonal_relaxed")
        twins = sides.get_column(_TWIN, default=pl.repeat(False, sides.height, eager=True)).fill_null(False)
        sides = sides.drop(_TWIN, strict=False)
        keys = sides.hash_rows().cast(pl.String)
        keys = (keys + "+").zip_with(twins, keys)
        first = keys.arg_unique()
        table, own_keys = self._as_trained(sides[first], self._first.decimal_comma), keys.gather(first)
        if (trained_on := self.model.training_records) is None:
            return table.with_columns(own_keys.alias(RECORD_ID)), keys
        ids = _ids_among(trained_on, table, self._attributes).fill_null(own_keys)
        new = table.with_columns(ids.alias(RECORD_ID)).filter(ids == own_keys)
        whole = pl.concat([trained_on, new], how="diagonal_relaxed") if new.height else trained_on
        return whole, keys.replace_strict(own_keys, ids)

    def _as_trained(self, records: pl.DataFrame, decimal_comma: bool) -> pl.DataFrame:
        """The model's attributes under the names and types that they had in training, with any ids and pictures."""
        origin = self._records.origin if self._records else self._first.origin
        ids = records.get_column(RECORD_ID, default=pl.repeat(None, records.height, dtype=pl.String, eager=True))
        typed = as_trained(records, self.model.manifest["attributes"], decimal_comma, origin, self._notices)
        columns = [ids.alias(RECORD_ID), *with_blanks(typed, self.model.reading.blanks or {})]
        if self.model.reads_pictures:
            columns.append(pictures_of(records, self.images, origin).values.alias(IMAGE))
        return pl.DataFrame(columns)

    def rounds(self) -> list[range]:
        """The chunks whose pairs are handed to the workers together."""
        numbers = range(len(self.chunks.loaders))
        return [numbers[start : start + _CHUNKS_AT_ONCE] for start in numbers[::_CHUNKS_AT_ONCE]]

    def listed(self, chunks: range, ids: pl.Series) -> dict[str, ListedPairs]:
        """The pairs of each scoring task, by its name. `ids` are those of `table`, in the matcher's order."""
        kind = self.model.matcher_class
        tasks: dict[str, ListedPairs] = {}
        left, right = (rows_of(own, ids) for own in self._ids)
        for chunk in chunks:
            pairs = self.chunks.loaders[chunk]()
            distinct = pl.Series(packed(left[pairs["left_id"]], right[pairs["right_id"]])).unique().sort().to_numpy()
            slices = np.array_split(distinct, 1 if kind.needs_candidates else -(-len(distinct) // kind.pairs_per_task))
            tasks |= {f"part-{chunk:05}-{number:05}": ListedPairs(each) for number, each in enumerate(slices)}
        return tasks

    def decisions(self, chunks: range, job: ScoringJob) -> Iterator[pl.DataFrame]:
        """Each pair's ids and label if it came with them, its `score`, and whether that makes it a `match`."""
        for chunk in chunks:
            pairs = self.chunks.loaders[chunk]()
            placed, shown = (
                pl.DataFrame([ids.gather(pairs[name]).alias(name) for name, ids in zip(IDS, both, strict=False)])
                for both in (self._ids, self._shown)
            )
            scores = pl.Series("score", joined_scores(placed, job.scores(f"part-{chunk:05}-")))
            yield pl.DataFrame([*shown, *pairs.drop(IDS), scores, (scores > self.model.pair_threshold).alias("match")])


def _keys_or_ids(side: pl.DataFrame) -> pl.Series:
    return (
        keyed(side[[RECORD_ID, SOURCE]])[RECORD_ID]
        if SOURCE in side.columns and not side[SOURCE].has_nulls()
        else splink_ids(side)
    )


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
