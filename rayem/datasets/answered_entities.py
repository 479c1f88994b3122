"""The complete entities among a file's answers. A row that pairs a record with itself says that its entity is one."""

import polars as pl

from rayem.datasets.answers import CHECK, ENTITY, PURPOSE, Answers
from rayem.datasets.entities import joined_by
from rayem.datasets.options import Columns
from rayem.datasets.records import RecordSet
from rayem.schema import RECORD_ID


def has_only_entities(answers: Answers) -> bool:
    """Tell whether the answers have entities to test on, and no checks."""
    purposes = answers.table[PURPOSE]
    return ENTITY in purposes and CHECK not in purposes


def complete_entities(answers: Answers, records: RecordSet, columns: Columns) -> pl.Series:
    """Return each record's entity, or null where it is in none that was completed."""
    pairs = answers.pairs(columns)
    (left, right), _ = records.need_ids("the labels' ids could name").need(pairs.left, pairs.right, pairs.origin)
    matches = pairs.own.select("label", PURPOSE, left=left, right=right).filter("label", purpose=ENTITY)
    entities = joined_by(records.table[RECORD_ID], matches["left"].to_numpy(), matches["right"].to_numpy())
    completed = entities.gather(matches.filter(pl.col("left") == pl.col("right"))["left"])
    return entities.zip_with(entities.is_in(completed.implode()), entities.clear(len(entities)))
