"""How figures and names are written, so that every sentence, table and chart agrees with the others."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from rapidfuzz.distance import Prefix

Row = dict[str, Any]
MEASURE_MEANINGS = {
    "AP": "accuracy",
    "SP": "share called a match",
    "TPRP": "recall",
    "TNRP": "true negative rate",
    "FPRP": "false positive rate",
    "FNRP": "miss rate",
    "PPVP": "precision",
    "NPVP": "negative predictive value",
    "FDRP": "false discovery rate",
    "FORP": "false omission rate",
    "EO": "equalised odds",
}
ESCAPES = {
    chr(code): repr(chr(code))[1:-1]
    for codes in (range(10), range(11, 32), range(0x7F, 0xA0), range(0x202A, 0x202F), range(0x2066, 0x206A))
    for code in codes
}
"""The characters that steer a terminal or turn the direction of text, and the harmless spelling of each."""
_ESCAPING = str.maketrans(ESCAPES)
_LINE = 22
"""The characters in a line of a chart's label."""


def harmless(text: object) -> str:
    return str(text).translate(_ESCAPING)


def points(share: float | None) -> str:
    """Write a share in points out of 100. It takes more than one decimal where that would make it 0 or 100.

    >>> [points(share) for share in (0.6333, -0.0, 0.9996, -0.00004, None)]
    ['63.3', '0.0', '99.96', '-0.004', '-']
    """
    if share is None:
        return "-"
    value = round(100 * share, 6) + 0.0
    decimals = next(n for n in range(1, 7) if round(abs(value), n) not in (0, 100) or abs(value) in (0, 100))
    return f"{value:.{decimals}f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{points(share)}%"


def with_range(row: Row, name: str, unit: str = "") -> str:
    """Write a figure in points, and then its interval from the columns `<name>_low` and `<name>_high`."""
    if row[name] is None:
        return "undefined"
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return points(row[name]) + unit + ("" if low is None else f" ({points(low)} to {points(high)})")


def error_ratio(row: Row, unit: str = "") -> str:
    """Write a row's error ratio with its interval. It has no estimate where nothing outside the group goes wrong."""
    ratio, low, high = (row[f"error_ratio{end}"] for end in ("", "_low", "_high"))
    if ratio is None:
        return "-"
    if math.isinf(ratio):
        return f"at least {low:,.1f}{unit}"
    return f"{ratio:,.1f}{unit} " + (f"({low:,.1f} or more)" if math.isinf(high) else f"({low:,.1f} to {high:,.1f})")


def in_full(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def threshold_of(result: Row) -> str:
    """Write the threshold of a row of `results`, with every digit that its decisions depend on."""
    return in_full(result["short_threshold"])


def score_label(score: float) -> str:
    """Write a score or a point of a curve, to four digits of its distance from 0 or from 1.

    >>> [score_label(score) for score in (0.512345, 0.9999927, -5e-324, 1.0, 12.3456)]
    ['0.5123', '0.9999927', 'just below 0', '1', '12.35']
    """
    distance = min(abs(score), abs(1 - score))
    if 0 < distance < 1e-15:
        return f"just {'below' if score < round(score) else 'above'} {round(score)}"
    decimals = max(3 - math.floor(math.log10(distance)), 0) if distance else 0
    return in_full(round(score, decimals))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Write a number with its noun, such as `1 match` or `1,200 matches`."""
    return f"{number:,} {noun if number == 1 else plural or noun + ('es' if noun.endswith('ch') else 's')}"


def shortened(text: str, length: int, mark: str) -> str:
    return text[:length] + mark if len(text) > length else text


def listed(names: Sequence[str], most: int = 6) -> str:
    """Join names as a sentence does, and count those past the first `most`.

    >>> listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a, b and c', 'a, b and 2 more')
    """
    parts = [*names] if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def group_name() -> pl.Expr:
    """Name each row's group, such as `country: Peru`, or `country: Chile with Peru` under the pairwise lens."""
    ordered = pl.col("lens") == "ordered-pairwise"
    first = (
        pl.when(ordered)
        .then(pl.col("group") + " (left)")
        .otherwise(pl.concat_str("group", " (" + pl.col("side") + ")", ignore_nulls=True))
    )
    second = pl.when(ordered).then(pl.col("other_group") + " (right)").otherwise("other_group")
    both = pl.concat_str(first, second, separator=" with ", ignore_nulls=True)
    return pl.format("{}: {}", "attribute", both).fill_null("all pairs")


def chart_labels(names: Iterable[str]) -> dict[str, str]:
    """Give each name a label of two short lines at most. Names that start alike keep the part where they differ."""
    ordered = sorted(set(names))
    labels = {}
    taken = Counter[str]()
    for number, name in enumerate(ordered):
        lines = textwrap.wrap(name, _LINE)
        if len(lines) > 2:
            rivals = ordered[max(number - 1, 0) : number] + ordered[number + 1 : number + 2]
            shared = max((Prefix.similarity(name, other) for other in rivals), default=0)
            start = min(max(shared - _LINE // 2, _LINE), len(name) - _LINE)
            lines = [
                shortened(name[:start], _LINE, "…"),
                shortened(name[start:], _LINE, "…"),
            ]
        label = "\n".join(lines)
        taken[label] += 1
        labels[name] = f"{label} #{taken[label]}" if taken[label] > 1 else label
    return labels


def roughly(count: int) -> str:
    """Write a rough count with two significant digits."""
    return f"{round(count, 2 - len(str(count))):,}"
