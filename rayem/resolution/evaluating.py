"""From a resolution and labels to the sets that an evaluation counts, for a forecast and for an audit alike."""

from rayem.evaluation.clusters.sets import ClusterSet, LinkSet
from rayem.evaluation.clusters.truth import ScoredLinks, TableTruth
from rayem.evaluation.inputs import ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.resolution.resolution import Resolution
from rayem.schema import TABLE_CLUSTERS, TABLE_LINKS


def table_sets(resolution: Resolution, truth: TableTruth, options: AuditOptions) -> dict[Test, ScoredSet]:
    """`table-links` if the resolution has links, and `table-clusters` if it has clusters."""
    sets: dict[Test, ScoredSet] = {}
    links = None
    if resolution.links:
        counted = resolution.links.around(truth.weight > 0).gathered()
        links = ScoredLinks(*(counted[name].to_numpy() for name in ScoredLinks._fields))
        sets[Test(TABLE_LINKS)] = LinkSet(truth, links)
    if clustering := resolution.clustering:
        cuts = clustering.cuts([options.threshold, *(options.thresholds or ())])
        sets[Test(TABLE_CLUSTERS)] = ClusterSet(truth, links, *cuts, clustering.mapper)
    return sets


def validation_sets(resolution: Resolution, truth: TableTruth, options: AuditOptions) -> dict[Test, Validation]:
    return {test: Validation(own, name="valid-open") for test, own in table_sets(resolution, truth, options).items()}
