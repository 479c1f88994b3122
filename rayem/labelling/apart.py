"""The pairs that the clusters keep apart and that checks can reach, each with its probability of being a miss."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.slices.outcomes import luck
from rayem.labelling.versions import Version
from rayem.packing import unordered, unpacked
from rayem.resolution.bridges import random_pairs
from rayem.resolution.link_scores import scores_of_pairs
from rayem.resolution.links import Links
from rayem.resolution.nearest_clusters import NearestClusters
from rayem.resolution.recipe import Blocker
from rayem.resolution.resolution import Resolution

_NEAREST = 24
_FEWEST_RECORDS = 4
"""A smaller cluster's records have room among their own neighbours for the rest of their entity."""
_MOST_PAIRS = 50_000
_MOST_CANDIDATES = 3_000_000
"""In a table with more, checks come from a random share of the pairs of two clusters, and stand for as many more."""


def kept_apart(version: Version, blocker: Blocker, wider: Links, rng: np.random.Generator) -> pl.DataFrame:
    """Return the rejected candidates and a sample of further pairs: `pair`, `clusters`, `count` and `probability`.

    Misses come together, where one entity lies in two clusters. So a pair's probability also follows the mean score
    of the candidates between its two clusters.
    """
    resolution = version.resolution
    assert resolution.links is not None
    numbers, sizes = resolution.numbers, np.bincount(resolution.numbers)
    share = min(_MOST_CANDIDATES / max(resolution.links.height, 1), 1)
    sampled = partial(_of_sampled_clusters, numbers, share)
    candidates = resolution.links.map(sampled).gathered().select("left", "right", "score", count=1.0, is_candidate=True)
    further = _between_clusters(resolution, blocker, wider.map(sampled).gathered(), share, rng)
    further = further.join(candidates, on=["left", "right"], how="anti", maintain_order="left")
    further = further.with_columns(score=_scores(version, further), is_candidate=False)
    pairs = pl.concat([candidates, further], how="diagonal_relaxed")
    first, second = numbers[pairs["left"]], numbers[pairs["right"]]
    # Two clusters that fit among one record's neighbours would have had their matches among the candidates.
    crowding = np.minimum((sizes[first] + sizes[second]) / (blocker.neighbours or np.inf), 1)
    pairs = pairs.with_columns(
        pl.col("score").clip(0, 1),
        pair=unordered(pairs["left"], pairs["right"]).astype(np.int64),
        clusters=unordered(first, second),
        crowding=crowding,
    ).filter(first != second)
    score, count = pl.col("score"), pl.col("count")
    of_candidates = score.filter("is_candidate").mean().over("clusters").fill_null(0)
    of_all = ((score * count).sum() / count.sum()).over("clusters")
    own = pl.when("is_candidate").then(score).otherwise(pl.col("crowding") ** 2 * of_all)
    return pairs.select("pair", "clusters", count / share, probability=(own + of_candidates) / 2)


def _of_sampled_clusters(numbers: np.ndarray, share: float, pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep the pairs between this share of all pairs of two clusters."""
    first, second = numbers[pairs["left"]], numbers[pairs["right"]]
    return pairs.filter((first != second) & (luck(unordered(first, second), 0) <= share))


def _scores(version: Version, pairs: pl.DataFrame) -> np.ndarray:
    if version.scores is None:
        return np.zeros(pairs.height)
    ends = pairs["left"].to_numpy(), pairs["right"].to_numpy()
    return scores_of_pairs(version.resolution.table, version.scores.trial, *ends)


def _between_clusters(
    resolution: Resolution, blocker: Blocker, near: pl.DataFrame, share: float, rng: np.random.Generator
) -> pl.DataFrame:
    """Return a sample of the pairs between neighbouring clusters: `left`, `right` and the `count` that each stands for.

    Two clusters are neighbours if one of the `near` pairs joins them, or if their summed vectors are near.
    """
    table, numbers = resolution.table, resolution.numbers
    sizes = np.bincount(numbers)
    both = [unordered(numbers[near["left"]], numbers[near["right"]])]
    if blocker.attributes and sizes.max() >= _FEWEST_RECORDS:
        nearest = unordered(*NearestClusters(table, blocker, numbers)(numbers, sizes >= _FEWEST_RECORDS, _NEAREST))
        both.append(nearest[luck(nearest, 0) <= share])
    first, second = unpacked(pl.Series(np.concatenate(both)).unique().sort().to_numpy())
    counts = sizes[first] * sizes[second] * (first != second)
    step = max(counts.sum() / _MOST_PAIRS, 1)
    drawn = np.repeat(np.arange(len(counts)), (counts / step + rng.random(len(counts))).astype(int))
    _, left, right = random_pairs(numbers, first[drawn], second[drawn], table.sources, rng)
    pairs = pl.DataFrame({"left": left, "right": right}).cast(pl.Int32)
    return pairs.group_by("left", "right").agg(count=pl.len() * float(step)).sort("left", "right")
