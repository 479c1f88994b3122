"""Features that look for one record's model numbers, quantities and words anywhere in the other record's text.

Sellers place spaces and hyphens as they like, and name a product in one field or another, so sets of tokens miss that
`SH 11` is `SH11`. Two variants of a product also share nearly every token, and differ in a letter of the model number.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from rayem.comparing.plain import plain_table
from rayem.matchers.base import Pairs
from rayem.matchers.features.column_kinds import Column
from rayem.matchers.features.sought_tokens import KIND_END, TOKEN_END, found_tokens, nearest_miss
from rayem.matchers.features.token_sets import WeightedSets, token_step
from rayem.matchers.steps import Arrays, Step
from rayem.ragged import Ragged
from rayem.text import codes, folded

_START, _MOST_TOKENS = 200, 24
"""Tokens come from this many characters at the start of a value, and at most this many of each kind are sought."""
_VARIED = 0.8
"""A naming column has at least this share of the distinct values of the column that has the most."""
_QUANTITY = r'\d+(?:[.,]\d+)?[ -]?(?:[a-z]{1,5}\b|["”″%])'


def naming_column(records: pl.DataFrame, columns: list[Column]) -> Column | None:
    """Return the column that names the records, such as a title.

    Of the columns of free text that most records fill with a value of their own, it is the one with the shortest.
    """
    free = [each for each in columns if each.kind in ("short", "long") and not each.amounts]
    values = {each.name: records[each.name].cast(pl.String).drop_nulls().unique() for each in free}
    most = max(map(len, values.values()), default=0)
    varied = [each for each in free if len(values[each.name]) >= _VARIED * most]
    return min(varied, key=lambda each: values[each.name].str.len_chars().to_numpy().mean(), default=None)


def has_model_numbers(names: pl.Series) -> bool:
    """Tell whether a quarter of these names have a word of letters and digits, as those of products do."""
    return bool(folded(names).str.contains(r"[a-z]-?\d|\d[a-z]").sum() >= len(names) / 4)


class ModelNumbers:
    """The features of the tokens of one column, which are sought in the text of all the `columns`."""

    def __init__(self, main: Column, columns: list[Column]) -> None:
        texts = [each.name for each in columns if each.kind != "number"]
        start = folded(pl.col(main.name)).str.head(_START)
        found = start.str.extract_all(_QUANTITY)
        quantities = _first(
            found.list.eval(pl.element().str.replace_all("[ -]", "").str.replace(",", ".", literal=True))
        )
        units = quantities.list.eval(pl.element().str.strip_chars_start("0123456789."))
        self._sought = Step("sought", partial(_sought, main, texts), repr((main.name, main.plain, texts)))
        self.steps = [self._sought, token_step(quantities, main.plain), token_step(units, main.plain)]

    def features(self, pairs: Pairs) -> Iterator[np.ndarray]:
        """Yield features that are the same with the two records swapped."""
        records, left, right = pairs.records, pairs.left_rows, pairs.right_rows
        tokens: Ragged = records.prepared(self._sought)["tokens"]
        text: Ragged = records.prepared(self._sought)["text"]
        forth, not_in_right = found_tokens(*tokens.bounds(left), tokens.values, *text.bounds(right), text.values)
        back, not_in_left = found_tokens(*tokens.bounds(right), tokens.values, *text.bounds(left), text.values)
        for kind in range(3):
            yield from np.fmin(forth[kind], back[kind])
            yield from np.fmax(forth[kind], back[kind])
            if not kind:
                yield nearest_miss(not_in_right, not_in_left, tokens.values)
        sets = (
            records.once((step.depends_on, "sets"), partial(WeightedSets, records, step)) for step in self.steps[1:]
        )
        agreeing, units = (each.shared(left, right)[0].astype(np.float32) for each in sets)
        yield agreeing
        yield units - agreeing


def _first(tokens: pl.Expr) -> pl.Expr:
    return tokens.list.unique(maintain_order=True).list.head(_MOST_TOKENS)


def _sought(main: Column, texts: list[str], records: pl.DataFrame) -> Arrays:
    """Return each record's text, and its codes, numbers and words in one row, as UTF-8."""
    records = pl.DataFrame([records[name] for name in texts])
    start = folded(pl.col(main.name)).str.head(_START)
    kinds = codes(start), start.str.extract_all(r"\d+"), start.str.extract_all(r"[\p{L}--\p{Han}]{2,}|\p{Han}{2}")
    written = (plain_table(records) if main.plain else records).select(
        tokens=pl.concat_str(_first(each).list.join(chr(TOKEN_END)) + chr(KIND_END) for each in kinds),
        text=pl.concat_str(folded(pl.nth(place)) for place in range(len(texts))).str.replace_all(r"[\W_]+", ""),
    )
    return {
        each.name: Ragged(np.append(0, np.cumsum(each.str.len_bytes(), dtype=np.int64)), _bytes(each))
        for each in written
    }


def _bytes(texts: pl.Series) -> np.ndarray:
    return np.frombuffer(texts.str.join().item().encode(), np.uint8)
