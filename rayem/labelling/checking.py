"""Draw the checks: a random sample, with known chances, of the pairs that the clusters merge and keep apart."""

import numpy as np
import polars as pl

from rayem.datasets.answers import CHECK
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.review_sheets import sample_keys
from rayem.evaluation.inputs import Population
from rayem.evaluation.reviews import sampling
from rayem.evaluation.versions import NOT_PROPOSED, ClusteredVersion, ScoredVersion
from rayem.labelling.journal import Question
from rayem.packing import unordered, unpacked
from rayem.resolution.links import Links
from rayem.resolution.resolution import Resolution
from rayem.schema import RECORD_ID
from rayem.text import stable_hashes

_UNSCORED = 0.8
"""The probability of a match that is assumed for a pair in one cluster that was no candidate."""


def draw_checks(
    resolution: Resolution, wider: Links, population: Population, left_out: np.ndarray, size: int, seed: list[int]
) -> list[Question]:
    """Return the questions in a random order, so that any first ones are a sample too.

    Three kinds of pair can be drawn: those in one cluster, rejected candidates, and any other pair of two clusters that
    one of the `wider` candidates joins. The pairs in `left_out` have taught.
    """
    assert resolution.links is not None
    table, rng = resolution.table, np.random.default_rng(seed)
    links = resolution.links.gathered()
    scored = ScoredVersion.of(table.height, *(links[name].to_numpy() for name in ("left", "right", "score")))
    clusters = ClusteredVersion(resolution.numbers, table.sources)
    merged, counts = clusters.listing()
    rejected = scored.only(clusters.scores_of(scored.pairs) == NOT_PROPOSED)
    likely = scored.scores_of(merged)
    parts = [
        _part(merged, counts, np.where(likely > NOT_PROPOSED, likely, _UNSCORED), np.inf),
        _part(rejected.pairs, np.ones(len(rejected.pairs)), rejected.scores, 0),
        _part(*_between_clusters(resolution, wider, scored, rng), NOT_PROPOSED),
    ]
    frame = pl.concat(parts).filter(~pl.col("pair").is_in(pl.Series(left_out, dtype=pl.Int64).implode()))
    if not frame.height:
        return []
    pairs, counts, probability, decision = (each.to_numpy() for each in frame)
    value = sampling.worth(probability, counts, decision[None], 0.5)
    for kind in (0, NOT_PROPOSED):
        # Half of each share goes by the expected misses, since the many hopeless pairs would otherwise take it all.
        expected = (counts * probability)[decision == kind]
        own = value[decision == kind]
        value[decision == kind] = (own + expected * own.sum() / max(expected.sum(), 1e-300)) / 2
    left, right = unpacked(pairs)
    chance = sampling.chances(value, size, sampling.group_members(population.groupings, left, right))
    drawn = sampling.draw(chance, probability, int(rng.integers(2**31)))
    weights = pl.Series(counts[drawn] / chance[drawn]).round(6)
    ids = [with_own_ids(table.column(RECORD_ID).gather(side[drawn]).to_frame()) for side in (left, right)]
    hashes = stable_hashes(table.given.directory.ids)[table.given_rows]
    keys = sample_keys(ids[0], ids[1], False, weights, [clusters.fingerprint(hashes)])
    rows = zip(left[drawn].tolist(), right[drawn].tolist(), weights, keys, strict=True)
    return [Question(first, second, CHECK, weight, key) for first, second, weight, key in rows]


def _part(pairs: np.ndarray, counts: np.ndarray, probability: np.ndarray, decision: float) -> pl.DataFrame:
    columns = {"pair": pairs.astype(np.int64), "count": counts * 1.0, "probability": probability.clip(0, 1)}
    return pl.DataFrame(columns).with_columns(decision=pl.lit(decision, pl.Float64))


def _between_clusters(
    resolution: Resolution, wider: Links, scored: ScoredVersion, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one random pair for each two neighbouring clusters, how many it stands for, and their links' mean score.

    The pair is dropped if it is a candidate, since those are drawn in their own right.
    """
    numbers, sources = resolution.numbers, resolution.table.sources
    near = wider.gathered()
    first, second = numbers[near["left"]], numbers[near["right"]]
    score = scored.scores_of(unordered(near["left"], near["right"])).clip(0)
    means = pl.DataFrame({"both": unordered(first, second), "score": score}).filter(first != second)
    means = means.group_by("both").mean().sort("both")
    order, sizes = np.argsort(numbers, stable=True), np.bincount(numbers)
    first, second = unpacked(means["both"])
    left, right = (order[(np.cumsum(sizes) - sizes)[side] + rng.integers(sizes[side])] for side in (first, second))
    pairs = unordered(left, right)
    kept = (scored.scores_of(pairs) == NOT_PROPOSED) & (sources is None or sources[left] != sources[right])
    return pairs[kept], (sizes[first] * sizes[second])[kept], means["score"].to_numpy()[kept]
