"""The conditions that slices are made of. They are read off the records, without any label or decision."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet

FEWEST_HOLDERS = 10
"""A value is named only if this many entities have it, so that a slice does not give away one record's text."""
_SAMPLE = 10_000
"""The values and the cuts come from this many records."""
_SHARES = (0.005, 0.7)
"""The least and the greatest share of the records that a condition may hold for."""
_MOST_VALUES = 30
_LONGEST_VALUE = 60
_DECILES = np.arange(1, 10) / 10
_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Thai")
_SIZE = "entity size"


class Condition(NamedTuple):
    words: str
    holds: pl.Expr
    of_size: bool = False
    """Whether it is about the size of a record's entity."""


@dataclass(frozen=True, eq=False)
class Traits:
    """A population's columns, and the conditions on them."""

    population: Population

    @property
    def are_anonymous(self) -> bool:
        """Whether nothing tells the records apart. A row then stands for all sides of pairs that have its values."""
        return self.population.records is None and not self.population.ids.count()

    @cached_property
    def _records(self) -> np.ndarray:
        """One row for each record."""
        records = self.population.records
        return np.arange(len(self.population.ids)) if records is None else np.unique(records, return_index=True)[1]

    @cached_property
    def _table(self) -> pl.DataFrame:
        """The columns under their numbers, since Polars would read a user's name as a pattern."""
        units = self.population.units
        sizes = np.zeros(len(self.population.ids), np.int64)
        if units is not None and self.population.resampled_by == "entity":
            # The unit 0 holds the records whose entity nobody knows.
            sizes = np.bincount(units[self._records], minlength=units.max() + 1)[units] * (units > 0)
        columns = [column.alias(str(number)) for number, column in enumerate(self.population.text)]
        return pl.DataFrame([*columns, pl.Series(_SIZE, sizes).replace(0, None)])

    @cached_property
    def conditions(self) -> list[Condition]:
        rows = np.random.default_rng(0).choice(self._records, min(len(self._records), _SAMPLE), replace=False)
        units = self.population.units
        holders = pl.Series("holder", rows if units is None else np.where(units[rows] > 0, units[rows], -1 - rows))
        sample = self._table[rows]
        fewest = 1 if self.are_anonymous else FEWEST_HOLDERS
        found: list[Condition] = []
        for number, name in enumerate(self.population.text.columns):
            whole = self._table[str(number)]
            if not whole.dtype.is_nested() and whole.dtype != pl.Null:
                found += _of_column(name, sample[str(number)], holders, fewest, whole.gather(self._records))
        found += _of_sizes(sample[_SIZE].drop_nulls())
        distinct: dict[bytes, Condition] = {}
        for condition, mask in zip(found, self.masks(found, rows).T, strict=True):
            if condition.of_size or _SHARES[0] <= mask.mean() <= _SHARES[1]:
                distinct.setdefault(np.packbits(mask).tobytes(), condition)
        return list(distinct.values())

    def masks(self, conditions: list[Condition], rows: np.ndarray | None = None) -> np.ndarray:
        """Return a matrix of these rows, or of all, by the conditions."""
        table = self._table if rows is None else self._table[rows]
        if not conditions:
            return np.zeros((table.height, 0), bool)
        columns = (each.holds.fill_null(False).alias(str(number)) for number, each in enumerate(conditions))
        return table.lazy().select(columns).collect().to_numpy()

    def share(self, mask: np.ndarray, pairs: ScoredSet, *, of_size: bool) -> float:
        """Return the share of the records that a mask of all rows marks. A size is known only for labelled ones."""
        if self.are_anonymous:
            marked, every = sum(pairs.map(partial(_sides_in, mask)), np.zeros(2))
            return float(marked / every)
        known = self._table[_SIZE].is_not_null().to_numpy()[self._records] | (not of_size)
        return float(mask[self._records][known].mean())


def _sides_in(mask: np.ndarray, batch: ScoredPairs) -> np.ndarray:
    weight = np.ones(len(batch.left)) if batch.weight is None else batch.weight
    return np.array([weight @ mask[batch.left] + weight @ mask[batch.right], 2 * weight.sum()])


def _of_column(name: str, sample: pl.Series, holders: pl.Series, fewest: int, whole: pl.Series) -> Iterator[Condition]:
    column = pl.col(sample.name)
    is_number = sample.dtype.is_numeric()
    if sample.dtype.is_float():
        column = column.fill_nan(None)
    elif not is_number:
        column = column.cast(pl.String).replace("", None)
    values = sample.to_frame().select(value=column).with_columns(holders).drop_nulls()
    filled = values["value"]
    yield Condition(f"{name} is blank", column.is_null())
    yield Condition(f"{name} is filled", column.is_not_null())
    counts = values.group_by("value").agg(pl.col("holder").n_unique()).filter(pl.col("holder") >= fewest)
    for value in counts.sort(-pl.col("holder").cast(pl.Int64), "value")["value"].head(_MOST_VALUES):
        yield Condition(f"{name} is {_written(value, quoted=True)}", column == value)
    distinct = filled.n_unique()
    if distinct < 4:
        return
    if is_number or filled.str.contains(r"^\d{4}-\d\d-\d\d").mean() == 1:
        yield from _ranges(name, column, filled)
        return
    if (numbers := filled.cast(pl.Float64, strict=False).fill_nan(None).drop_nulls()).len() > 0.9 * filled.len():
        yield from _ranges(name, column.cast(pl.Float64, strict=False).fill_nan(None), numbers)
    yield from _scripts(name, column, filled)
    if distinct > _MOST_VALUES:
        yield from _lengths(name, column, filled)
        yield from _frequencies(name, column, whole.to_frame().select(value=column).drop_nulls())


def _written(value: object, *, quoted: bool = False) -> str:
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    text = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}…"
    return f"“{text}”" if quoted else text


def _quantiles(values: pl.Series, shares: np.ndarray | list[float]) -> list:
    return values.sort().gather((np.asarray(shares) * len(values)).astype(int)).unique(maintain_order=True).to_list()


def _ranges(name: str, column: pl.Expr, values: pl.Series) -> Iterator[Condition]:
    cuts = _quantiles(values, _DECILES)
    for cut in cuts:
        yield Condition(f"{name} is below {_written(cut)}", column < cut)
        yield Condition(f"{name} is at least {_written(cut)}", column >= cut)
    for low, high in pairwise(cuts):
        yield Condition(f"{name} is from {_written(low)} to below {_written(high)}", (column >= low) & (column < high))


def _lengths(name: str, column: pl.Expr, values: pl.Series) -> Iterator[Condition]:
    length, lengths = column.str.len_chars(), values.str.len_chars()
    for most in _quantiles(lengths, [0.1, 0.25, 0.5]):
        yield Condition(f"{name} has at most {most:,} characters", length <= most)
    for least in _quantiles(lengths, [0.5, 0.75, 0.9]):
        yield Condition(f"{name} has over {least:,} characters", length > least)


def _scripts(name: str, column: pl.Expr, values: pl.Series) -> Iterator[Condition]:
    foreign = values.filter(values.str.len_bytes() > values.str.len_chars())
    patterns = {f"{script} letters": rf"\p{{{script}}}" for script in _SCRIPTS}
    for words, pattern in (patterns | {"accented Latin letters": r"[\p{Latin}&&[^A-Za-z]]"}).items():
        if len(foreign) and foreign.str.contains(pattern).any():
            yield Condition(f"{name} has {words}", column.str.contains(pattern))


def _frequencies(name: str, column: pl.Expr, whole: pl.DataFrame) -> Iterator[Condition]:
    """A value is common or rare by the number of records that have it, in the whole table."""
    counts = whole.group_by("value").len()
    of_records = pl.Series(np.repeat(counts["len"].to_numpy(), counts["len"].to_numpy()))

    def more_than(count: int) -> pl.Expr:
        return column.is_in(counts.filter(pl.col("len") > count)["value"].implode())

    for most in _quantiles(of_records, [0.1, 0.25]):
        holders = f"at most {most:,} records have it" if most > 1 else "no other record has it"
        yield Condition(f"{name} is rare ({holders})", ~more_than(most))
    for least in _quantiles(of_records, [0.75, 0.9, 0.95]):
        if least > 2:
            yield Condition(f"{name} is common (at least {least:,} records have it)", more_than(least - 1))


def _of_sizes(sizes: pl.Series) -> Iterator[Condition]:
    """An entity of one record has no match to miss."""
    sizes = sizes.filter(sizes > 1)
    if sizes.n_unique() < 2:
        return
    for cut in _quantiles(sizes, [0.1, 0.25, 0.5, 0.75, 0.9]):
        yield Condition(f"the entity has at most {cut:,} records", pl.col(_SIZE).is_between(2, cut), of_size=True)
        yield Condition(f"the entity has over {cut:,} records", pl.col(_SIZE) > cut, of_size=True)
