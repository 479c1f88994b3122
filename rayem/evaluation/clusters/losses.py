"""Where a whole table's matches are lost: to blocking, to scoring or to clustering."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import GridCounts
from rayem.evaluation.census import subtract
from rayem.evaluation.clusters.links import ScoredLinks, TestedLinks
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.counts import add_up, grid_counts
from rayem.evaluation.inputs import ScoredSet
from rayem.evaluation.measures import quotient
from rayem.schema import GROUP_KEYS

LOSSES = ("lost_to_blocking", "lost_to_scoring", "lost_to_clustering")


def loss_table(truth: TableTruth, links: TestedLinks, threshold: float, clusters: np.ndarray | None) -> pl.DataFrame:
    """A row for all pairs, and then one for each group. Its `matches` are those `found` and the three `LOSSES`.

    A missed match is lost to blocking if it was no candidate, to scoring if its score is not above the threshold, and
    otherwise to clustering. `found_without_a_link` are the matches that only their other links brought together.
    """
    census, shards = truth.census, links.map(partial(_matches_by_fate, threshold, clusters))
    counts = {name: pl.concat(shard[name] for shard in shards) for name in shards[0]}
    found = counts["found_by_a_link"] if clusters is None else _of_all_units(census.within(clusters, truth.entity))
    matches = _of_all_units(truth.matches)
    counts |= {
        "matches": matches,
        "found": found,
        "found_without_a_link": subtract(found, counts["found_by_a_link"]),
        "lost_to_blocking": subtract(matches, found, counts["lost_to_scoring"], counts["lost_to_clustering"]),
    }
    # Each kind is given its place in `counts` as a score, so that one pass over a grid counts them all by group.
    pairs = ScoredSet([batch for at, each in enumerate(counts.values()) for batch in census.batches(each, True, at)])
    grid, groupings = np.arange(len(counts) + 1) - 0.5, [truth.population.overall, *truth.population.groupings]
    tally, tables = add_up(pairs.map(partial(grid_counts, grid, groupings))), []
    for number, grouping in enumerate(groupings):
        by_class = GridCounts(grouping, tally["grid", number], grid)
        view = grouping.view(grouping.lenses[0], by_class.classes)
        above = np.concatenate([part[..., 0] for part in by_class.in_parts(view.members)])
        own = dict(zip(counts, -np.diff(above).T, strict=True))
        shown = {
            name: own[name].round().astype(np.int64) for name in ("matches", "found", *LOSSES, "found_without_a_link")
        }
        shown["blocking_recall"] = quotient(own["proposed"], own["matches"])
        tables.append(view.keys.select(GROUP_KEYS).hstack(pl.DataFrame(shown, nan_to_null=True)))
    return pl.concat(tables).with_columns(pl.col("attribute").replace("", None))


def _matches_by_fate(threshold: float, clusters: np.ndarray | None, ends: pl.DataFrame) -> dict[str, pl.DataFrame]:
    left, right, score = ScoredLinks.of(matches := ends.filter("match"))
    linked = score > threshold
    together = linked if clusters is None else clusters[left] == clusters[right]
    kinds = {
        "proposed": np.ones(len(left), bool),
        "lost_to_scoring": ~together & ~linked,
        "lost_to_clustering": ~together & linked,
        "found_by_a_link": together & linked,
    }
    return {name: _of_all_units(matches.filter(kind).rename({"weight": "pairs"})) for name, kind in kinds.items()}


def _of_all_units(counts: pl.DataFrame) -> pl.DataFrame:
    """Losses get no interval, and are counted much sooner without their units."""
    return counts.group_by("cell", "other").agg(pl.sum("pairs")).select(pl.lit(0, pl.Int64).alias("unit"), pl.all())
