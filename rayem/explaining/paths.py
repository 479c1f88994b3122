"""The chain of links that joins two records of one cluster."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from rayem.explaining.resolved import Resolved, between
from rayem.schema import RECORD_ID, only

LINK, YES, EQUAL = "link", "answer yes", "equal rows"
_SCHEMA = pl.Schema({"left_id": pl.String, "right_id": pl.String, "by": pl.String, "score": pl.Float64})


def path_between(resolved: Resolved, start: str, end: str, links: pl.DataFrame) -> pl.DataFrame:
    """Return the steps from `start` to `end`, each with what it is `by`. There are none where only a bridge joins them.

    The chain has the fewest steps, and of such chains the best links. `links` has at least those within the cluster.
    """
    members = resolved.members(start)
    steps = _steps(resolved, members, links)
    places = pl.int_range(len(members), eager=True)
    ends = [steps[side].replace_strict(members, places).to_numpy() for side in ("left_id", "right_id")]
    cost = 1 + np.arange(steps.height) / (steps.height * len(members) + 1)
    graph = sparse.csr_array((cost, tuple(side.astype(np.int32) for side in ends)), shape=(len(members),) * 2)
    _, towards_end = dijkstra(graph, directed=False, indices=members.index_of(end), return_predecessors=True)
    chain = [members.index_of(start)]
    while towards_end[chain[-1]] >= 0:
        chain.append(int(towards_end[chain[-1]]))
    keys = members.gather(pl.Series(chain))
    taken = pl.DataFrame({"left_id": keys[:-1], "right_id": keys[1:]}).with_columns(pair=_pair())
    return taken.join(steps.select("by", "score", pair=_pair()), on="pair", maintain_order="left").drop("pair")


def _steps(resolved: Resolved, members: pl.Series, links: pl.DataFrame) -> pl.DataFrame:
    """Return each pair that holds the cluster together once, the surest first."""
    kinds = {
        YES: between(resolved.answers, members, members).filter("label"),
        LINK: between(links, members, members).filter(pl.col("score") > resolved.manifest["threshold"]),
        EQUAL: _equal_rows(resolved, members),
    }
    steps = [own.with_columns(by=pl.lit(kind)) for kind, own in kinds.items()]
    steps = [_SCHEMA.to_frame(), *steps]
    return pl.concat(steps, how="diagonal_relaxed").select(_SCHEMA.names()).filter(_pair().is_first_distinct())


def _equal_rows(resolved: Resolved, members: pl.Series) -> pl.DataFrame:
    recipe = resolved.manifest["recipe"]
    values = only(resolved.values(members), recipe["blocker"]["attributes"])
    if not recipe["collapses"] or not values.width:
        return _SCHEMA.to_frame()
    rows = pl.DataFrame({RECORD_ID: members, "values": values.to_struct()})
    pairs = rows.select(left_id=pl.first(RECORD_ID).over("values"), right_id=RECORD_ID)
    return pairs.filter(pl.col("left_id") != pl.col("right_id"))


def _pair() -> pl.Expr:
    return pl.struct(low=pl.min_horizontal("left_id", "right_id"), high=pl.max_horizontal("left_id", "right_id"))
