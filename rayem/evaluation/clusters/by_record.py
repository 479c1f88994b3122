"""Each tested record's right and wrong pairs in a whole table, and the harm that a mistake in clusters stands for."""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.clusters.links import ScoredLinks, TestedLinks
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.slices.outcomes import outcome_rows, owners
from rayem.evaluation.versions import ClusteredVersion, set_sizes
from rayem.packing import packed


def _partners(truth: TableTruth, links: ScoredLinks, chosen: np.ndarray) -> np.ndarray:
    return np.bincount(np.append(links.left[chosen], links.right[chosen]), minlength=len(truth.rows))


def _misses(truth: TableTruth, found: np.ndarray, **lost: np.ndarray) -> pl.DataFrame:
    """Given what the later steps `lost`, blocking lost the rest."""
    missed = ClusteredVersion(truth.entity, truth.sources).partners() - found
    if lost:
        lost["blocking"] = missed - sum(lost.values())
    counts = {"right": found, "wrong": missed, **lost}
    return outcome_rows("FNRP", truth.rows, truth.entity, **{name: truth.weight * own for name, own in counts.items()})


def _is_match(entity: np.ndarray, links: ScoredLinks) -> np.ndarray:
    return np.asarray((entity[links.left] == entity[links.right]) & (entity[links.left] > 0))


def _is_linked_or_match(entity: np.ndarray, threshold: float, links: ScoredLinks) -> np.ndarray:
    return np.asarray((links.score > threshold) | _is_match(entity, links))


def _is_missed(entity: np.ndarray, clusters: np.ndarray, links: ScoredLinks) -> np.ndarray:
    return np.asarray(_is_match(entity, links) & (clusters[links.left] != clusters[links.right]))


def link_outcomes(truth: TableTruth, tested: TestedLinks, threshold: float) -> list[pl.DataFrame]:
    links = tested.where(partial(_is_linked_or_match, truth.entity, threshold))
    match, linked = truth.entity[links.left] == truth.entity[links.right], links.score > threshold
    tables = [_misses(truth, _partners(truth, links, match & linked), scoring=_partners(truth, links, match & ~linked))]
    ends = links.left[linked], links.right[linked]
    unit = owners(*(np.where(truth.entity[end] > 0, truth.entity[end], -1 - end) for end in ends))
    for end in ends:
        right, wrong = truth.weight[end] * match[linked], truth.weight[end] * ~match[linked]
        tables.append(outcome_rows("FDRP", truth.rows[end], unit, right=right, wrong=wrong))
    return tables


def cluster_outcomes(
    truth: TableTruth, links: TestedLinks | None, threshold: float, clusters: np.ndarray
) -> list[pl.DataFrame]:
    """A miss lies within an entity, and a false match within a cluster. So those are the two measures' units."""
    version = ClusteredVersion(clusters, truth.sources)
    found = version.partners(truth.entity)
    lost = {}
    if links:
        missed = links.where(partial(_is_missed, truth.entity, clusters))
        linked = missed.score > threshold
        lost = {"scoring": _partners(truth, missed, ~linked), "clustering": _partners(truth, missed, linked)}
    right, wrong = truth.weight * found, truth.weight * (version.partners() - found)
    return [_misses(truth, found, **lost), outcome_rows("FDRP", truth.rows, clusters, right=right, wrong=wrong)]


def harms(
    truth: TableTruth, clusters: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of pairs between each example's two parts, and the index of the first example of those parts.

    A *part* is the records that have one entity and one cluster. All pairs between two parts are wrong together.
    """
    part = packed(clusters, truth.entity)
    sizes = set_sizes(clusters, truth.entity).astype(np.int64)
    low, high = np.sort([part[first], part[second]], axis=0)
    ends = pl.DataFrame({"low": low, "high": high}).with_row_index()
    leading = ends.select(pl.first("index").over("low", "high")).to_series().to_numpy()
    pairs = sizes[first] * sizes[second]
    if truth.sources is not None:
        by_source = pl.DataFrame({"part": part, "source": truth.sources}).group_by("part", "source").len()
        both = ends.filter(pl.col("index") == pl.Series(leading)).join(by_source, left_on="low", right_on="part")
        both = both.join(by_source, left_on=["high", "source"], right_on=["part", "source"])
        within = both["len"].to_numpy() * 1.0 * both["len_right"].to_numpy()
        pairs = pairs - np.bincount(both["index"], within, len(pairs)).astype(np.int64)
    return pairs[leading], leading
