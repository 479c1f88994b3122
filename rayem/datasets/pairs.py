"""A pair file, taken apart into its two sides and the columns that belong to the pair."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rayem.datasets.formats.ditto import is_ditto_text, read_ditto_text
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column, read_table
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.records import ENTITY_NAMES, ID_NAMES, attributes, qualified_ids, typed, with_keys
from rayem.datasets.values import as_labels, refuse_rows
from rayem.errors import InputError, suggestion
from rayem.schema import RECORD_ID
from rayem.storage import Location

LABEL_NAMES = ("label", "gold", "is_match", "y_true", "clerical_match_score")
SCORE_NAMES = ("score", "scores", "match_probability", "match_score", "probability", "proba", "prob", "y_score")
DECISION_NAMES = ("preds", "pred", "prediction", "predictions", "predicted", "decision", "y_pred")
_SIDES = [
    (re.compile(left, re.IGNORECASE), re.compile(right, re.IGNORECASE))
    for left, right in (
        ("left_(.+)", "right_(.+)"),
        ("ltable[_.](.+)", "rtable[_.](.+)"),
        ("(.+)_left", "(.+)_right"),
        ("(.+)_l", "(.+)_r"),
    )
]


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

    @property
    def has_ids(self) -> bool:
        return RECORD_ID in self.left.columns

    def labels(self, columns: Columns) -> pl.Series | None:
        if columns.label:
            return as_labels(self.own[need_column(self.own.columns, columns.label, self.origin, "labels")], self.origin)
        name = find_column(self.own.columns, LABEL_NAMES)
        return None if name is None else as_labels(self.own[name], self.origin)

    def need_labels(self, columns: Columns) -> pl.Series:
        if (labels := self.labels(columns)) is None:
            choices = suggestion("label", self.own.columns) if self.own.width else ""
            raise InputError(f"{self.origin}: no column 'label'. Add one, or name it as columns.label. {choices}")
        return labels


def is_pair_column(name: str, columns: Columns) -> bool:
    known = (*LABEL_NAMES, *SCORE_NAMES, *DECISION_NAMES, columns.label, columns.score, columns.left_id)
    return name.lower() in {each.lower() for each in known if each} or any(left.fullmatch(name) for left, _ in _SIDES)


def read_pair_table(file: Input, columns: Columns, options: ReadOptions) -> PairTable:
    if isinstance(file, Location) and is_ditto_text(file):
        return split_sides(read_ditto_text(file, options), columns, str(file))
    table, decimal_comma = read_table(file, options, lambda name: is_pair_column(name, columns))
    return split_sides(table, columns, str(file), decimal_comma)


def split_sides(table: pl.DataFrame, columns: Columns, origin: str, decimal_comma: bool = False) -> PairTable:
    left, right = _side_columns(table.columns)
    if columns.left_id and columns.right_id and find_column(table.columns, [columns.left_id]):
        left[RECORD_ID] = need_column(table.columns, columns.left_id, origin, "columns.left_id")
        right[RECORD_ID] = need_column(table.columns, columns.right_id, origin, "columns.right_id")
    names = list(dict.fromkeys([*left, *right]))
    both = [name for name in names if name in left and name in right]
    # With a records file beside it, `--id` names that file's column, and the pair file may say just `id`.
    record = find_column(both, [name for name in (columns.id, *ID_NAMES) if name])
    entity = find_column(both, [columns.entity] if columns.entity else ENTITY_NAMES)
    blank = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    sides = [
        pl.DataFrame([(table[side[name]] if name in side else blank).alias(name) for name in names])
        for side in (left, right)
    ]
    sides = [qualified_ids(with_keys(side, record, entity, origin)) for side in sides]
    own = pl.DataFrame([column for column in table if column.name not in {*left.values(), *right.values()}])
    return PairTable(origin, sides[0], sides[1], own, table.height, decimal_comma)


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


def stack_sides(tables: Sequence[PairTable]) -> pl.DataFrame:
    """Every left side, then every right side, with the attributes typed over all of them."""
    sides = [table.left for table in tables] + [table.right for table in tables]
    stacked = pl.concat(sides, how="diagonal_relaxed")
    return typed(stacked, any(table.decimal_comma for table in tables), ())


def content_keys(records: pl.DataFrame) -> pl.Series:
    """A hash of each record's attributes. It tells records apart within a run, and is never stored."""
    content = attributes(records)
    return content.hash_rows() if content.width else pl.zeros(records.height, pl.UInt64, eager=True)


def share_one_id_space(left: pl.DataFrame, right: pl.DataFrame) -> bool:
    """True unless some id names one record on the left and only other records on the right."""
    known = [side.select(RECORD_ID, key=content_keys(side)).unique() for side in (left, right)]
    on_both = known[0].join(known[1], on=RECORD_ID)
    return bool(on_both.group_by(RECORD_ID).agg((pl.col("key") == pl.col("key_right")).any())["key"].all())


def ids_number_the_rows(left: pl.DataFrame, right: pl.DataFrame) -> bool:
    """True where no id comes twice on its side, though records do."""
    if left[RECORD_ID].n_unique() < left.height or right[RECORD_ID].n_unique() < right.height:
        return False
    same_number = bool((left[RECORD_ID] == right[RECORD_ID]).all())
    return same_number or (attributes(left).width > 0 and content_keys(left).n_unique() < left.height)


def need_known_ids(pairs: PairTable, records: pl.DataFrame) -> None:
    if not pairs.has_ids:
        raise InputError(f"{pairs.origin}: --records needs the pairs' ids. Name them left_id and right_id.")
    for side in (pairs.left, pairs.right):
        dangling = ~side[RECORD_ID].is_in(records[RECORD_ID].implode())
        refuse_rows(dangling, side[RECORD_ID], pairs.origin, "an id that the records lack", "Add those records.")
