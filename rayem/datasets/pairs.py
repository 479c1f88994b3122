"""A pair file, taken apart into its two sides and the columns that belong to the pair."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from rayem.datasets.formats.ditto import is_ditto_text, read_ditto_text
from rayem.datasets.formats.in_memory import INDEX, Input
from rayem.datasets.formats.tables import find_column, need_column, read_chunks, read_table
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.records import ENTITY_NAMES, ID_NAMES, with_keys
from rayem.datasets.values import as_labels, as_scores
from rayem.errors import InputError, suggestion
from rayem.schema import RECORD_ID
from rayem.storage import Location

CLERICAL = "clerical_match_score"
"""Splink's column of labels, in which a reviewer may give any degree of belief from 0 to 1."""
LABEL_NAMES = ("label", "gold", "is_match", "y_true", CLERICAL)
SCORE_NAMES = ("score", "scores", "match_probability", "match_score", "probability", "proba", "prob", "y_score")
DECISION_NAMES = ("preds", "pred", "prediction", "predictions", "predicted", "decision", "y_pred")
SIDE_NAMES = (
    ("left_{}", "right_{}"),
    ("ltable_{}", "rtable_{}"),
    ("ltable.{}", "rtable.{}"),
    ("{}_left", "{}_right"),
    ("{}_l", "{}_r"),
)
"""The ways in which pair files name a column on each of their two sides."""
_SIDES = [[re.compile(side.replace(".", r"\.").format("(.+)"), re.IGNORECASE) for side in both] for both in SIDE_NAMES]


_NUMBERED_ID = re.compile(r"(?i)(.*id)([_. ]?)(?:1|a|x)")
"""An id such as `rec_id_1` or `idA`. Other columns that end like that, such as `address_1`, are no sides."""


@dataclass(frozen=True)
class PairTable:
    """Row i of `left`, `right` and `own` is pair i. The sides have the same columns, or none.

    Their ids are named `record_id` and `entity_id`. `own` has the columns of the pair itself, such as its label.
    """

    origin: str
    left: pl.DataFrame
    right: pl.DataFrame
    own: pl.DataFrame
    height: int
    decimal_comma: bool = False
    index: pl.Series | None = None
    id_columns: tuple[str, ...] = ()
    entity_columns: tuple[str, ...] = ()
    two_id_spaces: bool = False
    """Whether the file itself says that each side is a table with ids of its own."""
    one_sided: tuple[str, ...] = ()
    """The attributes that the file has on one side only. They are blank on the other."""

    @property
    def has_ids(self) -> bool:
        return RECORD_ID in self.left.columns

    @property
    def two_tables(self) -> bool:
        """Whether the ids' names say that they are of a left table and a right one, as Magellan's do."""
        return self.two_id_spaces or (self.has_ids and self.id_columns[0].lower().startswith("ltable"))

    def label_column(self, columns: Columns) -> str | None:
        if columns.label:
            return need_column(self.own.columns, columns.label, self.origin, "--label")
        return find_column(self.own.columns, LABEL_NAMES)

    def labels(self, columns: Columns) -> pl.Series | None:
        if (name := self.label_column(columns)) is None:
            return None
        if self.doubtful_labels(columns):
            return (as_scores(self.own[name], self.origin) >= 0.5).cast(pl.Int8).alias("label")
        return as_labels(self.own[name], self.origin)

    def doubtful_labels(self, columns: Columns) -> int:
        """How many clerical labels lie between 0 and 1. As in Splink, one of 0.5 or more is a match."""
        if (name := self.label_column(columns)) is None or name.lower() != CLERICAL:
            return 0
        beliefs = as_scores(self.own[name], self.origin)
        return int(beliefs.is_between(0, 1, "none").sum()) if beliefs.is_between(0, 1).all() else 0

    def need_labels(self, columns: Columns) -> pl.Series:
        if (labels := self.labels(columns)) is None:
            choices = suggestion("label", self.own.columns) if self.own.width else ""
            raise InputError(f"{self.origin}: no column 'label'. Add one, or name it as columns.label. {choices}")
        return labels


def is_pair_column(columns: Columns, name: str) -> bool:
    known = (*LABEL_NAMES, *SCORE_NAMES, *DECISION_NAMES, columns.label, columns.score, columns.left_id)
    patterns = [_NUMBERED_ID, *(left for left, _ in _SIDES)]
    return bool(find_column([name], known)) or any(each.fullmatch(name) for each in patterns)


def read_pair_table(file: Input, columns: Columns, options: ReadOptions) -> PairTable:
    if isinstance(file, Location) and is_ditto_text(file):
        return split_sides(read_ditto_text(file, options), columns, str(file))
    table, decimal_comma = read_table(file, options, partial(is_pair_column, columns))
    return split_sides(table, columns, str(file), decimal_comma)


def read_pair_chunks(file: Input, columns: Columns, options: ReadOptions) -> Iterator[PairTable]:
    """The file a part at a time. Each chunk has the columns of the first."""
    if isinstance(file, Location) and is_ditto_text(file):
        yield read_pair_table(file, columns, options)
        return
    names: list[str] = []
    done = 0
    for table, decimal_comma in read_chunks(file, options, partial(is_pair_column, columns)):
        names = names or table.columns
        origin = f"{file}, after its first {done:,} rows" if done else str(file)
        yield split_sides(_picked(table, {name: name for name in names}), columns, origin, decimal_comma)
        done += table.height


def _picked(table: pl.DataFrame, old_names: dict[str, str]) -> pl.DataFrame:
    """These columns under their new names. One that the table lacks is blank."""
    blank = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    return pl.DataFrame({new: table.get_column(old, default=blank) for new, old in old_names.items()})


def split_sides(table: pl.DataFrame, columns: Columns, origin: str, decimal_comma: bool = False) -> PairTable:
    left, right = _side_columns(table.columns)
    if columns.left_id and columns.right_id and find_column(table.columns, [columns.left_id]):
        left[RECORD_ID] = need_column(table.columns, columns.left_id, origin, "--left-id")
        right[RECORD_ID] = need_column(table.columns, columns.right_id, origin, "--right-id")
    # With a records file beside it, `--id` names that file's column, and the pair file may say just `id`.
    id_names = [columns.left_id and RECORD_ID, columns.id, *ID_NAMES]
    if not find_column(left.keys() & right.keys(), id_names):
        left, right = _with_numbered_ids(table.columns, left, right)
    both = [name for name in left if name in right]
    record = find_column(both, id_names)
    entity = find_column(both, [columns.entity] if columns.entity else ENTITY_NAMES)
    # No column has an empty name, so an attribute that only one side has is blank on the other.
    lacking = dict.fromkeys(left | right, "")
    sides = [with_keys(_picked(table, lacking | side), record, entity, origin) for side in (left, right)]
    own = pl.DataFrame([column for column in table if column.name not in {*left.values(), *right.values(), INDEX}])
    ids, entities = ((left[name], right[name]) if name else () for name in (record, entity))
    index = table.get_column(INDEX, default=None)
    one_sided = tuple(name for name in lacking if name not in both)
    return PairTable(
        origin, sides[0], sides[1], own, table.height, decimal_comma, index, ids, entities, one_sided=one_sided
    )


def _side_columns(names: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each side's columns by attribute. A convention counts if it gives some attribute both its sides."""
    left: dict[str, str] = {}
    right: dict[str, str] = {}
    for patterns in _SIDES:
        free = [name for name in names if name not in {*left.values(), *right.values()}]
        lefts, rights = ({parts[1]: name for name in free if (parts := side.fullmatch(name))} for side in patterns)
        rights = {find_column(lefts, [attribute]) or attribute: name for attribute, name in rights.items()}
        if lefts.keys() & rights.keys():
            left, right = lefts | left, rights | right
    return left, right


def _with_numbered_ids(
    names: list[str], left: dict[str, str], right: dict[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Add the ids that recordlinkage and pyJedAI write, and the other columns that end as those do."""
    for first in (name for name in names if _NUMBERED_ID.fullmatch(name)):
        stem = first[:-1].rstrip("_. ")
        second = find_column(names, [first[:-1] + {"1": "2", "a": "b", "x": "y"}[first[-1].lower()]])
        if second and not find_column([stem], ENTITY_NAMES):
            left_end, right_end = first.removeprefix(stem), second[len(stem) :]
            stems = [name.removesuffix(left_end) for name in names if name.endswith(left_end) and name != first]
            stems = [each for each in stems if each + right_end in names]
            left = {RECORD_ID: first} | {each: each + left_end for each in stems} | left
            right = {RECORD_ID: second} | {each: each + right_end for each in stems} | right
            break
    return left, right
