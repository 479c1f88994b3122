"""Read the answers that a resolution is to obey, and refuse those that cannot all be right."""

from collections.abc import Sequence

import polars as pl

from rayem.datasets.answers import read_corrections
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pairs import PairTable
from rayem.datasets.record_keys import SEPARATOR, need_pair_ids
from rayem.errors import InputError
from rayem.reporting.wording import counted
from rayem.resolution.contradictions import contradictions
from rayem.resolution.obeying import pairs_with
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID
from rayem.text import connected_rows

_SCHEMA = pl.Schema({"left": pl.Int32, "right": pl.Int32, "label": pl.Boolean})


def corrections_for(table: Table, files: Sequence[Input], columns: Columns, options: ReadOptions) -> pl.DataFrame:
    """Return each yes and no about two records of the table once, by their `left` and `right` rows."""
    origin = " and ".join(map(str, files))
    parts = [_as_rows(pairs, table) for pairs in read_corrections(files, columns, options)]
    answers = pl.concat([_SCHEMA.to_frame(), *parts]).unique().sort(pl.all())
    # `rayem label` marks a finished entity of one record by pairing that record with itself.
    answers = answers.filter((pl.col("left") != pl.col("right")) | ~pl.col("label"))
    _refuse_contradictions(answers, table, origin)
    yeses = int(answers["label"].sum())
    table.compute.notices.read(origin, obeyed=f"{yeses:,} yes and {answers.height - yeses:,} no")
    if not parts:
        table.compute.notices.add(f"{origin}: no pair has a yes or a no, so there is nothing to obey.")
    return answers


def _as_rows(pairs: PairTable, table: Table) -> pl.DataFrame:
    need_pair_ids(pairs.left, pairs.origin)
    (left, right), _ = table.given.need_ids("the labels' ids could name").find(pairs.left, pairs.right, pairs.origin)
    is_lost = left.is_null() | right.is_null()
    if is_lost.any():
        lacking = pl.concat(
            [pairs.left[RECORD_ID].filter(left.is_null()), pairs.right[RECORD_ID].filter(right.is_null())]
        )
        table.compute.notices.add(
            f"{pairs.origin}: it has {counted(int(is_lost.sum()), 'answer')} about records that the table does not "
            f"have, such as {lacking[0]!r}. Those are left out."
        )
    rows = pl.DataFrame({"one": left, "other": right, "label": pairs.own["label"]}).filter(~is_lost)
    rows = rows.with_columns(pl.Series(side, table.row_of[rows[side].to_numpy()]) for side in ("one", "other"))
    sides = {"left": pl.min_horizontal("one", "other"), "right": pl.max_horizontal("one", "other")}
    return rows.select(**sides, label="label").cast(_SCHEMA)


def _refuse_contradictions(answers: pl.DataFrame, table: Table, origin: str) -> None:
    yes, no = pairs_with(True, answers), pairs_with(False, answers)
    group = connected_rows(yes[0], yes[1], table.height)
    no = no[:, group[no[0]] == group[no[1]]]
    if not no.size:
        return
    chain = next(contradictions(yes.T.tolist(), no.T.tolist()), no[:, 0].tolist())
    ids = [repr(each.replace(SEPARATOR, ":")) for each in table.column(RECORD_ID).gather(chain)]
    others = f" There are such chains for {no.shape[1]:,} noes." if no.shape[1] > 1 else ""
    raise InputError(
        f"{origin}: the answers contradict each other. {' = '.join(ids)} are one entity, but {ids[0]} and {ids[-1]} "
        f"have a no. Mend or remove one of those answers.{others}"
    )
