"""How to read the user's files, and what their columns mean."""

import codecs
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from rayem.settings import Listed, Settings


def _reading_no_table(derived: dict[str, str | dict[str, str]]) -> dict[str, str | dict[str, str]]:
    """Polars opens a file while it parses a query, so the text is checked first, quoted parts and all."""
    for name, own in derived.items():
        for expression in own.values() if isinstance(own, dict) else [own]:
            if found := re.search(r"(?i)\bselect\b|read_(?:csv|ipc|json|ndjson|parquet)|\bread_\w+\s*\(", expression):
                raise ValueError(f"{name!r} may read only its record's columns, so it cannot have {found[0]!r} in it.")
    return derived


Derived = Annotated[dict[str, str | dict[str, str]], AfterValidator(_reading_no_table)]


class ReadOptions(Settings):
    encoding: str = "utf-8"
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelled_out(cls, delimiter: object) -> object:
        return "\t" if delimiter in ("\\t", "tab") else delimiter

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
    weight: str | None = None
    left_id: str | None = None
    right_id: str | None = None
    aliases: dict[str, Listed[str]] = Field(default_factory=dict)
    """This maps a column's name to the names that the same column has in other tables."""
    derived: Derived = Field(default_factory=dict)
    """This maps a new column's name to its Polars SQL expression, or to an expression for each of some sources."""
    blanks: dict[str, Listed[str]] = Field(default_factory=dict)
    """This maps a column's name to its values that mean nothing. In other columns, a form's defaults are sought."""
    blank_entity: Literal["alone", "unknown"] | None = None
    """What a missing entity id means: the record matches nothing, or nobody has reviewed it."""
    one_to_one: bool = False
    """Whether no cluster may hold two records of one source."""
    within_sources: bool = False
    """Whether two records of one source are paired and counted too."""
    placeholders: Listed[str] | None = None
    """The entity ids that stand for a missing one. By default, a word such as `NA` if it is by far the commonest."""
    id_spaces: Literal["one", "two"] | None = None
    """Whether an id names one record on both sides of a pair file, or each side is a table with ids of its own."""

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        if self.within_sources and self.one_to_one:
            raise ValueError("--within-sources merges records of one source, and --one-to-one forbids that. Give one.")
        return self


class TableReading(Settings):
    """How a model's table was read. A later table is read the same way, unless its command says otherwise.

    The encoding is no part of it, since a wrong one garbles the text without an error.
    """

    id: str | None = None
    entity: str | None = None
    source: str | None = None
    within_sources: bool = False
    aliases: dict[str, Listed[str]] = Field(default_factory=dict)
    derived: Derived = Field(default_factory=dict)
    derived_for: tuple[str, ...] = ()
    """The sources of the table that the columns were derived for, in their order."""
    blanks: dict[str, tuple[str, ...]] | None = None
    """The values that counted as blank in each column. With None, a form's defaults count as values in any table."""
    optional: tuple[str, ...] = ()
    """The attributes that one of several tables lacked."""
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    types: dict[str, str] = Field(default_factory=dict)
    """The Polars type of each attribute that the matcher or the blocker reads."""

    @property
    def text_columns(self) -> list[str]:
        """The attributes that were text, and must stay so however much they look like numbers in a later table."""
        return [name for name, kind in self.types.items() if kind == "String"]

    def applied_to(self, options: ReadOptions) -> ReadOptions:
        remembered = self.model_dump(include={"delimiter", "decimal", "sheet"})
        return ReadOptions(**remembered | options.model_dump(exclude_none=True))
