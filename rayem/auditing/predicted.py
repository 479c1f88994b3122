"""An audit of finished clusters against the true entities."""

from typing import Any

from rayem.auditing.cluster_files import ClusterFiles
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.record_sets import RecordFiles
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores
from rayem.invocation.invocation import Invocation
from rayem.resolution.evaluating import table_sets
from rayem.resolution.labels import TEST, Labels, assign_roles
from rayem.resolution.resolution import GivenClusters, Resolution
from rayem.resolution.table import Table
from rayem.schema import ENTITY_ID, GIVEN_CLUSTERS, RECORD_ID


def read_clusters(
    given: list[Input], records: list[Input], others: list[Input], predicted: Any, invocation: Invocation
) -> ClusterFiles:
    """A column is sought in the `given` tables, then in the `records`, and then in each of the `others`."""
    config, files = invocation.config, ClusterFiles(invocation)
    found = files.find(predicted, [tables for tables in (given, records, *([each] for each in others)) if tables])
    # The truth is in --records, unless the clusters alone are there.
    tables = records if records and any(each.tables is not records for each in found) else given
    if records and tables is records and all(each.tables is not given for each in found):
        raise InputError(f"{given[0]}: it would not be read, since the clusters and the records are elsewhere.")
    truth = RecordFiles(tables, invocation.truth)
    files.read(truth.read(config.columns, config.read, invocation.notices, keep_text=config.group_columns), tables)
    return files


def evaluate_clusters(files: ClusterFiles, invocation: Invocation) -> Findings:
    config, notices = invocation.config, invocation.notices
    records, options = files.records, config.audit
    source = files.counted_source()
    table = Table(records, invocation.out, invocation.compute, source, shuffled=False)
    labels = Labels.of(table, assign_roles(table.column(ENTITY_ID), {TEST: 1}, 0), records.attribute_names, options)
    truth = labels.truth(TEST)
    notices.read("the audit", groups=config.group_columns or "none", **truth.reading(source, options.drawn))
    notices.announce()
    if not truth.sizes[0]:
        raise InputError(f"{table.origin}: no two reviewed records match, so there is nothing to find. Check --entity.")
    matchers = []
    for name in files.listed:
        resolution = Resolution(table, None, GivenClusters(files.numbers(name, table.column(RECORD_ID))))
        tests = table_sets(resolution, truth, options)
        matchers.append(MatcherScores(name, name, tests, {}, about={"clustering": GIVEN_CLUSTERS}))
    return Evaluator(labels.population, options, findings=Findings(notices)).run(matchers)
