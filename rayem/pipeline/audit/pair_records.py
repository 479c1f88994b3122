"""The records that pair files mention, and what their pairs can be resampled by."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.datasets.pairs import PairTable, share_one_id_space
from rayem.datasets.records import attributes, typed
from rayem.datasets.values import readable
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Population
from rayem.evaluation.options import AuditOptions
from rayem.schema import ENTITY_ID, RECORD_ID

_KEY = "\0key"


def _keys(side: pl.DataFrame, height: int) -> pl.Series:
    return (side.hash_rows() if side.width else pl.zeros(height, pl.UInt64, eager=True)).alias(_KEY)


def distinct_sides(pairs: PairTable) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row of a side is a record whatever its id says, so each pair's groups are read from its own row."""
    sides = []
    for side in (pairs.left, pairs.right):
        keys = _keys(side, pairs.height)
        first = keys.arg_unique()
        sides.append(pl.DataFrame([keys.gather(first), *(column.gather(first) for column in side)]))
    return sides[0], sides[1]


@dataclass(frozen=True)
class Directory:
    """Finds a pair's two rows in the population: the left sides, then the right ones."""

    left: pl.Series
    right: pl.Series

    def rows(self, pairs: PairTable) -> tuple[np.ndarray, np.ndarray]:
        left, right = (
            _keys(side, pairs.height).replace_strict(known, np.arange(len(known), dtype=np.int32) + start).to_numpy()
            for side, known, start in ((pairs.left, self.left, 0), (pairs.right, self.right, len(self.left)))
        )
        return left, right


@dataclass(frozen=True)
class PairRecords:
    left: pl.DataFrame
    right: pl.DataFrame

    @classmethod
    def of(cls, parts: list[tuple[pl.DataFrame, pl.DataFrame]]) -> "PairRecords":
        sides = (
            pl.concat(side, how="diagonal_relaxed").unique(_KEY, keep="first", maintain_order=True)
            for side in zip(*parts, strict=True)
        )
        return cls(*sides)

    @property
    def directory(self) -> Directory:
        return Directory(self.left[_KEY], self.right[_KEY])

    def population(
        self, records: pl.DataFrame | None, pairs: int, decimal_comma: bool, options: AuditOptions, origin: str
    ) -> tuple[Population, bool]:
        """Also whether the two sides share one space of ids."""
        groups = [by.column for by in options.groups]
        table = typed(pl.concat([self.left, self.right], how="diagonal_relaxed").drop(_KEY), decimal_comma, groups)
        on_left = pl.int_range(table.height, eager=True) < self.left.height
        has_ids = RECORD_ID in table.columns
        shared = has_ids and (records is not None or share_one_id_space(table.filter(on_left), table.filter(~on_left)))
        if records is not None:
            table = table.join(records, on=RECORD_ID, how="left", maintain_order="left")
        text = readable(attributes(table))
        content = (
            _ranks(text.select(pl.struct(pl.all()).struct.json_encode()).to_series())
            if text.width and not has_ids
            else None
        )
        own: np.ndarray | None
        units: np.ndarray | None
        if has_ids:
            ids = table[RECORD_ID]
            own = _ranks(ids if shared else on_left.cast(pl.String) + ids.fill_null(""))
        else:
            ids = pl.repeat(None, table.height, dtype=pl.String, eager=True)
            # Content tells records apart only if there is more of it than their groups, and enough for so many pairs.
            telling = {name.lower() for name in text.columns} - {
                by.column.lower() for by in options.groups if not by.keywords
            }
            own = content if content is not None and telling and int(content.max()) ** 2 >= pairs else None
        if ENTITY_ID in table.columns and not table[ENTITY_ID].has_nulls():
            units, resampled_by = _ranks(table[ENTITY_ID]), "entity"
        else:
            units, resampled_by = own, "row" if own is None else "record"
        groupings = make_groupings(attributes(table), options, origin, pairs if own is None else int(own.max()))
        return Population(ids, text, units, resampled_by, groupings, own, resampled_by == "entity"), shared


def _ranks(values: pl.Series) -> np.ndarray:
    return values.rank("dense").to_numpy().astype(np.int64)
