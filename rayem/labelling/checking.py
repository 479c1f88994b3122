"""Draw the checks: a random sample, with known chances, of the pairs that the clusters merge and keep apart.

The chances decide only how narrow the interval is. The weights make the estimate right whatever they are.
"""

import numpy as np
import polars as pl

from rayem.datasets.answers import CHECK
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.review_sheets import sample_keys
from rayem.evaluation.inputs import Population
from rayem.evaluation.reviews import sampling
from rayem.evaluation.versions import ClusteredVersion
from rayem.labelling.journal import Question
from rayem.packing import unordered, unpacked
from rayem.resolution.resolution import Resolution
from rayem.schema import RECORD_ID

_UNSCORED = 0.8
"""The probability of a match that is assumed for a pair in one cluster that was no candidate."""
_MERGED_SHARE = 0.35
"""The share of the checks that goes to merged pairs. Misses are harder to find, so they get the rest."""
_CLUSTERS_SHARE = 0.35
"""The share of the other checks that asks once about each of the two clusters whose merging would matter most."""
_EVEN_SHARE = 0.05
"""The share of the other checks that is spread evenly, since the scores can be confidently wrong."""


def draw_checks(
    resolution: Resolution,
    apart: pl.DataFrame,
    population: Population,
    left_out: np.ndarray,
    size: int,
    seed: int,
) -> list[Question]:
    """Return the questions in a random order, so that any first ones are a sample too.

    They are drawn from the pairs in one cluster, and from those in `apart`. The pairs in `left_out` have taught.
    """
    table = resolution.table
    clusters = ClusteredVersion(resolution.numbers, table.sources)
    is_new = ~pl.col("pair").is_in(pl.Series(left_out, dtype=pl.Int64).implode())
    merged = _merged(resolution, clusters).filter(is_new)
    frame = pl.concat([_valued_as_merged(merged), _valued_as_apart(apart.filter(is_new), size)])
    if not frame.height:
        return []
    pairs, counts, place, value = (frame[name].to_numpy() for name in ("pair", "count", "place", "value"))
    left, right = unpacked(pairs)
    chance = sampling.chances(value, size, sampling.group_members(population.groupings, left, right))
    drawn = sampling.draw(chance, place, seed)
    weights = pl.Series(counts[drawn] / chance[drawn]).round(6)
    ids = [with_own_ids(table.column(RECORD_ID).gather(side[drawn]).to_frame()) for side in (left, right)]
    keys = sample_keys(ids[0], ids[1], False, weights, [clusters.fingerprint(table.id_hashes)])
    rows = zip(left[drawn].tolist(), right[drawn].tolist(), weights, keys, strict=True)
    return [Question(first, second, CHECK, weight, key) for first, second, weight, key in rows]


def _merged(resolution: Resolution, clusters: ClusteredVersion) -> pl.DataFrame:
    assert resolution.links is not None
    pairs, counts = clusters.listing()
    order, probability = pairs.argsort(), np.full(len(pairs), _UNSCORED)
    rising = np.append(pairs[order], np.iinfo(np.int64).max)
    for links in resolution.links:
        own = unordered(links["left"].to_numpy(), links["right"].to_numpy())
        is_listed = rising[places := rising.searchsorted(own)] == own
        probability[order[places[is_listed]]] = links["score"].to_numpy()[is_listed].clip(0, 1)
    return pl.DataFrame({"pair": pairs.astype(np.int64), "count": counts * 1.0, "probability": probability})


def _valued_as_merged(pairs: pl.DataFrame) -> pl.DataFrame:
    """A merged pair is worth its label's standard deviation. Its `place` orders the systematic sample."""
    value = pl.Series(sampling.deviation(pairs["probability"].to_numpy())) * pairs["count"]
    return pairs.select("pair", "count", place=-pl.col("probability"), value=_MERGED_SHARE * _shares(value))


def _valued_as_apart(pairs: pl.DataFrame, size: int) -> pl.DataFrame:
    """A pair that is kept apart is worth the misses that it is expected to stand for, and a part of its two clusters'.

    The pairs of two clusters have their `place` side by side, so that a chance of 1 among them is a sure draw.
    """
    pairs = pairs.with_columns(expected=pl.col("count") * pl.col("probability").clip(1e-9, 0.5))
    pairs = pairs.join(_cluster_chances(pairs, size), on="clusters", maintain_order="left")
    value = (
        (1 - _CLUSTERS_SHARE - _EVEN_SHARE) * _shares(pairs["expected"])
        + _CLUSTERS_SHARE * _shares(pairs["chance"] * pairs["count"] / pairs["pairs"])
        + _EVEN_SHARE * _shares(pairs["count"])
    )
    place = pl.struct("mean", "clusters", "probability").rank("dense").cast(pl.Float64)
    return pairs.select("pair", "count", place=place, value=(1 - _MERGED_SHARE) * value)


def _cluster_chances(pairs: pl.DataFrame, size: int) -> pl.DataFrame:
    """Return each two clusters' number of `pairs`, those pairs' `mean` probability, and the `chance` of a check.

    If two clusters are one entity, all their n pairs are misses. That adds about n² p to the variance, and one check
    settles it.
    """
    between = pairs.group_by("clusters").agg(pairs=pl.sum("count"), mean=pl.sum("expected") / pl.sum("count"))
    between = between.sort("clusters")
    checks = max(round(size * (1 - _MERGED_SHARE) * _CLUSTERS_SHARE), 1)
    return between.with_columns(chance=sampling.chances((between["pairs"] ** 2 * between["mean"]).to_numpy(), checks))


def _shares(values: pl.Series) -> pl.Series:
    return values / (values.sum() or 1)
