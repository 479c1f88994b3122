"""Each record's entity: from a list of matches, or from a column in which some ids are missing."""

from dataclasses import dataclass
from math import comb

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rayem.datasets.answers import is_review
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pairs import LABEL_NAMES, read_pair_table
from rayem.datasets.record_keys import SEPARATOR
from rayem.datasets.values import as_ids, refuse_rows
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.schema import ENTITY_ID, RECORD_ID

_PLACEHOLDER = r"(?i)^(n/?a|#n/a|nan|<na>|null|none|nil|missing|unknown|unmatched|no.?match|\\N|-1|[-–—?.]+)$"
_TAKEN = "It is taken for a missing id; `columns: {placeholders: []}` keeps it."
_NOT_TAKEN = "If it stands for a missing id, name it in columns.placeholders, and give --blank-entity."
_CHOICES = (
    "Give --blank-entity alone if such a record matches nothing, or --blank-entity unknown if nobody has reviewed it."
)


@dataclass(frozen=True)
class Truth:
    """Every matching pair. Row i of `left` and of `right` is pair i, with its ids and any sources."""

    origin: str
    left: pl.DataFrame
    right: pl.DataFrame
    id_columns: tuple[str, ...]
    two_tables: bool

    @classmethod
    def read(cls, file: Input, columns: Columns, options: ReadOptions) -> "Truth":
        """Where the file has labels, only its matches count."""
        if is_review(file, columns, options):
            raise InputError(
                f"{file}: this is a sample of labelled pairs, and --truth takes the complete list of matches. Give it "
                "with --labels."
            )
        pairs = read_pair_table(file, columns.model_copy(update={"entity": None}), options)
        left = pairs.left
        right = pairs.right
        names = pairs.id_columns
        labels = pairs.labels(columns)
        if not pairs.has_ids:
            names = tuple(name for name in pairs.own.columns if not find_column([name], [*LABEL_NAMES, columns.label]))
            if len(names) != 2:
                raise InputError(
                    f"{file}: --truth takes a list of matches with two columns of ids, and this has {list(names)}. "
                    "Check --delimiter, or name the two with --left-id and --right-id."
                )
            left, right = (as_ids(pairs.own[name], str(file), "record id").to_frame(RECORD_ID) for name in names)
        if labels is not None:
            left, right = left.filter(labels == 1), right.filter(labels == 1)
        return cls(str(file), left, right, names, pairs.two_tables)

    def entities(self, ids: pl.Series, rows: list[pl.Series], notices: Notices) -> pl.Series:
        """The entity of each record in `ids`, given the `rows` of the pairs' two sides among them."""
        own = {each.rpartition(SEPARATOR)[2] for each in ids}
        if own.issuperset(self.id_columns):
            raise InputError(f"{self.origin}: its first row, {self.id_columns}, may be a match. Add a header above it.")
        low, high = np.sort([side.to_numpy() for side in rows], axis=0)
        entities = joined_by(ids, low, high)
        ends = pl.DataFrame({"low": low, "high": high, "entity": entities.gather(rows[0])})
        listed = ends.filter(pl.col("low") != pl.col("high")).unique().group_by("entity").len("listed")
        sources = ids.str.extract(f"^(.*){SEPARATOR}").fill_null(ids)
        sizes = pl.DataFrame({"entity": entities, "source": sources}).group_by("entity", "source").len()
        size = pl.col("len").cast(pl.Int64)
        implied = (
            sizes.group_by("entity").agg(implied=(size.sum() ** 2 - (size**2).sum()) // 2).join(listed, on="entity")
        )
        if more := implied.select((pl.col("implied") - pl.col("listed")).clip(0).sum()).item():
            notices.add(
                f"{self.origin}: records that a chain of matches joins are one entity, which adds {more:,} matches."
            )
        return entities


def joined_by(ids: pl.Series, left: np.ndarray, right: np.ndarray) -> pl.Series:
    """Each connected component of these pairs of rows is an entity, named after its first record."""
    graph = sparse.coo_array((np.ones(len(left), bool), (left, right)), shape=(len(ids), len(ids)))
    table = pl.DataFrame({"id": ids, "component": connected_components(graph, directed=False)[1]})
    return table.select(pl.col("id").min().over("component").str.replace(SEPARATOR, ":").alias(ENTITY_ID)).to_series()


def settled(ids: pl.Series, entities: pl.Series, columns: Columns, origin: str, notices: Notices) -> pl.Series:
    """The entity ids after --blank-entity: a record that is alone has one of its own, and one that is unknown null."""
    meaning = columns.blank_entity
    named = entities.name
    if meaning is None:
        refuse_rows(entities.is_null(), entities, origin, "no entity id", _CHOICES)
    placeholders = _placeholders(entities, columns, origin, notices)
    entities = entities.replace(dict.fromkeys(placeholders)).alias(ENTITY_ID)
    if not (blank := entities.null_count()):
        return entities
    counted = (
        f"{origin}: {named!r} gives {entities.drop_nulls().n_unique():,} entities and {blank:,} records without one"
    )
    if meaning == "unknown":
        notices.add(f"{counted}, which are taken as not reviewed.")
        return entities
    notices.add(f"{counted}, which are taken to match nothing." + ("" if meaning else f" {_CHOICES}"))
    return entities.fill_null("(alone) " + ids.str.replace(SEPARATOR, ":"))


def _placeholders(entities: pl.Series, columns: Columns, origin: str, notices: Notices) -> list[str]:
    """Flag each entity that dwarfs all others. One with a name such as `NA` is taken for a missing id."""
    sizes = entities.drop_nulls().rename("id").value_counts(name="size").cast({"size": pl.Int64})
    sizes = sizes.with_columns(word=pl.col("id").str.contains(_PLACEHOLDER))
    if columns.placeholders is not None or sizes.height < 2:
        return list(columns.placeholders or ())
    usual = sizes.filter(~pl.col("word"))["size"].top_k(2).to_list() or [1]
    is_placeholder = (pl.col("size") > 2 * max(usual)) | bool(columns.blank_entity)
    flagged = sizes.filter(pl.when("word").then(is_placeholder).otherwise(pl.col("size") >= 10 * min(usual))).sort("id")
    for name, size, word in flagged.rows():
        outcome = _TAKEN if word else _NOT_TAKEN
        notices.add(
            f"{origin}: the entity {name!r} holds {size:,} of {len(entities):,} records, and "
            f"{comb(size, 2):,} of the {pairs_within(sizes['size']):,} possible matches. {outcome}"
        )
    return flagged.filter("word")["id"].to_list()


def pairs_within(sizes: pl.Series) -> int:
    """The number of matches among entities of these sizes."""
    sizes = sizes.cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())
