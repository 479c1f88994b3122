"""Which records taught a model, so that their labels never judge it.

A model keeps a hash of each such record's attributes, and no value or id. A resolution lists the ids of its own
table's records that have those hashes.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from rayem.datasets.record_keys import IdDirectory, with_own_ids
from rayem.datasets.values import as_text
from rayem.errors import InputError
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.resolution.links import LinkedTable
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID
from rayem.text import stable_hashes

TAUGHT, _ANSWERS = "taught.parquet", "answers.parquet"


def content_hashes(table: Table, attributes: Iterable[str], rows: pl.Series | None = None) -> pl.Series:
    """Without attributes, as where only pictures are read, a record is known by its id."""
    columns = pl.DataFrame([*table.attributes(attributes)] or [table.column(RECORD_ID)])
    chosen = columns if rows is None else columns[rows]
    parts = [stable_hashes(_as_one_text(part)) for part in chosen.iter_slices(100_000)]
    return pl.Series("hash", np.concatenate([np.zeros(0, np.uint64), *parts]))


def _as_one_text(records: pl.DataFrame) -> pl.Series:
    texts = (each.cast(pl.Float64).cast(pl.String) if each.dtype.is_numeric() else as_text(each) for each in records)
    return pl.select(pl.concat_str([text.fill_null("") for text in texts], separator="\x1f")).to_series()


def _hashes(table: Table, model: StoredModel) -> pl.Series:
    return content_hashes(table, model.manifest["attributes"])


def save_answers(table: Table, pairs: pl.DataFrame, model: StoredModel) -> None:
    """Store the `label` of each of these pairs under a hash of its two records."""
    hashes = _hashes(table, model)
    answers = pl.DataFrame([hashes.gather(pairs["left"]) + hashes.gather(pairs["right"]), pairs["label"]])
    agreed = answers.filter(pl.n_unique("label").over("hash") == 1)
    (model.folder / _ANSWERS).write_table(agreed.unique().sort("hash"))


def has_answers(model: StoredModel) -> bool:
    return (model.folder / _ANSWERS).exists()


def with_answers(table: Table, model: StoredModel, linked: LinkedTable) -> LinkedTable:
    """Return the links with the highest or the lowest score for each pair that the model was told about."""
    if not has_answers(model):
        return linked
    answers, extremes = (model.folder / _ANSWERS).read_table(), [max(linked.span[1], 1), min(linked.span[0], 0)]
    return linked.changed(partial(_as_answered, answers, _hashes(table, model).to_numpy(), extremes), "Scoring")


def _as_answered(
    answers: pl.DataFrame, hashes: np.ndarray, extremes: list[float], pairs: pl.DataFrame, _: int
) -> pl.DataFrame:
    said = pl.Series(hashes[pairs["left"]] + hashes[pairs["right"]]).replace_strict(*answers, default=None).to_numpy()
    return pairs.with_columns(score=np.select([said == 1, said == 0], extremes, pairs["score"].to_numpy()))


def save_taught(table: Table, taught: pl.Series, model: StoredModel) -> None:
    if not (model.folder / TAUGHT).exists():
        (model.folder / TAUGHT).write_table(_hashes(table, model).filter(taught).unique().sort().to_frame())


def taught_records(table: Table, model: StoredModel) -> pl.DataFrame:
    """Return the ids of the table's records that taught the model. One from an earlier release does not know them."""
    ids = table.column(RECORD_ID)
    if not (model.folder / TAUGHT).exists():
        return ids.clear().to_frame()
    known = (model.folder / TAUGHT).read_table()["hash"]
    return with_own_ids(ids.filter(_hashes(table, model).is_in(known.implode())).to_frame())


def taught_entities(
    taught: list[pl.DataFrame], directory: IdDirectory, entities: pl.Series, notices: Notices
) -> pl.Series:
    """Return the entities of the `taught` records. `entities` has one for each record of the `directory`."""
    found = [directory.find(each, each, TAUGHT)[0][0].drop_nulls() for each in taught if each.height]
    left_out = entities.gather(pl.concat(found)).drop_nulls().unique() if found else entities.clear()
    others = entities.drop_nulls().n_unique() - len(left_out)
    if not others:
        raise InputError(
            f"All {len(left_out):,} labelled entities taught the model that made this resolution, so none can judge "
            "it. Its sweep has the forecast. For a new estimate, label other entities, or use `rayem sample`."
        )
    if len(left_out):
        notices.add(
            f"{len(left_out):,} labelled entities taught the model that made this resolution, and would flatter it. "
            f"The figures are of the other {others:,}."
        )
    return left_out
