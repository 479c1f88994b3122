"""How to read the user's files, and what their columns mean."""

import codecs
from typing import Annotated, Literal

from pydantic import Field, field_validator

from rayem.settings import Listed, Settings


class ReadOptions(Settings):
    encoding: str = "utf-8"
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try cp1252, gb18030 or utf-16.") from None


class Columns(Settings):
    """None leaves a column to its usual names."""

    id: str | None = None
    entity: str | None = None
    text: Listed[str] | None = None
    ignore: Listed[str] = ()
    source: str | None = None
    label: str | None = None
    score: str | None = None
    left_id: str | None = None
    right_id: str | None = None
