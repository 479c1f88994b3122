"""From a resolution and labels to the sets that an evaluation counts, for a forecast and for an audit alike."""

import numpy as np

from rayem.evaluation.clusters.links import TestedLinks
from rayem.evaluation.clusters.sets import ClusterSet, LinkSet
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.inputs import ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.resolution.resolution import Resolution
from rayem.schema import TABLE_CLUSTERS, TABLE_LINKS

Sets = dict[Test, ScoredSet]


def table_sets(
    resolution: Resolution, truth: TableTruth, options: AuditOptions, thresholds: np.ndarray | None = None
) -> Sets:
    """`table-links` if the resolution has links, and `table-clusters` if it has clusters.

    The clusters are counted at the `thresholds`, or else at those that are worth trying.
    """
    sets: Sets = {}
    links = None
    clustering = resolution.clustering
    if resolution.links:
        links = TestedLinks(resolution.links, truth, resolution.workspace)
        sets[Test(TABLE_LINKS)] = LinkSet(truth, links, are_all=clustering is not None)
    if clustering:
        if thresholds is None:
            thresholds = clustering.thresholds([options.threshold, *(options.thresholds or ())])
        sets[Test(TABLE_CLUSTERS)] = ClusterSet(
            truth, links, clustering.above(thresholds[0]), thresholds, resolution.workspace.mapper
        )
    return sets


def as_validation(sets: Sets) -> dict[Test, Validation]:
    return {test: Validation(own, name="valid-open") for test, own in sets.items()}
