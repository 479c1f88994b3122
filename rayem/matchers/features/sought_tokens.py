"""The compiled loops that look for one record's tokens in another's text."""

import numpy as np

from rayem.compiled import Bytes, Longs, kernel

_MOST_RIVALS = 6
TOKEN_END, KIND_END = ord(" "), ord("\n")
"""Neither is in any token, or in the text that is searched."""


@kernel
def found_tokens(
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
                firsts |= np.uint64(word + place == 0 or own[64 * word + place - 1] <= TOKEN_END) << np.uint64(place)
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
            if own[place] > TOKEN_END:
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
            if own[place] == KIND_END:
                figures[kind, 3, pair] = found / total if total else np.nan
                kind, total, found = kind + 1, 0, 0
    return figures, missing


@kernel
def nearest_miss(left: Longs, right: Longs, tokens: Bytes) -> np.ndarray:
    """Return the greatest Levenshtein similarity of two codes that each only one record has. Variants have near 1."""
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
