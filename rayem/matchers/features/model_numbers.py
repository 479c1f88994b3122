"""Features that look for one record's model numbers, quantities and words anywhere in the other record's text.

Sellers place spaces and hyphens as they like, and name a product in one field or another, so sets of tokens miss that
`SH 11` is `SH11`. Two variants of a product also share nearly every token, and differ in a letter of the model number.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from rayem.comparing.plain import plain_table
from rayem.compiled import Bytes, Longs, kernel
from rayem.matchers.base import Pairs
from rayem.matchers.features.column_kinds import Column
from rayem.matchers.features.token_sets import WeightedSets, token_step
from rayem.matchers.steps import Arrays, Step
from rayem.ragged import Ragged
from rayem.text import codes, folded

_START, _MOST_TOKENS = 200, 24
"""Tokens come from this many characters at the start of a value, and at most this many of each kind are sought."""
_MOST_RIVALS = 6
_TOKEN_END, _KIND_END = ord(" "), ord("\n")
"""Neither is in any token, or in the text that is searched."""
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
        tokens, text = (records.prepared(self._sought)[name] for name in ("tokens", "text"))
        forth, not_in_right = _found(*tokens.bounds(left), tokens.values, *text.bounds(right), text.values)
        back, not_in_left = _found(*tokens.bounds(right), tokens.values, *text.bounds(left), text.values)
        for kind in range(3):
            yield from np.fmin(forth[kind], back[kind])
            yield from np.fmax(forth[kind], back[kind])
            if not kind:
                yield _nearest_miss(not_in_right, not_in_left, tokens.values)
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
        tokens=pl.concat_str(_first(each).list.join(chr(_TOKEN_END)) + chr(_KIND_END) for each in kinds),
        text=pl.concat_str(folded(pl.nth(place)) for place in range(len(texts))).str.replace_all(r"[\W_]+", ""),
    )
    return {
        each.name: Ragged(np.append(0, np.cumsum(each.str.len_bytes(), dtype=np.int64)), _bytes(each))
        for each in written
    }


def _bytes(texts: pl.Series) -> np.ndarray:
    return np.frombuffer(texts.str.join().item().encode(), np.uint8)


@kernel
def _found(
    starts: Longs, ends: Longs, tokens: Bytes, text_starts: Longs, text_ends: Longs, texts: Bytes
) -> tuple[np.ndarray, np.ndarray]:
    """Look for each pair's tokens in its text. Return four rows of figures for each kind, and the first missing codes.

    The figures are the number of missing tokens, the length of the longest missing and of the longest found one, and
    the share of the tokens' characters that were found. A missing code is given by its start and its end.
    All tokens are sought at once, with a bit for each of their bytes (Baeza-Yates and Gonnet, 1992).
    """
    figures, missing = np.zeros((3, 4, len(starts)), np.float32), np.zeros((len(starts), _MOST_RIVALS, 2), np.int64)
    zero, one, last = np.uint64(0), np.uint64(1), np.uint64(63)
    places_of, reached = np.zeros(256, np.uint64), np.empty(np.max(np.append(ends - starts, 0)) // 64 + 1, np.uint64)
    carried = np.empty(np.max(np.append(text_ends - text_starts, 0)) + 1, np.uint64)
    for pair in range(len(starts)):
        own, text = tokens[starts[pair] : ends[pair]], texts[text_starts[pair] : text_ends[pair]]
        carried[: len(text)] = 0
        for word in range((len(own) + 63) >> 6):
            part, firsts = own[64 * word : 64 * word + 64], zero
            for place in range(len(part)):
                places_of[part[place]] |= one << np.uint64(place)
                firsts |= np.uint64(word + place == 0 or own[64 * word + place - 1] <= _TOKEN_END) << np.uint64(place)
            matched = seen = zero
            for place in range(len(text)):
                entering, carried[place] = carried[place], matched >> last
                matched = (matched << one | entering | firsts) & places_of[text[place]]
                seen |= matched
            reached[word] = seen
            for place in range(len(part)):
                places_of[part[place]] = zero

        kind = length = total = found = rivals = 0
        for place in range(len(own)):
            if own[place] > _TOKEN_END:
                length += own[place] & 0xC0 != 0x80
                continue
            if length and reached[place - 1 >> 6] >> np.uint64(place - 1 & 63) & one:
                found += length
                figures[kind, 2, pair] = max(figures[kind, 2, pair], length)
            elif length:
                if kind == 0 and rivals < _MOST_RIVALS:
                    missing[pair, rivals, 0], missing[pair, rivals, 1] = (
                        starts[pair] + place - length,
                        starts[pair] + place,
                    )
                    rivals += 1
                figures[kind, 0, pair] += 1
                figures[kind, 1, pair] = max(figures[kind, 1, pair], length)
            total, length = total + length, 0
            if own[place] == _KIND_END:
                figures[kind, 3, pair] = found / total if total else np.nan
                kind, total, found = kind + 1, 0, 0
    return figures, missing


@kernel
def _nearest_miss(left: Longs, right: Longs, tokens: Bytes) -> np.ndarray:
    """Return the greatest Levenshtein similarity of two codes that each only one record has. Near 1, they are variants."""
    likeness = np.full(len(left), np.nan, np.float32)
    distances = np.empty(np.max(np.append(right[:, :, 1] - right[:, :, 0], 0)) + 1, np.int64)
    for pair in range(len(left)):
        for first in range(_MOST_RIVALS):
            one = tokens[left[pair, first, 0] : left[pair, first, 1]]
            for second in range(_MOST_RIVALS if len(one) else 0):
                other = tokens[right[pair, second, 0] : right[pair, second, 1]]
                if not len(other):
                    break
                for column in range(len(other) + 1):
                    distances[column] = column
                for row in range(len(one)):
                    diagonal, distances[0] = row, row + 1
                    for column in range(len(other)):
                        changed, diagonal = diagonal + (one[row] != other[column]), distances[column + 1]
                        distances[column + 1] = min(changed, diagonal + 1, distances[column] + 1)
                own = 1 - distances[len(other)] / max(len(one), len(other))
                likeness[pair] = own if first + second == 0 else max(likeness[pair], own)
    return likeness
