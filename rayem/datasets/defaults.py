"""Find a form's defaults in a table, without labels: values that many records have, and that say nothing of them.

`comparing/plain.py` knows the usual ones by their look. Those found here are known by how they occur in this table.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.comparing.plain import blanked, plain
from rayem.comparing.quantities import digits
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns, TableReading
from rayem.datasets.records import RecordSet, attributes
from rayem.notices import Notices
from rayem.schema import IMAGE, SOURCE, only

_FEWEST_VALUES, _FEWEST_RECORDS = 20, 10
"""A column with fewer distinct values is a category, and a value in fewer records is not common."""
_ORDINARY_RANK, _TIMES_AS_COMMON = 10, 5
"""A value stands out if it is five times as common as the column's tenth commonest."""
_KEY_COLUMNS, _MOST_ALIKE, _FEWEST_PAIRS = 5, 5, 20
_LEAST_AGREEMENT = 0.3
"""Where likely duplicates agree on a column less than this, by Cohen's kappa, they show nothing about its values."""
_MADE_UP = (
    r"(?i)^(?:(?:no|not|test|default|dummy|placeholder|sample|blank|empty|unknown|none)(?:\W|$)"
    r"|no[_-]?\w*(?:mail|name|phone|page|reply|address)|anonymous$|withheld$|redacted$|refused$"
    r"|0?1\W*2\W*3\W*4[\W5-90]*$|1900$|\d{4}-(?:01-01|12-31)\b|(?:0?1[/.]0?1|31[/.]12|12/31)[/.]\d{4}$)"
)


class _Duplicates(NamedTuple):
    pairs: pl.DataFrame
    """One column's values in pairs of records that are likely to match, as `one` and `other`."""
    agreement: float
    """Cohen's kappa, among the pairs that have ordinary values."""


def _as_words(column: pl.Series) -> pl.Series:
    return digits(column) if column.dtype.is_numeric() else column


def with_blanks(table: pl.DataFrame, blanks: Mapping[str, Collection[str]]) -> pl.DataFrame:
    """Return the table with null in the place of these values, in those of these columns that it has."""
    columns = [table[name] for name in blanks if name in table.columns]
    return table.with_columns(blanked(each, _as_words(each).is_in(list(blanks[each.name]))) for each in columns)


def without_defaults(
    given: RecordSet, columns: Columns, notices: Notices, trained: TableReading | None = None
) -> RecordSet:
    """Blank the values in `columns.blanks`, and the defaults that are found in the other columns.

    For a `trained` model, they are sought in the columns that it compares, and those of its training are blank too.
    """
    table = attributes(given.table).select(pl.selectors.string() | pl.selectors.numeric())
    stated = {
        need_column(table.columns, name, given.origin, "columns.blanks"): own for name, own in columns.blanks.items()
    }
    blanks = stated
    if trained is None:
        unread = (SOURCE, IMAGE, columns.source, given.sourced, *columns.ignore)
        table = table.drop(filter(None, {find_column(table.columns, [name]) for name in unread}))
    else:
        blanks = (trained.blanks or {}) | stated
        table = only(table, [] if trained.blanks is None else list(trained.types))
    table = with_blanks(table, blanks)
    common = {column.name: _standing_out(column) for column in table}
    ordinary = with_blanks(table, {name: own for name, own in common.items() if own})
    for name in [name for name in table.columns if common[name] and name not in stated and blanks.get(name) != ()]:
        for value in _defaults(table[name], list(common[name]), ordinary.drop(name)):
            blanks[name] = (*blanks.get(name, ()), value)
            notices.add(
                f"{given.origin}: {common[name][value]:,} records have {value[:80]!r} as their {name!r}. "
                "It seems to be a form's default, and counts as blank. "
                f"If it is true, set `columns: {{blanks: {{{name}: []}}}}`."
            )
    return replace(given, table=with_blanks(given.table, blanks), blanks=blanks)


def _standing_out(column: pl.Series) -> dict[str, int]:
    """Return the values that are far commoner than the column's others, each with its number of records."""
    counts = _as_words(column).alias("value").drop_nulls().value_counts()
    if counts.height < _FEWEST_VALUES:
        return {}
    fewest = max(_TIMES_AS_COMMON * counts["count"].top_k(_ORDINARY_RANK).to_numpy().min(), _FEWEST_RECORDS)
    common = counts.filter(pl.col("count") >= fewest, pl.col("value") != "")
    return dict(common.sort("count", "value", descending=True).rows())


def _defaults(column: pl.Series, common: list[str], others: pl.DataFrame) -> list[str]:
    """Return those of a column's `common` values that are defaults. `others` has the other columns' ordinary values."""
    values = _as_words(column).alias("value")
    is_varied = values.n_unique() > values.count() / 4
    duplicates = list(_likely_duplicates(others, values, common))
    return [each for each in common if _looks_made_up(each, is_varied) or _predicts_nothing(each, duplicates, values)]


def _looks_made_up(value: str, is_varied: bool) -> bool:
    """Zero is a true count or amount, but no true value in a column where most records have one of their own."""
    characters = list(filter(str.isalnum, value))
    if (len(characters) > 3 and len(set(characters)) == 1) or (is_varied and value in ("0", "-1")):
        return True
    text = pl.Series([value])
    return plain(text).has_nulls() or text.str.contains(_MADE_UP).any()


def _alike(keys: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """Return the values, as `one` and `other`, of pairs of records that share keys which few others have."""
    is_filled = keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    rows = pl.DataFrame({"key": keys.hash_rows(), "one": values}).filter(is_filled)
    rows = rows.filter(pl.len().over("key") <= _MOST_ALIKE).drop_nulls().with_row_index()
    pairs = rows.join(rows.rename({"one": "other"}), on="key").filter(pl.col("index") != pl.col("index_right"))
    return pairs.select("one", "other")


def _kappa(pairs: pl.DataFrame) -> float:
    """Return Cohen's kappa: how much more often than by chance the two values of a pair agree."""
    if pairs.height < 2 * _FEWEST_PAIRS:
        return 0
    chance = float(((pairs["one"].unique_counts() / pairs.height) ** 2).sum())
    agreeing = pairs.filter(pl.col("one") == pl.col("other")).height / pairs.height
    return (agreeing - chance) / max(1 - chance, 1e-9)


def _likely_duplicates(others: pl.DataFrame, values: pl.Series, common: list[str]) -> Iterator[_Duplicates]:
    """Pair records by each one and each two of the `others` columns, and yield the pairings whose `values` agree."""
    varied = sorted(others.columns, key=lambda name: -others[name].n_unique())[:_KEY_COLUMNS]
    is_ordinary = ~pl.any_horizontal(pl.all().is_in(common))
    for names in [*combinations(varied, 1), *combinations(varied, 2)]:
        pairs = _alike(only(others, list(names)), values)
        if (agreement := _kappa(pairs.filter(is_ordinary))) >= _LEAST_AGREEMENT:
            yield _Duplicates(pairs.filter(pl.col("one").is_in(common)), agreement)


def _predicts_nothing(value: str, duplicates: list[_Duplicates], values: pl.Series) -> bool:
    """Whether a record's having this value tells far less of its duplicate's value than an ordinary value does.

    A true value, such as the town of half the table, tells as much: the duplicate has it too, or another spelling of
    it. A default tells nothing. The test takes the pairing with the most power, and allows for two standard errors.
    """
    own = [_Duplicates(each.pairs.filter(one=value), each.agreement) for each in duplicates]
    best = max(own, key=lambda each: each.agreement**2 * each.pairs.height, default=None)
    if best is None or best.pairs.height < _FEWEST_PAIRS:
        return False
    partners = best.pairs["other"].alias("value").value_counts(normalize=True, name="share")
    shares = partners.join(values.drop_nulls().value_counts(normalize=True, name="chance"), on="value")
    share, chance = shares["share"].to_numpy(), shares["chance"].to_numpy()
    error = np.sqrt(share * (1 - share) / best.pairs.height)
    return bool(np.max((share + 2 * error - chance) / (1 - chance)) < best.agreement / 2)
