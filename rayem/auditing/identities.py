"""Which record each id in an audit's files names, where no records file says so."""

import numpy as np
import polars as pl

from rayem.auditing.pair_files import PairFile
from rayem.datasets.entities import Truth, joined_by, pairs_within
from rayem.datasets.formats.tables import find_column
from rayem.datasets.id_spaces import IdSpaces, judge_id_spaces
from rayem.datasets.options import Columns
from rayem.datasets.record_keys import SPLINK_SOURCE, IdDirectory, refuse_lost_zeros
from rayem.datasets.values import as_text
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.schema import RECORD_ID, SOURCE


def directory_of(
    sets: list[PairFile], files: list[PairFile], truth: Truth | None, columns: Columns, notices: Notices
) -> IdDirectory:
    """A directory of every record that the `files` or the truth mention. `sets` are those of pairs, the test first."""
    sides = [each.sides for each in files] + ([[truth.left, truth.right]] if truth else [])
    origins = [each.origin for each in files] + ([truth.origin] if truth else [])
    for origin, both in zip(origins[1:], sides[1:], strict=True):
        for own, first in zip(both, sides[0], strict=True):
            refuse_lost_zeros(own[RECORD_ID], origin, first[RECORD_ID], origins[0])
    if columns.id_spaces is None and (directory := _by_source(sides, columns)):
        notices.read("the pairs' records", id_spaces=f"one for each value of {directory.source_column}")
        return directory
    left, right = (pl.concat(side[RECORD_ID] for side in own).unique().sort() for own in zip(*sides, strict=True))
    spaces = _spaces(sets, files, truth, left.filter(left.is_in(right.implode())), columns, notices)
    notices.read("the pairs' records", id_spaces=str(spaces))
    if spaces.shared:
        return IdDirectory(pl.concat([left, right]).unique().sort(), ignores_sources=True)
    sources = pl.Series(np.repeat(["left", "right"], [len(left), len(right)]))
    return IdDirectory(pl.concat([left, right]), sources, None, ("left", "right"), ignores_sources=True)


def _by_source(sides: list[list[pl.DataFrame]], columns: Columns) -> IdDirectory | None:
    """A column with one value throughout a file names no sources. One that is just called `source` must be needed."""
    for name in (SPLINK_SOURCE, columns.source, SOURCE):
        named = [
            pl.concat(pl.DataFrame({"id": side[RECORD_ID], "source": as_text(side[column])}) for side in both)
            for both in sides
            if (column := find_column(both[0].columns, [name]))
        ]
        if not any(each["source"].n_unique() > 1 for each in named):
            continue
        known = pl.concat(named).drop_nulls().unique().sort("source", "id")
        if name == SOURCE != columns.source and not known["id"].is_duplicated().any():
            continue
        ids = pl.concat(side[RECORD_ID] for both in sides for side in both).unique().sort()
        spelled = pl.concat([known["id"], known["source"] + ":" + known["id"]])
        unplaced = ids.filter(~ids.is_in(spelled.implode())).to_frame("id").with_columns(source=pl.lit(""))
        known = pl.concat([known, unplaced])
        return IdDirectory(known["id"], known["source"], name)
    return None


def _spaces(
    sets: list[PairFile],
    files: list[PairFile],
    truth: Truth | None,
    on_both_sides: pl.Series,
    columns: Columns,
    notices: Notices,
) -> IdSpaces:
    test = sets[0]
    two_tables = any(each.first.two_tables for each in files) or bool(truth and truth.two_tables)
    left, right = (
        pl.concat([each.sides[side].drop(each.pair_groups) for each in sets], how="diagonal_relaxed") for side in (0, 1)
    )
    if not columns.id_spaces and test.first.id_columns[0].lower() == "unique_id_l":
        return IdSpaces(True, "Splink names the sources wherever there are several")
    judged = judge_id_spaces(left, right, two_tables, columns, test.origin, notices)
    unlike = sum(each.unlike_itself for each in sets)
    if judged and (columns.id_spaces or not judged.shared or left.width > 2 or not unlike):
        return judged
    if unlike:
        if unlike == 1 and len(files) > len(sets):
            raise _in_doubt(test, on_both_sides, "one row has the same id on both sides and is labelled a non-match")
        return IdSpaces(False, f"{unlike:,} rows have one id on both sides and are labelled non-matches")
    if truth is None:
        return IdSpaces(True, "nothing speaks of two tables")
    if spaces := _by_truth(truth):
        return spaces
    if len(on_both_sides):
        raise _in_doubt(test, on_both_sides, f"{truth.origin} does not list whole entities of one table")
    return IdSpaces(True, "no id stands on both sides")


def _by_truth(truth: Truth) -> IdSpaces | None:
    """Within one table, a list of all matches has no record beside itself, and holds every pair of each entity."""
    left, right = truth.left[RECORD_ID], truth.right[RECORD_ID]
    if (left == right).any():
        return IdSpaces(False, f"{truth.origin} lists a match with the same id on both sides")
    ids = pl.concat([left, right]).unique().sort()
    ends = np.sort([ids.search_sorted(left), ids.search_sorted(right)], axis=0)
    if pairs_within(joined_by(ids, *ends).unique_counts()) == np.unique(ends, axis=1).shape[1]:
        return IdSpaces(True, f"{truth.origin} lists whole entities of one table")
    return None


def _in_doubt(test: PairFile, on_both_sides: pl.Series, doubt: str) -> InputError:
    return InputError(
        f"{test.origin}: ids such as {on_both_sides[0]!r} stand on both sides, and {doubt}. They may name one record "
        "or two. Give --id-spaces one, or --id-spaces two if each side is a table with ids of its own; or --records."
    )
