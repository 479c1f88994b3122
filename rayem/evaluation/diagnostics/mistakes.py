"""The worst mistakes over all pairs, and in each group."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.packing import packed
from rayem.schema import GROUP_KEYS, NO_GROUP
from rayem.text import as_json

MISTAKES = 5
"""The false matches, and the misses, that are kept for a group."""
_MANY_GROUPS, _FEWER_MISTAKES = 30, 2
"""Past this many groups, each keeps fewer mistakes."""


def listed(batch: ScoredPairs, chosen: np.ndarray, grouping: Grouping) -> pl.DataFrame:
    """Return the chosen rows of the batch that are real pairs, with their `class`."""
    chosen = np.flatnonzero(chosen & batch.listed)
    left, right = batch.left[chosen].astype(np.int64), batch.right[chosen].astype(np.int64)
    columns = {"left": left, "right": right, "match": batch.match[chosen], "score": batch.score[chosen]}
    counts = {
        name: pl.Series(np.zeros(len(chosen)) if values is None else values[chosen]).cast(pl.Int64).replace(0, None)
        for name, values in (("row", batch.rows), ("harm", batch.harm), ("same_as", batch.same_as))
    }
    return pl.DataFrame(columns | counts | {"class": grouping.classes(left, right)})


def _of_classes(threshold: float, grouping: Grouping, batch: ScoredPairs) -> pl.DataFrame:
    return _worst(listed(batch, (batch.score.astype(np.float64) > threshold) != batch.match, grouping), "class")


def _worst(mistakes: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Keep the false matches with the highest scores, and the misses with the lowest; in clusters, the most harmful."""
    severity = pl.when("match").then("score").otherwise(-pl.col("score"))
    # Scattering the ties keeps one record from filling the list.
    scattered = (pl.col("left") * 7919 + pl.col("right") * 104729) % 1009
    is_repeat = pl.col("same_as") != pl.Series(packed(mistakes["left"], mistakes["right"]))
    ranked = mistakes.sort(
        "match", severity, -pl.col("harm"), is_repeat, scattered, "left", "right", "row", nulls_last=True
    )
    distinct = ranked.unique(["left", "right", "row", *keys], keep="first", maintain_order=True)
    distinct = distinct.filter(pl.col("same_as").is_null() | pl.struct("same_as", *keys).is_first_distinct())
    return distinct.with_columns(rank=pl.int_range(pl.len()).over("match", *keys)).filter(pl.col("rank") < MISTAKES)


def worst_mistakes(pairs: ScoredSet, threshold: float, population: Population, show_records: bool) -> pl.DataFrame:
    """Return the worst mistakes over all pairs."""
    worst = _worst(pl.concat(pairs.map(partial(_of_classes, threshold, population.overall))))
    keys = NO_GROUP | {"group": pl.lit("overall")}
    return pl.DataFrame().select(**keys).join(_described(worst, population, show_records), how="cross")


def group_mistakes(
    pairs: ScoredSet,
    threshold: float,
    groups: pl.DataFrame,
    groupings: list[Grouping],
    population: Population,
    show_records: bool,
) -> pl.DataFrame:
    """Return the worst mistakes of these groups, in their order."""
    groups = groups.select(GROUP_KEYS).unique(maintain_order=True).with_row_index("order")
    tables = []
    for grouping in groupings:
        chosen = groups.filter(pl.col("lens").is_in(grouping.lenses), attribute=grouping.attribute)
        if not chosen.height:
            continue
        wrong = pl.concat(pairs.map(partial(_of_classes, threshold, grouping)))
        classes = np.unique(wrong["class"].to_numpy())
        for lens in chosen["lens"].unique() if wrong.height else ():
            view = grouping.view(lens, classes)
            columns = view.keys.with_row_index("column").join(chosen, on=GROUP_KEYS, nulls_equal=True)
            place, column = view.members[:, columns["column"].to_numpy()].nonzero()
            members = pl.DataFrame({"class": classes[place], "order": columns["order"].gather(column)})
            tables.append(_worst(wrong.join(members, on="class"), "order"))
    if not tables:
        return pl.DataFrame()
    worst = pl.concat(tables).sort("order", maintain_order=True)
    worst = worst.filter((pl.col("order") < _MANY_GROUPS) | (pl.col("rank") < _FEWER_MISTAKES))
    return groups[worst["order"]].drop("order").hstack(_described(worst, population, show_records))


def _described(mistakes: pl.DataFrame, population: Population, show_records: bool) -> pl.DataFrame:
    table = mistakes.select(
        mistake=pl.when("match").then(pl.lit("miss")).otherwise(pl.lit("false match")),
        score=pl.when(pl.col("score").is_finite()).then("score"),
        harm="harm",
        row="row",
        left_id=population.ids.gather(mistakes["left"]),
        right_id=population.ids.gather(mistakes["right"]),
    )
    if not show_records or not population.text.width:
        return table
    return table.with_columns(
        left_record=as_json(population.text[mistakes["left"]]), right_record=as_json(population.text[mistakes["right"]])
    )
