"""Why a group is served badly: its worst mistakes, its share of training, and how alike its non-matches are."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import count_on_grid
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.evaluation.measures import quotient
from rayem.schema import GROUP_KEYS, NO_GROUP
from rayem.text import as_json, jaccard, word_matrix

MAX_GROUPS = 30
MISTAKES = 5
_SAMPLE_SIZE = 100
"""Word similarity is measured on this many non-matches of each class in each batch."""


def group_shares(pairs: ScoredSet, groupings: list[Grouping]) -> pl.DataFrame:
    """Return each group's number of pairs and of matches, and its share of all pairs and of all matches."""
    tables = []
    for counts in count_on_grid(pairs, np.array([np.inf]), groupings):
        # No score is above this threshold, so the last two cells hold all the pairs.
        *_, all_others, all_matches = counts.total[0]
        for lens in counts.grouping.lenses:
            view = counts.grouping.view(lens, counts.classes)
            *_, others, matches = counts.of(view.members)[:, 0].T
            table = view.keys.with_columns(
                pairs=(others + matches).astype(np.int64),
                matches=matches.astype(np.int64),
                pair_share=(others + matches) / (all_others + all_matches),
                match_share=quotient(matches, all_matches),
            )
            tables.append(table.fill_nan(None))
    return pl.concat(tables)


def _listed(batch: ScoredPairs, chosen: np.ndarray, grouping: Grouping) -> pl.DataFrame:
    """Return the chosen rows of the batch that are real pairs, with their `class`."""
    chosen = np.flatnonzero(chosen & batch.listed)
    left, right = batch.left[chosen].astype(np.int64), batch.right[chosen].astype(np.int64)
    columns = {"left": left, "right": right, "match": batch.match[chosen], "score": batch.score[chosen]}
    rows = pl.Series(np.zeros(len(chosen)) if batch.rows is None else batch.rows[chosen]).cast(pl.Int64)
    return pl.DataFrame(columns | {"class": grouping.classes(left, right), "row": rows.replace(0, None)})


def _mistakes(threshold: float, grouping: Grouping, batch: ScoredPairs) -> pl.DataFrame:
    """Return the worst mistakes of each class."""
    return _worst(_listed(batch, (batch.score.astype(np.float64) > threshold) != batch.match, grouping), "class")


def _examined(
    threshold: float, grouping: Grouping, text: pl.DataFrame, batch: ScoredPairs
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each class's worst mistakes; and its number of non-matches, with their mean `likeness` in words."""
    non_matches = _listed(batch, ~batch.match, grouping)
    non_matches = non_matches[np.random.default_rng(0).permutation(non_matches.height)]
    sample = non_matches.filter(pl.int_range(pl.len()).over("class") < _SAMPLE_SIZE)
    likeness = sample.select("class", likeness=_word_jaccard(sample, text)).group_by("class").mean()
    return _mistakes(threshold, grouping, batch), non_matches.group_by("class").len().join(likeness, on="class")


def _word_jaccard(pairs: pl.DataFrame, text: pl.DataFrame) -> np.ndarray:
    if not text.width or not pairs.height:
        return np.full(pairs.height, np.nan)
    rows, sides = np.unique([pairs["left"], pairs["right"]], return_inverse=True)
    words = word_matrix(text[rows], len(rows))
    left, right = (words[side] for side in sides)
    return jaccard(left.multiply(right).sum(axis=1), left.sum(axis=1), right.sum(axis=1)).astype(float)


def _worst(mistakes: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Keep the false matches with the highest scores, and the misses with the lowest."""
    severity = pl.when("match").then("score").otherwise(-pl.col("score"))
    distinct = mistakes.unique(["left", "right", "row"])
    # In clusters all mistakes are equally severe. Scattering the ties keeps one record from filling the list.
    scattered = (pl.col("left") * 7919 + pl.col("right") * 104729) % 1009
    return distinct.sort("match", severity, scattered, "left", "right", "row").filter(
        pl.int_range(pl.len()).over("match", *keys) < MISTAKES
    )


def unfair_groups(fairness: pl.DataFrame) -> pl.DataFrame:
    """Return the groups above the disparity limit, with the measures concerned. Those shown to be unfair come first."""
    above = fairness.filter("exceeds")
    groups = above.group_by(GROUP_KEYS, maintain_order=True).agg(
        measures=pl.col("measure").str.join(","),
        worst_disparity=pl.col("disparity").max(),
        surely_unfair=(pl.col("verdict") == "unfair").any(),
        low=pl.col("disparity_low").max(),
    )
    ranked = groups.sort("surely_unfair", "low", "worst_disparity", descending=True, maintain_order=True)
    return ranked.head(MAX_GROUPS).drop("low")


def explain(
    pairs: ScoredSet, threshold: float, groups: pl.DataFrame, population: Population, show_records: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return two tables: `groups` with the similarity of their non-matches, and each group's worst mistakes.

    `likeness` is the mean Jaccard similarity of the words of a group's non-matches. `likeness_of_rest` is the same for
    all other non-matches.
    """
    explained = []
    mistakes = []
    for grouping in population.groupings:
        chosen = groups.filter(pl.col("lens").is_in(grouping.lenses), attribute=grouping.attribute)
        if not chosen.height:
            continue
        examined = pairs.map(partial(_examined, threshold, grouping, population.text))
        wrong, likeness = map(pl.concat, zip(*examined, strict=True))
        classes = np.union1d(wrong["class"].to_numpy(), likeness["class"].to_numpy())
        views = {lens: grouping.view(lens, classes) for lens in chosen["lens"].unique()}
        for row in chosen.iter_slices(1):
            view = views[row["lens"][0]]
            column = view.keys.with_row_index().join(row, on=GROUP_KEYS, how="semi", nulls_equal=True)["index"]
            inside = pl.col("class").is_in(classes[view.members[:, column.to_numpy()].nonzero()[0]].tolist())
            means = likeness.select(likeness=_mean_likeness(inside), likeness_of_rest=_mean_likeness(~inside))
            explained.append(row.hstack(means))
            worst = _described(_worst(wrong.filter(inside)), population, show_records)
            mistakes.append(row.select(GROUP_KEYS).join(worst, how="cross"))
    return pl.concat(explained), pl.concat(mistakes)


def _mean_likeness(classes: pl.Expr) -> pl.Expr:
    non_matches = pl.col("len").filter(classes)
    return (pl.col("likeness").filter(classes).dot(non_matches) / non_matches.sum()).fill_nan(None)


def worst_mistakes(pairs: ScoredSet, threshold: float, population: Population, show_records: bool) -> pl.DataFrame:
    """Return the worst mistakes over all pairs."""
    worst = _worst(pl.concat(pairs.map(partial(_mistakes, threshold, population.overall))))
    keys = NO_GROUP | {"group": pl.lit("overall")}
    return pl.DataFrame().select(**keys).join(_described(worst, population, show_records), how="cross")


def _described(mistakes: pl.DataFrame, population: Population, show_records: bool) -> pl.DataFrame:
    table = mistakes.select(
        mistake=pl.when("match").then(pl.lit("miss")).otherwise(pl.lit("false match")),
        score=pl.when(pl.col("score").is_finite()).then("score"),
        row="row",
        left_id=population.ids.gather(mistakes["left"]),
        right_id=population.ids.gather(mistakes["right"]),
    )
    if not show_records or not population.text.width:
        return table
    return table.with_columns(
        left_record=as_json(population.text[mistakes["left"]]), right_record=as_json(population.text[mistakes["right"]])
    )
