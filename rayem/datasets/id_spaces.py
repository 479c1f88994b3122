"""Whether an id on a pair file's left side names the same record as on its right, where no records file says."""

from typing import NamedTuple

import polars as pl

from rayem.datasets.options import Columns
from rayem.datasets.pairs import PairTable
from rayem.datasets.records import attributes
from rayem.datasets.values import as_text, readable, whole_numbers
from rayem.notices import Notices
from rayem.schema import RECORD_ID
from rayem.text import folded


class IdSpaces(NamedTuple):
    shared: bool
    reason: str

    def __str__(self) -> str:
        spaces = "one for both sides" if self.shared else "one for each side"
        return f"{spaces}, since {self.reason} (see --id-spaces)"


def _content(records: pl.DataFrame) -> pl.Series:
    """A hash of each record's attributes, whatever their spacing, letter case or spelling of whole numbers."""
    text = pl.DataFrame([whole_numbers(as_text(column)) for column in readable(attributes(records))])
    if not text.width:
        return pl.zeros(records.height, pl.UInt64, eager=True)
    return text.select(folded(pl.all()).str.replace_all(r"\s+", "")).hash_rows()


def judge_id_spaces(
    left: pl.DataFrame, right: pl.DataFrame, two_tables: bool, columns: Columns, origin: str, notices: Notices
) -> IdSpaces | None:
    """Judge by the flag, by the records that stand under one id on both sides, and by the layout. None if none tells.

    A few dirty cells do not split one space in two: nine in ten of those ids must carry one record, or all but one.
    """
    if columns.id_spaces:
        return IdSpaces(columns.id_spaces == "one", "the settings say so")
    known = [side.select(RECORD_ID, content=_content(side)).unique() for side in (left.unique(), right.unique())]
    same = (pl.col("content") == pl.col("content_right")).any()
    both = known[0].join(known[1], on=RECORD_ID).group_by(RECORD_ID).agg(same=same)
    differing = both.filter(~pl.col("same"))[RECORD_ID]
    if not both.height or not attributes(left).width:
        return IdSpaces(False, "the columns' names speak of two tables") if two_tables else None
    if not len(differing):
        return IdSpaces(True, "each id that stands on both sides carries one record")
    if two_tables or len(differing) > max(both.height / 10, 1) or 2 * len(differing) >= both.height:
        return IdSpaces(False, f"{len(differing):,} of the {both.height:,} ids on both sides carry two records")
    notices.add(
        f"{origin}: {len(differing):,} of the {both.height:,} ids on both sides, such as {differing.min()!r}, have "
        "other values on the left than on the right. Each is taken as one record; if not, give --id-spaces two."
    )
    return IdSpaces(True, "nearly every id that stands on both sides carries one record")


def ids_number_the_rows(pairs: PairTable) -> bool:
    """True where no id comes twice on its side, though records do."""
    left, right = pairs.left, pairs.right
    if left[RECORD_ID].n_unique() < left.height or right[RECORD_ID].n_unique() < right.height:
        return False
    same_number = bool((left[RECORD_ID] == right[RECORD_ID]).all())
    return same_number or (attributes(left).width > 0 and attributes(left).n_unique() < left.height)
