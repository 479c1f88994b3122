"""Keys for records whose ids are unique only within a source.

Inside rayem such a record's id is a *key*: its source, a separator and its own id. Every table that is written for the
user has the own id again, and the source in a column beside it.
"""

from dataclasses import dataclass, field

import polars as pl

from rayem.datasets.formats.tables import find_column
from rayem.datasets.values import as_text, refuse_rows, whole_numbers
from rayem.errors import InputError
from rayem.schema import RECORD_ID, SOURCE

SEPARATOR = "\x1f"
SPLINK_SOURCE = "source_dataset"
SOURCE_NAMES = (SPLINK_SOURCE, "z_zsource", "z_source", "source file", SOURCE)
"""What Splink, Zingg, dedupe's examples and rayem call the column that names each record's table."""
_SOURCE_OF = {RECORD_ID: SOURCE, "left_id": "left_source", "right_id": "right_source"}


def keyed(table: pl.DataFrame) -> pl.DataFrame:
    """A table that rayem stored, with its ids and sources joined to keys. Records keep their column of sources."""
    sourced = {name: source for name, source in _SOURCE_OF.items() if name in table and source in table}
    keys = [pl.concat_str(source, name, separator=SEPARATOR).alias(name) for name, source in sourced.items()]
    return table.with_columns(keys).drop(set(sourced.values()) - {SOURCE})


def with_own_ids(table: pl.DataFrame) -> pl.DataFrame:
    """The table with each key taken apart into an id and a source. A table without keys stays as it is."""
    for name, column in _SOURCE_OF.items():
        if name in table and table[name].drop_nulls().head(1).cast(pl.String).str.contains(SEPARATOR).any():
            source, own = table[name].str.splitn(SEPARATOR, 2).struct.unnest()
            table = table.with_columns(own.alias(name), source.alias(column))
    return table


def splink_ids(side: pl.DataFrame) -> pl.Series:
    """The ids of one side of a pair file. Splink's are known by their `source_dataset` too, as in `a:1`."""
    if SPLINK_SOURCE not in side.columns:
        return side[RECORD_ID]
    return (as_text(side[SPLINK_SOURCE]) + ":" + side[RECORD_ID]).alias(RECORD_ID)


def need_pair_ids(side: pl.DataFrame, origin: str) -> None:
    if RECORD_ID not in side:
        raise InputError(
            f"{origin}: the pairs have no ids to find their records by. Call them left_id and right_id, or name "
            "them with --left-id and --right-id (columns.left_id and columns.right_id)."
        )


def refuse_lost_zeros(ids: pl.Series, origin: str, known: pl.Series, known_origin: str) -> None:
    """Refuse two lists of ids if one of each, which the other lacks, differ only in their leading zeros."""
    lacking = [own.filter(~own.is_in(other.implode())).to_frame("id") for own, other in ((ids, known), (known, ids))]
    number = pl.col("id").str.replace(r"(^|:)0+(\d+)$", "${1}${2}")
    alike = lacking[0].with_columns(number=number).join(lacking[1].with_columns(number=number), on="number").unique()
    if alike.height:
        own, _, other = alike.sort("id", "id_right").row(0)
        raise InputError(
            f"{origin}: {alike.height:,} of its ids differ only by leading zeros from those of {known_origin}, as "
            f"{own!r} looks like {other!r}. A tool has read them as numbers. Have it keep them as text."
        )


def rows_among(known: pl.DataFrame, known_origin: str, wanted: pl.DataFrame, origin: str) -> pl.Series:
    """Return the row in `known` of each `wanted` record, or null. Both are versions of one table.

    Each has `record_id`, and `source` if its ids need one.
    """
    if SOURCE in known.columns and SOURCE in wanted.columns:
        earlier, later = ({*each[SOURCE].unique()} for each in (known, wanted))
        if earlier - later and later - earlier:
            raise InputError(
                f"{origin}: it has the source {min(later - earlier)!r}, and lacks {min(earlier - later)!r} of "
                f"{known_origin}. A record is known by its source, which is its file's name, so keep the names."
            )
        known_ids, ids = (each[SOURCE] + ":" + each[RECORD_ID] for each in (known, wanted))
    else:
        known_ids, ids = known[RECORD_ID], wanted[RECORD_ID]
        if any(SOURCE in each.columns and each[RECORD_ID].is_duplicated().any() for each in (known, wanted)):
            raise InputError(
                f"{origin} and {known_origin}: the ids of one repeat between its sources, and the other names no "
                "sources. Give both with their sources."
            )
    rows = _places(ids, known_ids)
    if rows.has_nulls() and rows.count() < len(known_ids):
        refuse_lost_zeros(ids, origin, known_ids, known_origin)
    if not rows.count():
        raise InputError(
            f"{origin}: none of its record ids, such as {ids[0]!r}, is in {known_origin}, which has such ids as "
            f"{known_ids[0]!r}. Name the same ids with --id."
        )
    return rows


def _places(ids: pl.Series, known: pl.Series) -> pl.Series:
    places = pl.int_range(len(known), eager=True)
    return places.alias(ids.name) if ids.equals(known) else ids.replace_strict(known, places, default=None)


@dataclass(frozen=True)
class IdDirectory:
    """Finds the records that a pair file names."""

    ids: pl.Series
    """Each record's own id."""
    sources: pl.Series | None = None
    source_column: str | None = None
    """The column that holds the sources, in the records and perhaps on each side of a pair."""
    tables: tuple[str, ...] = ()
    """The sources in the order given, where each is a table of its own."""
    other_names: dict[str, str] = field(default_factory=dict)
    """The other names under which a pair file may know a source."""
    ignores_sources: bool = False
    """Set it where any sources that the pairs name are known to say nothing."""

    def find(self, left: pl.DataFrame, right: pl.DataFrame, origin: str) -> tuple[list[pl.Series], str]:
        """Each side's rows among the records, null where there is none; and how they were found, in words."""
        wanted, known, how = self._spelled_alike(left, right, origin)
        first = _places(wanted[0], known)
        rows = [first, first if wanted[1].equals(wanted[0]) else _places(wanted[1], known)]
        if any(side.has_nulls() for side in rows):
            refuse_lost_zeros(pl.concat(wanted), origin, known, "the records")
        return rows, how

    def guess(self, left: pl.DataFrame, right: pl.DataFrame, origin: str) -> list[pl.Series]:
        """The rows that `find` would give, for a reading that is only tried and may well be wrong."""
        wanted, known, _ = self._spelled_alike(left, right, origin)
        return [_places(ids, known) for ids in wanted]

    def _spelled_alike(
        self, left: pl.DataFrame, right: pl.DataFrame, origin: str
    ) -> tuple[list[pl.Series], pl.Series, str]:
        """Each side's ids and the records', with their sources wherever those are needed; and that in words."""
        column = None if self.ignores_sources else find_column(left.columns, [SPLINK_SOURCE, self.source_column])
        wanted = [side[RECORD_ID] for side in (left, right)]
        known = self.ids
        if self.sources is None:
            how = "by id, with one space of ids for both sides"
            if column == SPLINK_SOURCE:
                self._refuse_two_spaces(pl.concat([left[[RECORD_ID, column]], right[[RECORD_ID, column]]]), origin)
        elif column:
            how = f"by {column} and id"
            known = self.sources + ":" + self.ids
            wanted = [self.source_names(side[column], origin) + ":" + side[RECORD_ID] for side in (left, right)]
        elif wanted[0].is_in((qualified := self.sources + ":" + self.ids).implode()).all():
            how = "by ids of the form source:id"
            known = qualified
        elif not self.ignores_sources and not self.ids.is_duplicated().any():
            how = "by id, which no two sources share"
        elif len(self.tables) == 2:
            how = f"left ids in {self.tables[0]}, right ids in {self.tables[1]}"
            known = qualified
            wanted = [f"{table}:" + ids for table, ids in zip(self.tables, wanted, strict=True)]
        else:
            raise InputError(
                f"{origin}: the records' ids repeat between their sources, and these pairs do not say which is meant. "
                f"Add the columns left_{self.source_column} and right_{self.source_column}."
            )
        return wanted, known, how

    def need(self, left: pl.DataFrame, right: pl.DataFrame, origin: str) -> tuple[list[pl.Series], str]:
        """`find`, which refuses an id that no record has."""
        need_pair_ids(left, origin)
        rows, how = self.find(left, right, origin)
        for name, side, own in zip(("left", "right"), (left, right), rows, strict=True):
            if len(lacking := side[RECORD_ID].filter(own.is_null()).unique(maintain_order=True)):
                raise InputError(
                    f"{origin}: {len(lacking):,} of its {name} ids are each an id that the records lack, such as "
                    f"{lacking[0]!r}. They were sought {how}. Add those records, or give each table's file in turn."
                )
        return rows, how

    def source_names(self, names: pl.Series, origin: str) -> pl.Series:
        """The records' names for these sources. Splink and dedupe may know a table only by its place, from 0."""
        assert self.sources is not None
        own = {name.lower(): name for name in self.sources.unique()}
        forms = ("__splink__input_table_{}", "{}")
        by_place = {form.format(place): name for place, name in enumerate(self.tables) for form in forms}
        meanings = by_place | own | self.other_names
        text = whole_numbers(as_text(names)).str.to_lowercase()
        stems = text.str.extract(r"([^/\\]+?)\.[a-z]+(\.gz)?$")
        known = text.replace_strict(meanings, default=None).fill_null(stems.replace_strict(own, default=None))
        remedy = f"The records' sources are {', '.join(sorted(own.values())[:10])}; a table's is its file's name."
        refuse_rows(known.is_null(), names, origin, "an unknown source", remedy)
        return known.cast(pl.String)

    @staticmethod
    def _refuse_two_spaces(ids: pl.DataFrame, origin: str) -> None:
        if len(twice := ids.unique().filter(pl.col(RECORD_ID).is_duplicated())[RECORD_ID]):
            raise InputError(
                f"{origin}: the id {twice.min()!r} stands under two values of {SPLINK_SOURCE!r}, but the records are "
                "one table without that column. Add it there, or give each source's file with --records."
            )
