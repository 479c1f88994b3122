"""Why a group is served badly: its worst mistakes, its share of training, and how alike its non-matches are."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import GridCounts
from rayem.evaluation.counts import add_up, grid_counts
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.evaluation.measures import quotient
from rayem.schema import GROUP_KEYS
from rayem.text import jaccard, word_matrix

MAX_GROUPS = 30
MISTAKES = 5
_SAMPLE_SIZE = 100
"""Word similarity is measured on this many non-matches of each class in each batch."""


def group_shares(pairs: ScoredSet, groupings: list[Grouping]) -> pl.DataFrame:
    """Return each group's number of pairs and of matches, and its share of all pairs and of all matches."""
    grid = np.array([np.inf])
    tally, tables = add_up(pairs.map(partial(grid_counts, grid, groupings))), []
    for number, grouping in enumerate(groupings):
        counts = GridCounts(grouping, tally["grid", number], grid)
        total = counts.total[0]
        for lens in grouping.lenses:
            view = grouping.view(lens, counts.classes)
            cells = counts.of(view.members)[:, 0]
            sizes = {"pairs": cells.sum(axis=1).astype(np.int64), "matches": cells[:, 3].astype(np.int64)}
            shares = {"pair_share": cells.sum(axis=1) / total.sum(), "match_share": quotient(cells[:, 3], total[3])}
            tables.append(view.keys.hstack(pl.DataFrame(sizes | shares, nan_to_null=True)))
    return pl.concat(tables)


@dataclass(frozen=True)
class _Examiner:
    """Finds, for each class in a batch, the worst mistakes and the non-matches' mean Jaccard similarity of words."""

    threshold: float
    grouping: Grouping
    text: pl.DataFrame

    def __call__(self, batch: ScoredPairs) -> tuple[pl.DataFrame, pl.DataFrame]:
        non_matches = self._pairs(batch, ~batch.match)
        non_matches = non_matches[np.random.default_rng(0).permutation(non_matches.height)]
        sample = non_matches.filter(pl.int_range(pl.len()).over("class") < _SAMPLE_SIZE)
        likeness = sample.select("class", likeness=self._likeness(sample)).group_by("class").mean()
        return self.mistakes(batch), non_matches.group_by("class").len().join(likeness, on="class")

    def mistakes(self, batch: ScoredPairs) -> pl.DataFrame:
        return _worst(self._pairs(batch, (batch.score.astype(np.float64) > self.threshold) != batch.match), "class")

    def _pairs(self, batch: ScoredPairs, chosen: np.ndarray) -> pl.DataFrame:
        chosen = np.flatnonzero(chosen & batch.listed)
        left, right = batch.left[chosen].astype(np.int64), batch.right[chosen].astype(np.int64)
        columns = {"left": left, "right": right, "match": batch.match[chosen], "score": batch.score[chosen]}
        rows = pl.Series(np.zeros(len(chosen)) if batch.rows is None else batch.rows[chosen]).cast(pl.Int64)
        return pl.DataFrame(columns | {"class": self.grouping.classes(left, right), "row": rows.replace(0, None)})

    def _likeness(self, pairs: pl.DataFrame) -> pl.Series:
        if not self.text.width or not pairs.height:
            return pl.repeat(np.nan, pairs.height, eager=True)
        rows, places = np.unique(pairs.select("left", "right").to_numpy(), return_inverse=True)
        words = word_matrix(self.text[rows], len(rows))
        left, right = words[places[:, 0]], words[places[:, 1]]
        return pl.Series(
            jaccard(left.multiply(right).sum(axis=1), left.sum(axis=1), right.sum(axis=1)), dtype=pl.Float64
        )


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
    explained, mistakes = [], []
    for grouping in population.groupings:
        chosen = groups.filter(pl.col("lens").is_in(grouping.lenses), attribute=grouping.attribute)
        if not chosen.height:
            continue
        examined = list(pairs.map(_Examiner(threshold, grouping, population.text)))
        wrong, likeness = (pl.concat(tables) for tables in zip(*examined, strict=True))
        classes = np.union1d(wrong["class"].to_numpy(), likeness["class"].to_numpy())
        views = {lens: grouping.view(lens, classes) for lens in chosen["lens"].unique()}
        for row in chosen.iter_slices(1):
            view = views[row["lens"][0]]
            column = view.keys.with_row_index().join(row, on=GROUP_KEYS, how="semi", nulls_equal=True)["index"]
            inside = pl.col("class").is_in(classes[view.members[:, column.to_numpy()].nonzero()[0]].tolist())
            mean = (pl.col("likeness") * pl.col("len")).sum() / pl.col("len").sum()
            means = [likeness.filter(where).select(mean.fill_nan(None)).item() for where in (inside, ~inside)]
            explained.append(
                row.with_columns(likeness=pl.lit(means[0], pl.Float64), likeness_of_rest=pl.lit(means[1], pl.Float64))
            )
            mistakes.append(
                row.select(GROUP_KEYS).join(
                    _described(_worst(wrong.filter(inside)), population, show_records), how="cross"
                )
            )
    return pl.concat(explained), pl.concat(mistakes)


def worst_mistakes(pairs: ScoredSet, threshold: float, population: Population, show_records: bool) -> pl.DataFrame:
    """Return the worst mistakes over all pairs."""
    wrong = pairs.map(_Examiner(threshold, population.overall, pl.DataFrame()).mistakes)
    worst = _described(_worst(pl.concat(wrong)), population, show_records)
    keys = {name: pl.lit("overall" if name == "group" else None, pl.String) for name in GROUP_KEYS}
    return worst.with_columns(**keys).select(*GROUP_KEYS, *worst.columns)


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
    text = pl.struct(pl.all()).struct.json_encode()
    return table.with_columns(
        population.text[mistakes[side]].select(text).to_series().alias(f"{side}_record") for side in ("left", "right")
    )
