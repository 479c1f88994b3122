"""From a whole table's scored candidates to its two tests, for a sweep and for an audit alike."""

from collections.abc import Sequence

from rayem.evaluation.inputs import ScoredSet, Test
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.whole_table.sets import ClusterSet, LinkSet
from rayem.evaluation.whole_table.truth import ScoredLinks, TableTruth
from rayem.resolution.clustering import Method
from rayem.resolution.cuts import cuts
from rayem.resolution.links import Links
from rayem.schema import TABLE_CLUSTERS, TABLE_LINKS
from rayem.work import Mapper, in_process


def table_sets(
    links: Links,
    truths: Sequence[TableTruth],
    clustering: Method | None,
    one_to_one: bool,
    options: AuditOptions,
    mapper: Mapper = in_process,
) -> list[dict[Test, ScoredSet]]:
    """For each set of tested entities, `table-links` and, with a method of clustering, `table-clusters`."""
    scored = ScoredLinks(links.left, links.right, links.score)
    sets: list[dict[Test, ScoredSet]] = [{Test(TABLE_LINKS): LinkSet(truth, scored)} for truth in truths]
    if clustering:
        hierarchy, thresholds = cuts(
            links, clustering, one_to_one, [options.threshold, *(options.thresholds or ())], mapper
        )
        for truth, own in zip(truths, sets, strict=True):
            own[Test(TABLE_CLUSTERS)] = ClusterSet(truth, scored, hierarchy.clusters, thresholds, mapper)
    return sets
