"""The setting `columns`, by which a matcher reads only some of the attributes."""

import polars as pl

from rayem.datasets.formats.tables import need_column
from rayem.schema import only
from rayem.settings import Listed, Settings


def chosen_columns(attributes: pl.Schema, names: tuple[str, ...] | None) -> list[str]:
    """The attributes that a matcher's `columns` setting names; all of them without it."""
    if names is None:
        return attributes.names()
    return [need_column(attributes, name, "The matchers' attributes", "the setting `columns`") for name in names]


def joined_text(records: pl.DataFrame, names: tuple[str, ...] | None, tokens: int) -> pl.Series:
    """Each record's chosen columns as one text, cut to well over what so many tokens can hold."""
    chosen = only(records, chosen_columns(records.schema, names))
    joined = pl.concat_str([column.cast(pl.String) for column in chosen], separator=" ", ignore_nulls=True)
    return pl.select(joined.str.head(20 * tokens)).to_series()


class ColumnSettings(Settings):
    columns: Listed[str] | None = None
    """The attributes that this matcher reads, of those that the sweep offers."""

    def chosen(self, records: pl.DataFrame) -> pl.DataFrame:
        """The records with only those attributes."""
        return only(records, chosen_columns(records.schema, self.columns))
