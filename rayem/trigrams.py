"""Character trigrams. They outnumber all other tokens, so a compiled loop cuts them, and none becomes a string."""

import numpy as np
import polars as pl

from rayem.compiled import Ints, kernel

_CHINESE_FOLLOWS, _ROW_ENDS = ord("\t"), ord("\n")
_BITS = 21
"""A character has this many. Three in one number sort as their text does."""


def trigrams(spelled: pl.Expr, text: pl.Expr) -> pl.Expr:
    """Stand for the trigrams of `spelled`, which has no tab or line break, and the Chinese characters of `text`.

    One of those says about as much as three letters. `vocabulary_and_matrix` takes the result as it takes a list.
    """
    return spelled + chr(_CHINESE_FOLLOWS) + text.str.replace_all(r"\P{Han}+", "") + chr(_ROW_ENDS)


def trigram_entries(written: pl.Series) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """Return the sorted vocabulary of what `trigrams` wrote, and the row and the place in it of each token."""
    keys, rows, numbers = _numbered(np.frombuffer(written.str.join().item().encode("utf-32-le"), np.int32))
    order = keys.argsort()
    letters = keys[order, None] >> np.array([2 * _BITS, _BITS, 0]) & (1 << _BITS) - 1
    vocabulary = pl.Series("token", letters.astype(np.uint32).view("U3").ravel(), pl.String)
    return vocabulary, rows, order.argsort().astype(np.int32)[numbers]


@kernel
def _numbered(letters: Ints) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct tokens in the order in which they come, and each token's row and number among those."""
    size = 16
    while size < 2 * len(letters):
        size *= 2
    slots, keys = np.zeros(size, np.int32), np.empty(len(letters) + 1, np.int64)
    rows, numbers = np.empty(len(letters), np.int32), np.empty(len(letters), np.int32)
    row = run = last_three = count = distinct = 0
    is_chinese = False
    for letter in letters:
        if letter in (_CHINESE_FOLLOWS, _ROW_ENDS):
            row, run, is_chinese = row + (letter == _ROW_ENDS), 0, letter == _CHINESE_FOLLOWS
            continue
        run, last_three = run + 1, (last_three & (1 << 2 * _BITS) - 1) << _BITS | letter
        if run < 3 and not is_chinese:
            continue
        key = np.int64(letter) << 2 * _BITS if is_chinese else last_three
        slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & size - 1
        while slots[slot] and keys[slots[slot]] != key:
            slot = slot + 1 & size - 1
        if not slots[slot]:
            distinct += 1
            slots[slot], keys[distinct] = distinct, key
        rows[count], numbers[count] = row, slots[slot] - 1
        count += 1
    return keys[1 : distinct + 1], rows[:count], numbers[:count]
