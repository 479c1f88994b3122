"""Each record's value as it is spelled, and the edit distances between the two values of a pair."""

from functools import partial

import numpy as np
import polars as pl

from rayem.comparing.quantities import digits
from rayem.compiled import Ints, Longs, kernel
from rayem.matchers.base import Pairs
from rayem.matchers.features.column_kinds import Column
from rayem.matchers.steps import Arrays, Step
from rayem.ragged import Ragged
from rayem.text import folded

_LETTERS = 100
"""Only the start of a value is compared. The kernel has room for 128 letters."""


def spelling_step(column: Column) -> Step:
    return Step("spelling", partial(_spelled, column), repr((column.name, column.plain, column.codes)))


def _spelled(column: Column, records: pl.DataFrame) -> Arrays:
    values = column.compared(records[column.name])
    text = folded(digits(values) if column.codes else values).str.head(_LETTERS)
    letters = np.frombuffer(text.str.join().item().encode("utf-32-le"), np.int32)
    return {"letters": Ragged(np.append(0, np.cumsum(text.str.len_chars().to_numpy(), dtype=np.int64)), letters)}


def edit_distances(pairs: Pairs, step: Step) -> np.ndarray:
    """Return three rows: the Levenshtein distance, the same as a similarity, and the Jaro-Winkler similarity.

    They equal RapidFuzz's, and are NaN where either value is blank.
    """
    spelled: Ragged = pairs.records.prepared(step)["letters"]
    alphabet = pairs.records.once((step.depends_on, "alphabet"), lambda: int(spelled.values.max(initial=0)) + 1)
    return _distances(*spelled.bounds(pairs.left_rows), *spelled.bounds(pairs.right_rows), spelled.values, alphabet)


@kernel
def _distances(
    left_starts: Longs, left_ends: Longs, right_starts: Longs, right_ends: Longs, letters: Ints, alphabet: int
) -> np.ndarray:
    """A set of places in the left value is two words of bits, as in Myers (1999) and Hyyrö (2003)."""
    figures = np.full((3, len(left_starts)), np.nan, np.float32)
    zero, one = np.uint64(0), np.uint64(1)
    places_of = np.zeros((alphabet, 2), np.uint64)
    steps, matched_letters = np.empty(128, np.int64), np.empty(128, np.int32)
    free, matched = np.empty(2, np.uint64), np.empty(2, np.uint64)
    for pair in range(len(left_starts)):
        left, right = letters[left_starts[pair] : left_ends[pair]], letters[right_starts[pair] : right_ends[pair]]
        longer, shorter = max(len(left), len(right)), min(len(left), len(right))
        prefix = 0
        while prefix < shorter and left[prefix] == right[prefix]:
            prefix += 1
        if not shorter:
            continue
        if prefix == longer:
            figures[0, pair], figures[1, pair], figures[2, pair] = 0, 1, 1
            continue
        for place in range(len(left)):
            places_of[left[place], place >> 6] |= one << np.uint64(place & 63)

        # Levenshtein: `steps` has the differences along the last row of the table that is filled so far.
        steps[: len(right)] = 1
        for word in range((len(left) + 63) >> 6):
            last = np.uint64(min(len(left) - 64 * word, 64) - 1)
            rises, falls = ~zero, zero
            for place in range(len(right)):
                rose, fell = np.uint64(steps[place] > 0), np.uint64(steps[place] < 0)
                equal = places_of[right[place], word] | fell
                level = (((equal & rises) + rises) ^ rises) | equal | falls
                up, down = falls | ~(level | rises), level & rises
                steps[place] = np.int64(up >> last & one) - np.int64(down >> last & one)
                up, down = up << one | rose, down << one | fell
                rises, falls = down | ~(level | up), up & level
        distance = len(left)
        for place in range(len(right)):
            distance += steps[place]
        figures[0, pair], figures[1, pair] = distance, 1 - distance / longer

        # Jaro: each right letter takes the first equal left letter that is free and within reach.
        reach, matches = max(longer // 2 - 1, 0), 0
        free[0], free[1] = (one << np.uint64(reach)) - one, zero
        matched[0], matched[1] = zero, zero
        for place in range(len(right)):
            entering, leaving = place + reach, place - reach - 1
            if entering < len(left):
                free[entering >> 6] |= one << np.uint64(entering & 63)
            if leaving >= 0:
                free[leaving >> 6] &= ~(one << np.uint64(leaving & 63))
            word = 0 if len(left) <= 64 or places_of[right[place], 0] & free[0] else 1
            equal = places_of[right[place], word] & free[word]
            first = equal & (~equal + one)
            free[word] ^= first
            matched[word] |= first
            matched_letters[matches] = right[place]
            matches += first != zero
        turn, transposed = 0, 0
        for place in range(len(left)):
            is_matched = matched[place >> 6] >> np.uint64(place & 63) & one != zero
            transposed += is_matched & (left[place] != matched_letters[turn])
            turn += is_matched
            places_of[left[place], place >> 6] = zero
        jaro = (matches / len(left) + matches / len(right) + (matches - transposed // 2) / max(matches, 1)) / 3
        figures[2, pair] = jaro + min(prefix, 4) * 0.1 * (1 - jaro) if jaro > 0.7 else jaro
    return figures
