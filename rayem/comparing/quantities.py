"""The quantities that a column stands for, whether it holds numbers or text: amounts, dates, and codes of digits."""

from collections.abc import Sequence

import polars as pl

_AMOUNT = r"^[^\w-]{0,4}(-?\d[\d,]{0,17}(?:\.\d+)?)\D{0,6}$"
_DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
"""A date's parts are joined by hyphens before it is parsed. `%B` also reads a month's short name."""
_TIME = r"(?i)[ T]+(\d\d?):(\d\d)(?::(\d\d))?[\d.]* ?([ap]m)?[ \w:+-]{0,7}$"
_YEARS = (1000, 2200)
_MOSTLY = 0.8
"""A column holds a kind of quantity if more than this share of its values are of that kind."""
_JUDGED = 2000
"""A column's date formats are judged on this many of its values."""
_SHORTEST_CODE, _LONG_CODE = 4, 7


def amount(column: pl.Series) -> pl.Series:
    """Return the number in each value, or null where there is none or there are several."""
    if column.dtype == pl.String:
        column = column.str.extract(_AMOUNT).str.replace_all(",", "", literal=True)
    return column.cast(pl.Float64, strict=False)


def holds_amounts(column: pl.Series) -> bool:
    """Whether a column's text is mostly one number with a unit, such as `$1,299.00` or `12 oz`."""
    return column.dtype == pl.String and amount(column).count() > _MOSTLY * column.count()


def digits(column: pl.Series) -> pl.Series:
    """Return numbers as text, and whole ones without a decimal point."""
    return column.cast(pl.String).str.strip_suffix(".0")


def holds_codes(column: pl.Series) -> bool:
    """Whether a column's numbers may be codes, such as postcodes or phones: whole, and long or mostly of one length."""
    if not column.dtype.is_numeric() or not column.count():
        return False
    text = digits(column.drop_nulls())
    if not text.str.contains(r"^\d+$").all():
        return False
    lengths = text.str.len_bytes().sort()
    usual = lengths[len(lengths) // 2]
    return bool(usual >= _LONG_CODE or (usual >= _SHORTEST_CODE and (lengths == usual).sum() > _MOSTLY * len(lengths)))


def days(column: pl.Series, formats: Sequence[str]) -> pl.Series:
    """Return each date as days since 1970, by the first of the formats that fits it. A time of day is a fraction."""
    text = digits(column).str.head(50)
    date = text.str.replace(_TIME, "").str.replace_all(r"[ ,./]+", "-")
    parsed = pl.select(pl.coalesce(date.str.to_date(each, strict=False) for each in formats)).to_series()
    whole_days = parsed.cast(pl.Float64).set(~parsed.dt.year().is_between(*_YEARS).fill_null(False), None)
    if not text.str.contains(":", literal=True).any():
        return whole_days
    *clock, half = text.str.extract_groups(_TIME).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64, strict=False).fill_null(0) for part in clock)
    hours = (hours % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Int8)).fill_null(hours)
    return whole_days + (hours + (minutes + seconds / 60) / 60) / 24


def date_formats(column: pl.Series) -> tuple[str, ...]:
    """Return the formats to read a column's dates by, the one that fits most first. Other columns get none."""
    values = column.drop_nulls()
    values = values.gather_every(len(values) // _JUDGED + 1)
    if column.dtype.is_float() or days(values, _DATE_FORMATS).count() <= _MOSTLY * len(values):
        return ()
    return tuple(sorted(_DATE_FORMATS, key=lambda each: days(values, [each]).null_count()))


def quantities(column: pl.Series) -> pl.Series | None:
    """Return the column's dates, numbers or amounts as floats, or None if it holds other text."""
    if formats := date_formats(column):
        return days(column, formats)
    return amount(column).fill_nan(None) if column.dtype.is_numeric() or holds_amounts(column) else None
