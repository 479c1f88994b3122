"""Read each column as blocking does: as text, as numbers, and as the ranges that those lie in.

That takes figures of the whole column, such as its ranks. So each column is one piece of work.
"""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import partial

import numpy as np
import polars as pl

from rayem.comparing.information import told_by, too_little
from rayem.comparing.plain import blanked, plain
from rayem.comparing.quantities import digits, holds_codes, quantities
from rayem.storage.shards import Loader
from rayem.text import folded
from rayem.workspace import Buckets, Store, Workspace

TITLE = "Tokenising"
TEXT = "text"
_NARROWEST_RANGE, _RANGE_GROWTH, _MOST_RANGES = 8, 4, 5
"""The ranges that a quantity lies in hold 8 records, 32, 128 and so on, in up to five sizes."""


class Turn(IntEnum):
    """Among tokens that are equally rare, a query reads these kinds in this order."""

    NUMBER = auto()
    TEXT = auto()
    NUMBER_IN_TEXT = auto()
    RANGE = auto()


@dataclass(frozen=True, eq=False)
class Numbered:
    """Tokens of which a record has one at most. Its number is in the column `name`."""

    name: str
    turn: Turn
    weight: float
    counts: np.ndarray
    """The number of records that have each token."""


@dataclass(frozen=True, eq=False)
class ReadColumn:
    shards: Buckets
    """Each has the folded `TEXT`, where the column is text, and the columns that `numbered` names."""
    text_weight: float | None
    numbered: list[Numbered]
    text_variety: float
    """How well the column tells records apart, or 0 if it holds quantities."""


def read_columns(workspace: Workspace, table: pl.DataFrame, cut: list[slice], plain_values: bool) -> list[ReadColumn]:
    """With `plain_values`, a record that says nothing has no token. Without, every value counts as it is written."""
    store = workspace.store
    loaders = [store.keep(column.to_frame()) for column in table]
    is_silent = None
    if plain_values:
        loaders, told = map(list, zip(*workspace.map(partial(_plain, store), loaders, TITLE), strict=True))
        is_silent = too_little(sum((load().to_series().to_numpy() for load in told), np.zeros(table.height)))
    columns = workspace.map(partial(_read, store, cut, is_silent), loaders, TITLE)
    # The better the text tells records apart, the less it says that two prices or dates are merely close.
    share = 1 / max(sum(column.text_variety for column in columns), 1)
    return [replace(each, numbered=[_scaled(share, own) for own in each.numbered]) for each in columns]


def _scaled(share: float, tokens: Numbered) -> Numbered:
    return replace(tokens, weight=float(np.float32(tokens.weight)) * share) if tokens.turn is Turn.RANGE else tokens


def _plain(store: Store, load: Loader) -> tuple[Loader, Loader]:
    column = plain(load().to_series())
    return store.keep(column.to_frame()), store.keep(pl.DataFrame({"told": told_by(column)}))


def _read(store: Store, cut: list[slice], is_silent: np.ndarray | None, load: Loader) -> ReadColumn:
    column = load().to_series()
    tokens: list[tuple[Turn, float, pl.Series]] = []
    text_variety = 0.0
    if is_silent is not None:
        column = blanked(column, pl.Series(is_silent))
        if (numbers := quantities(column)) is None:
            text_variety = _variety(column)
        else:
            variety = _variety(numbers)
            tokens += [(Turn.RANGE, variety, each) for each in _ranges(numbers)]
        if numbers is not None and column.dtype == pl.String and (numbers % 1 != 0).sum() > numbers.count() / 2:
            # Two prices or times that merely share some digits are not alike.
            tokens.append((Turn.NUMBER_IN_TEXT, variety, _distinct_numbers(numbers)))
            column = blanked(column, numbers.is_not_null())
        elif holds_codes(column):
            column = digits(column)

    text = None if column.dtype.is_numeric() else folded(column).alias(TEXT)
    if text is None:
        tokens.append((Turn.NUMBER, _variety(column), _distinct_numbers(column)))
    kept = [own.cast(pl.Int32).alias(str(place)) for place, (_, _, own) in enumerate(tokens)]
    numbered = [
        Numbered(own.name, turn, weight, np.bincount(own.drop_nulls()).astype(np.int32))
        for (turn, weight, _), own in zip(tokens, kept, strict=True)
    ]
    shards = store.in_spans(pl.DataFrame(kept if text is None else [text, *kept]), cut)
    return ReadColumn(shards, None if text is None else _variety(text), numbered, text_variety)


def _variety(column: pl.Series) -> float:
    """Return a column's weight: 1 where every value differs, and little for a category."""
    return float(np.log1p(column.n_unique()) / np.log1p(max(len(column), 1)))


def _distinct_numbers(column: pl.Series) -> pl.Series:
    return (column.fill_nan(None) if column.dtype.is_float() else column).rank("dense")


def _ranges(numbers: pl.Series) -> list[pl.Series]:
    """Return the ranges that each number lies in. The closer two numbers are, the more ranges they share.

    The ranges are cut by rank, so that they need no unit. Each size is cut twice, half a range apart, so that two close
    numbers on either side of one cut share the other's range.
    """
    ranks, filled = numbers.rank("average"), numbers.count()
    ties = filled / max(numbers.drop_nulls().n_unique(), 1)
    sizes = _NARROWEST_RANGE * _RANGE_GROWTH ** np.arange(_MOST_RANGES)
    # A range that holds one value would only repeat that value's token.
    useful = sizes[(sizes > 2 * ties) & (sizes <= filled / 4)].tolist()
    return [((ranks + shift) // size).cast(pl.Int32) for size in useful for shift in (0, size / 2)]
