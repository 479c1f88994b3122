"""Other tools' scores and decisions, lined up with the pairs that they are for."""

import numpy as np
import polars as pl

from rayem.datasets.formats.ditto import ditto_scores, is_ditto_output
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns
from rayem.datasets.pairs import DECISION_NAMES, LABEL_NAMES, SCORE_NAMES, PairTable
from rayem.datasets.values import as_ids, as_scores
from rayem.errors import InputError, suggestion
from rayem.schema import RECORD_ID

_IDS = ["left_id", "right_id"]
_PAIR_ID_NAMES = ("pair_id", "id", "_id")


def score_column(table: PairTable, columns: Columns) -> str | None:
    if columns.score:
        return need_column(table.own.columns, columns.score, table.origin, "columns.score")
    return find_column(table.own.columns, (*SCORE_NAMES, *DECISION_NAMES))


def _own_scores(table: PairTable, columns: Columns) -> pl.Series:
    own = table.own
    if is_ditto_output(own):
        return ditto_scores(own, table.origin)
    others = [name for name in own.columns if name.lower() not in _PAIR_ID_NAMES]
    # A lone column is the scores whatever its name, unless it is the truth carried along with whole pairs.
    lone = len(others) == 1 and not (others[0].lower() in LABEL_NAMES and table.left.width > 1)
    if (name := score_column(table, columns) or (others[0] if lone else None)) is None:
        raise InputError(
            f"{table.origin}: no column 'score'. Name it as columns.score. {suggestion('score', own.columns)}"
        )
    return as_scores(own[name], table.origin)


def aligned_scores(
    given: PairTable, pairs: PairTable, columns: Columns, *, symmetric: bool
) -> tuple[np.ndarray, list[str]]:
    """A score per row of `pairs`, by ids where both files have them and otherwise row for row; and notices.

    A pair that a file with ids leaves out was never proposed, and scores minus infinity. With `symmetric`, the two
    sides share their ids, so a pair may stand in either order.
    """
    scores = _own_scores(given, columns)
    if given.has_ids and pairs.has_ids:
        keys = [
            pl.DataFrame([each.left[RECORD_ID].alias(_IDS[0]), each.right[RECORD_ID].alias(_IDS[1])])
            for each in (given, pairs)
        ]
        return _by_id(keys[0], scores, keys[1], given.origin, pairs.origin, symmetric)
    names = [find_column(each.own.columns, _PAIR_ID_NAMES) for each in (given, pairs)]
    if names[0] and names[1]:
        keys = [
            as_ids(each.own[str(name)], each.origin, "pair id").to_frame("id")
            for each, name in zip((given, pairs), names, strict=True)
        ]
        return _by_id(keys[0], scores, keys[1], given.origin, pairs.origin, False)
    if given.height != pairs.height:
        raise InputError(
            f"{given.origin}: it has {given.height:,} rows and {pairs.origin} has {pairs.height:,}, so they cannot be "
            "read row for row. Give a score for every pair, or give both files left_id and right_id."
        )
    return scores.to_numpy(), []


def _by_id(
    keys: pl.DataFrame, scores: pl.Series, wanted: pl.DataFrame, origin: str, pairs_origin: str, symmetric: bool
) -> tuple[np.ndarray, list[str]]:
    if keys.equals(wanted):
        return scores.to_numpy(), []
    by, table = keys.columns, keys.with_columns(scores).unique(maintain_order=True)
    if (clashes := table.filter(pl.struct(by).is_duplicated()).select(by).unique(maintain_order=True)).height:
        raise InputError(
            f"{origin}: {clashes.height:,} pairs have two different scores, such as {clashes.row(0)}. Keep one."
        )
    table = table.with_row_index("used")
    if symmetric:
        mirrored = table.rename(dict(zip(_IDS, _IDS[::-1], strict=True))).select(table.columns)
        table = pl.concat([table, mirrored]).unique(by, keep="first", maintain_order=True)
    joined = wanted.join(table, on=by, how="left", maintain_order="left")
    missing, extra = joined["score"].null_count(), table["used"].n_unique() - joined["used"].drop_nulls().n_unique()
    if missing == wanted.height:
        raise InputError(
            f"{origin}: none of its ids, such as {keys.row(0)}, is a pair of {pairs_origin}. Check the ids."
        )
    notices = [
        f"{origin}: {missing:,} pairs have no score. They count as never proposed: a true match among them is a miss."
    ] * bool(missing)
    notices += [
        f"{origin}: {extra:,} scored pairs are not in {pairs_origin}, so they have no label and are left out."
    ] * bool(extra)
    return joined["score"].fill_null(-np.inf).to_numpy(), notices
