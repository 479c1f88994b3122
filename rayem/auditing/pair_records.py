"""The records that an audit's files mention, as the population that its pairs point into."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import polars.selectors as cs

from rayem.auditing.identities import directory_of
from rayem.auditing.pair_files import PairFile
from rayem.datasets.entities import Truth, settled
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.record_keys import SEPARATOR, SPLINK_SOURCE, IdDirectory, splink_ids
from rayem.datasets.records import RecordSet, attributes, typed
from rayem.datasets.values import as_text, readable
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Population
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.packing import packed, unordered
from rayem.resolution.taught import taught_entities
from rayem.schema import ENTITY_ID, RECORD_ID, SOURCE

_NUMBER = "(record)"
_SHOWN = "(shown id)"


class PairRecords:
    """The population has a row for each distinct side of each file, so a pair's groups are read from its own row.

    After those comes a row for each record, on which the pairs that no file lists are counted.
    """

    def __init__(
        self,
        sets: list[PairFile],
        proposing: list[PairFile],
        others: list[PairFile],
        records: RecordSet | None,
        truth: Truth | None,
        config: Config,
        notices: Notices,
        taught: list[pl.DataFrame],
    ) -> None:
        """`proposing` are the files of scores whose pairs join the test, and `others` the other files of scores.

        The entities of the `taught` records are taken as unreviewed.
        """
        self._records = records
        self._config = config
        self._test = sets[0]
        self._origin = (records or self._test).origin
        self.are_given = records is not None
        self._numbers: dict[PairFile, list[np.ndarray]] = {}
        self.joined: dict[PairFile, str] = {}
        """How each file's ids were found among the records, in words."""
        self.directory = self._identify(sets, proposing, others, truth, notices)
        self._starts = {}
        sides: list[pl.DataFrame] = []
        for file in (*sets, *proposing):
            self._starts[file] = np.cumsum([sum(side.height for side in sides), file.sizes[0]]).tolist()
            sides += [self._side(file, side) for side in (0, 1)]
        table = pl.concat(sides, how="diagonal_relaxed")
        self._has_ids = all(file.has_ids for file in sets)
        self.record_rows = np.arange(len(self.directory.ids) if self.directory and self._has_ids else 0) + table.height
        table = self._with_records(table, sides) if self._has_ids else table
        if truth and self.directory:
            rows, _ = self.directory.need(truth.left, truth.right, truth.origin)
            notices.read(truth.origin, matches=truth.left.height, ids=truth.id_columns)
            table = table.with_columns(truth.entities(self._keys, rows, notices).gather(table[_NUMBER]))
        elif ENTITY_ID in table.columns and not (records and ENTITY_ID in records.table.columns):
            table = table.with_columns(self._settled(table, notices))
        if taught and self.directory and ENTITY_ID in table.columns:
            left_out = taught_entities(taught, self.directory, table[ENTITY_ID].gather(self.record_rows), notices)
            table = table.with_columns(pl.when(~pl.col(ENTITY_ID).is_in(left_out.implode())).then(ENTITY_ID))
        self._table = table
        self.entities = _ranks(table[ENTITY_ID]) if ENTITY_ID in table.columns else None
        """Each row's entity as a number from 1, or 0 where it is unknown."""
        self.population = self._population()

    def _identify(
        self,
        sets: list[PairFile],
        proposing: list[PairFile],
        others: list[PairFile],
        truth: Truth | None,
        notices: Notices,
    ) -> IdDirectory | None:
        with_ids = [file for file in (*sets, *proposing, *others) if file.has_ids]
        if self._records:
            directory = self._records.need_ids("the pairs' ids could name")
        elif own := [file for file in sets if file.has_ids]:
            directory = directory_of(own, with_ids, truth, self._config.columns, notices)
        else:
            return None
        for file in with_ids:
            find = directory.find if file in others else directory.need
            rows, self.joined[file] = find(file.sides[0], file.sides[1], file.origin)
            # A scored pair of unknown records can join no labelled pair, and stays distinct from other such pairs.
            unknown = [len(directory.ids) + pl.int_range(len(side), eager=True) for side in rows]
            self._numbers[file] = [side.fill_null(own).to_numpy() for side, own in zip(rows, unknown, strict=True)]
        return directory

    @property
    def _keys(self) -> pl.Series:
        assert self.directory is not None
        ids = self.directory.ids
        sources = self.directory.sources
        return ids if sources is None else sources + SEPARATOR + ids

    def _side(self, file: PairFile, side: int) -> pl.DataFrame:
        table = file.sides[side]
        numbers = self._numbers[file][side] if file in self._numbers else [None] * file.sizes[side]
        shown = [splink_ids(table).alias(_SHOWN)] if file.has_ids and SPLINK_SOURCE in table.columns else []
        return pl.DataFrame([pl.Series(_NUMBER, numbers, pl.Int64), *table.drop(RECORD_ID, strict=False), *shown])

    def _with_records(self, table: pl.DataFrame, sides: list[pl.DataFrame]) -> pl.DataFrame:
        """Add the records' own rows. What a file does not say of a record comes from the records or another file."""
        numbers = pl.DataFrame({_NUMBER: np.arange(len(self.record_rows))})
        carried = [name for name in table.columns if name not in (_NUMBER, *self._test.pair_groups)]
        first = table.group_by(_NUMBER).agg(cs.by_name(carried).drop_nulls().first())
        parts = [
            side.join(first.drop(set(side.columns) & set(carried)), on=_NUMBER, how="left", maintain_order="left")
            for side in (*sides, numbers)
        ]
        table = pl.concat(parts, how="diagonal_relaxed")
        if self._records is None:
            return table
        given = self._records.table.drop(RECORD_ID)[table[_NUMBER]]
        return pl.DataFrame([*given, *(column for column in table if not find_column(given.columns, [column.name]))])

    def _settled(self, table: pl.DataFrame, notices: Notices) -> pl.Series:
        """The entity ids that the pairs carry, judged once for each record."""
        columns = self._config.columns
        if self._test.label and not columns.blank_entity:
            return table[ENTITY_ID]
        rows = table.select(id=_NUMBER if self._has_ids else pl.row_index(), given=ENTITY_ID).cast({"id": pl.String})
        distinct = rows.unique(maintain_order=True)
        given = distinct["given"].alias(" and ".join(self._test.first.entity_columns))
        distinct = distinct.with_columns(settled(distinct["id"], given, columns, self._test.origin, notices))
        return rows.join(distinct, on=["id", "given"], how="left", nulls_equal=True, maintain_order="left")[ENTITY_ID]

    def _population(self) -> Population:
        options = self._config.audit
        test = self._test
        table = self._table
        groups = [by.column for by in options.groups]
        values = attributes(typed(table.drop(_NUMBER, _SHOWN, strict=False), test.first.decimal_comma, groups))
        text = readable(values.drop(test.pair_groups))
        own: np.ndarray | None = None
        ids = pl.repeat(None, table.height, dtype=pl.String, eager=True)
        if self._has_ids and self.directory:
            own = table[_NUMBER].to_numpy()
            shown = self._keys if self.directory.source_column else self.directory.ids
            ids = shown.gather(own)
            if _SHOWN in table.columns and not self.directory.tables:
                ids = table[_SHOWN].fill_null(ids.str.replace(SEPARATOR, ":"))
        elif {name.lower() for name in text.columns} - {by.column.lower() for by in options.groups if not by.keywords}:
            # Content tells records apart only if there is more of it than their groups, and enough for so many pairs.
            content = _ranks(text.select(pl.struct(pl.all()).struct.json_encode()).to_series())
            own = content if int(content.max()) ** 2 >= test.height else None
        units = own
        resampled_by = "row" if own is None else "record"
        if self.entities is not None and (own is not None or self.entities.all()):
            apart = 0 if own is None else self.entities.max() + 1 + own
            units = np.where(self.entities > 0, self.entities, apart)
            resampled_by = "entity"
        if test.is_weighted:
            units = None
            resampled_by = "row"
        groupings = make_groupings(values, options, self._origin, test.height if own is None else int(own.max()) + 1)
        if self._has_ids and own is not None and not self._records:
            # Nothing says which groups a record is in, if only a file of scores mentions it.
            is_undescribed = ~np.isin(own, own[: self.record_rows[0]])
            groupings = [each.without(is_undescribed) for each in groupings] if test.label else groupings
        return Population(ids, text, units, resampled_by, groupings, own, resampled_by == "entity")

    def chunks(self, file: PairFile, score: str = "score") -> Iterator[pl.DataFrame]:
        """The file's chunks, with `left` and `right` as rows of the population, and any scores called `score`.

        With ids, `ordered` is the two records as one number, and `pair` the same whichever stands on the left.
        """
        for chunk in file.chunks:
            if file in self._numbers:
                left, right = (self._numbers[file][side][chunk[name]] for side, name in enumerate(("left", "right")))
                chunk = chunk.with_columns(ordered=packed(left, right), pair=unordered(left, right))
            chunk = chunk.rename({"score": score}, strict=False)
            starts = self._starts.get(file, [0, 0])
            yield chunk.with_columns(pl.col("left") + starts[0], pl.col("right") + starts[1])

    @property
    def entity_ids(self) -> pl.Series:
        """Each record's entity, or null where it is unknown."""
        return self._table[ENTITY_ID].gather(self.record_rows)

    def sources(self) -> tuple[str, np.ndarray] | None:
        """The column that names each record's source, if any does, and each record's source as a number."""
        assert self.directory is not None
        columns = self._table.columns
        named = self._config.columns.source
        if named and not (self.directory.sources is not None and named.lower() == SOURCE):
            column = need_column(columns, named, self._origin, "--source")
        elif self.directory.sources is not None:
            return self.directory.source_column or "the side", _ranks(self.directory.sources)
        elif usual := find_column(columns, [SPLINK_SOURCE, SOURCE]):
            column = usual
        else:
            return None
        sources = _ranks(as_text(self._table[column].gather(self.record_rows)))
        return (column, sources) if named or sources.max() > 1 else None


def _ranks(values: pl.Series) -> np.ndarray:
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
