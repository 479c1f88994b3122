"""Why a group is served badly: its share of training, and how alike its non-matches are."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import count_on_grid
from rayem.evaluation.diagnostics.mistakes import listed
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.evaluation.measures import quotient
from rayem.schema import GROUP_KEYS
from rayem.text import jaccard, word_matrix

MAX_GROUPS = 30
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


def _sample(grouping: Grouping, batch: ScoredPairs) -> pl.DataFrame:
    """Return some non-matches of each class, with the number that the class has as `len`."""
    non_matches = listed(batch, ~batch.match, grouping).select("left", "right", "class", len=pl.len().over("class"))
    non_matches = non_matches[np.random.default_rng(0).permutation(non_matches.height)]
    return non_matches.filter(pl.int_range(pl.len()).over("class") < _SAMPLE_SIZE)


def _likeness(sample: pl.DataFrame, text: pl.DataFrame) -> pl.DataFrame:
    """Return each class's number of non-matches, with their mean `likeness` in words."""
    measured = sample.with_columns(likeness=_word_jaccard(sample, text))
    return measured.group_by("class").agg(pl.first("len"), pl.mean("likeness"))


def _word_jaccard(pairs: pl.DataFrame, text: pl.DataFrame) -> np.ndarray:
    if not text.width or not pairs.height:
        return np.full(pairs.height, np.nan)
    rows, sides = np.unique([pairs["left"], pairs["right"]], return_inverse=True)
    words = word_matrix(text[rows], len(rows))
    left, right = (words[side] for side in sides)
    return jaccard(left.multiply(right).sum(axis=1), left.sum(axis=1), right.sum(axis=1)).astype(float)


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


def explain(pairs: ScoredSet, groups: pl.DataFrame, population: Population) -> pl.DataFrame:
    """Return `groups` with the similarity of their non-matches.

    `likeness` is the mean Jaccard similarity of the words of a group's non-matches. `likeness_of_rest` is the same for
    all other non-matches.
    """
    explained = []
    for grouping in population.groupings:
        chosen = groups.filter(pl.col("lens").is_in(grouping.lenses), attribute=grouping.attribute)
        if not chosen.height:
            continue
        likeness = pl.concat(_likeness(each, population.text) for each in pairs.map(partial(_sample, grouping)))
        classes = np.unique(likeness["class"].to_numpy())
        views = {lens: grouping.view(lens, classes) for lens in chosen["lens"].unique()}
        for row in chosen.iter_slices(1):
            view = views[row["lens"][0]]
            column = view.keys.with_row_index().join(row, on=GROUP_KEYS, how="semi", nulls_equal=True)["index"]
            inside = pl.col("class").is_in(classes[view.members[:, column.to_numpy()].nonzero()[0]].tolist())
            means = likeness.select(likeness=_mean_likeness(inside), likeness_of_rest=_mean_likeness(~inside))
            explained.append(row.hstack(means))
    return pl.concat(explained)


def _mean_likeness(classes: pl.Expr) -> pl.Expr:
    non_matches = pl.col("len").filter(classes)
    return (pl.col("likeness").filter(classes).dot(non_matches) / non_matches.sum()).fill_nan(None)
