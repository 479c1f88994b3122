"""Records as a reviewer sees them: whole, and with no score."""

from functools import cached_property
from typing import Any

import polars as pl

from rayem.datasets.formats.tables import find_column
from rayem.datasets.pictures import Pictures, pictures_of
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.values import as_text
from rayem.reporting.mistakes import TOKEN
from rayem.resolution.table import Table
from rayem.schema import IMAGE, RECORD_ID

_PICTURE_PIXELS = 480


class Cards:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns = [table.column(name) for name in (RECORD_ID, *table.given.attribute_names)]

    def records(self, rows: list[int]) -> pl.DataFrame:
        """Return whole records, with their ids and any source. Their entities are no part of them."""
        return with_own_ids(pl.DataFrame([column.gather(rows) for column in self._columns]))

    def shown(self, rows: list[int]) -> dict[str, Any]:
        """Each value is a list of pieces of text, and says of each whether the other record lacks it.

        A column that is blank in both records is left out.
        """
        fields = []
        for column in self.records(rows).drop(pl.selectors.binary()):
            texts = as_text(column).fill_null("").to_list()
            others = texts if column.name == RECORD_ID else texts[::-1]
            if any(texts):
                fields.append({"name": column.name, "values": list(map(_marked, texts, others))})
        return {"fields": fields, "pictures": rows if self._pictures else []}

    @cached_property
    def _pictures(self) -> Pictures | None:
        table = self._table
        image = find_column(table.given.table.columns, [IMAGE])
        if table.images is None and not (image and table.column(image).dtype == pl.Binary):
            return None
        return pictures_of(pl.DataFrame(table.column(image or RECORD_ID)), table.images, table.origin)

    def picture(self, row: int) -> bytes | None:
        if self._pictures is None or not 0 <= row < self._table.height:
            return None
        return self._pictures.thumbnail(row, _PICTURE_PIXELS)


def _marked(text: str, other: str) -> list[tuple[str, bool]]:
    theirs = set(TOKEN.findall(other.casefold()))
    return [(token, token.isalnum() and token.casefold() not in theirs) for token in TOKEN.findall(text)]
