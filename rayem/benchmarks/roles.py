"""Deal a table's labelled entities into training, validation and test. The table itself is never split."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rayem.benchmarks.stored import shuffled_order

TRAIN, VALID, TEST = "train", "valid", "test"
FEWEST_MATCHED = 5
"""The fewest entities with a match that any role needs."""


def matched(entities: pl.Series, sources: np.ndarray | None) -> pl.Series:
    """The ids of the entities that have a match: two records, which are of two sources if pairs must be."""
    table = pl.DataFrame({"entity": entities, "side": np.arange(len(entities)) if sources is None else sources})
    return table.drop_nulls().group_by("entity").agg(pl.n_unique("side")).filter(pl.col("side") > 1)["entity"]


def deal(entities: pl.Series, shares: Mapping[str, int], seed: int) -> pl.Series:
    """Each record's role, or null where its entity is unknown. The roles get entities in proportion to their `shares`.

    Entities with several records and with one are dealt apart, in an order that their ids and the seed decide.
    """
    sizes, turns = entities.drop_nulls().rename("id").value_counts(name="size"), pl.Series(list(shares))
    turns, dealt = turns.gather(np.repeat(np.arange(len(turns)), list(shares.values()))), []
    for ids in (sizes.filter((pl.col("size") > 1) == several)["id"] for several in (True, False)):
        order = ids.gather(shuffled_order(ids, f"{seed}:"))
        dealt.append(pl.DataFrame({"id": order, "role": turns.gather(np.arange(len(ids)) % len(turns))}))
    return entities.replace_strict(*pl.concat(dealt), default=None, return_dtype=pl.String).alias("role")
