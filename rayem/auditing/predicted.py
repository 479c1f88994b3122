"""An audit of finished clusters against the true entities, or against reviewed pairs."""

from dataclasses import replace
from itertools import permutations
from typing import Literal

import numpy as np
import polars as pl
import polars.selectors as cs

from rayem.auditing.cluster_files import ClusterFiles
from rayem.auditing.reviewed import answered_rows, reviewed_scores
from rayem.datasets.answers import Answers
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.record_sets import RecordFiles
from rayem.errors import InputError
from rayem.evaluation.clusters.truth import TableTruth
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores
from rayem.evaluation.regression import MISSING
from rayem.evaluation.versions import ClusteredVersion, set_sizes
from rayem.invocation.invocation import Invocation
from rayem.notices import Notices
from rayem.packing import unordered
from rayem.resolution.evaluating import table_sets
from rayem.resolution.labels import TEST, TRAIN, Labels, assign_roles, population_of
from rayem.resolution.resolution import GivenClusters, Resolution
from rayem.resolution.stored import OBEYED, stored_beside
from rayem.resolution.table import Table
from rayem.resolution.taught import TAUGHT, taught_entities
from rayem.schema import ENTITY_ID, GIVEN_CLUSTERS, RECORD_ID, SOURCE


def read_clusters(
    given: list[Input], records: list[Input], others: list[Input], invocation: Invocation, *, with_entities: bool
) -> ClusterFiles:
    """A column is sought in the `given` tables, then in the `records`, and then in each of the `others`."""
    config, files = invocation.config, ClusterFiles(invocation)
    found = files.find(
        invocation.predicted, [tables for tables in (given, records, *([each] for each in others)) if tables]
    )
    # The truth is in --records, unless the clusters alone are there.
    tables = records if records and any(each.tables is not records for each in found) else given
    if records and tables is records and all(each.tables is not given for each in found):
        raise InputError(f"{given[0]}: it would not be read, since the clusters and the records are elsewhere.")
    need: Literal["needed", "ignored"] = "needed" if with_entities else "ignored"
    read = RecordFiles(tables, invocation.truth).read(
        config.columns, config.read, invocation.notices, need, config.group_columns
    )
    if not with_entities:
        unknown = pl.lit(None, pl.String).alias(ENTITY_ID)
        read = replace(read, table=read.table.with_columns(unknown), entity_column=None)
    files.read(read, tables)
    return files


def evaluate_clusters(files: ClusterFiles, answers: Answers | None, invocation: Invocation) -> Findings:
    config, notices = invocation.config, invocation.notices
    table = Table(files.records, invocation.out, invocation.compute, files.counted_source(), shuffled=False)
    clusters = {name: files.numbers(name, table.column(RECORD_ID)) for name in files.listed}
    _doubt_partial_files(files, clusters, table, notices)
    about = {"clustering": GIVEN_CLUSTERS}
    if answers:
        population = population_of(table, files.records.attribute_names, config.audit)
        rows = answered_rows(answers, table, config.columns)
        notices.read(answers, pairs=rows.height, labelled=rows["label"].count())
        _doubt_obeyed_checks(files, rows, notices)
        judged = reviewed_scores(rows, answers.drawn_from, table, clusters)
        matchers = [each.with_about(**about) for each in judged.values()]
    else:
        truth = _truth(files, clusters, table, invocation)
        population = truth.population
        resolutions = {name: Resolution(table, None, GivenClusters(numbers)) for name, numbers in clusters.items()}
        matchers = [
            MatcherScores(name, name, table_sets(resolution, truth, config.audit), {}, about=about)
            for name, resolution in resolutions.items()
        ]
    notices.announce()
    return Evaluator(population, config.audit, findings=Findings(notices)).run(matchers)


def _doubt_obeyed_checks(files: ClusterFiles, checks: pl.DataFrame, notices: Notices) -> None:
    """Clusters that were made to obey a check are right about it, however wrong they are about its like."""
    checked = unordered(*checks.drop_nulls("label")["left", "right"])
    for each in files.predicted:
        for answers in stored_beside(each.tables, OBEYED):
            left, right = (answers.select(cs.starts_with(side)).rename(_without_side) for side in ("left_", "right_"))
            rows = files.records.directory.guess(left, right, OBEYED)
            obeyed = pl.DataFrame({"left": rows[0], "right": rows[1]}).drop_nulls()
            if count := np.isin(checked, unordered(*obeyed)).sum():
                notices.doubt(
                    f"{each.name}: its clusters were made to obey {count:,} of these {len(checked):,} checks, which "
                    "therefore flatter it. Draw new ones with `rayem sample`."
                )


def _without_side(name: str) -> str:
    return RECORD_ID if name.endswith("_id") else SOURCE


def _truth(files: ClusterFiles, clusters: dict[str, np.ndarray], table: Table, invocation: Invocation) -> TableTruth:
    config, notices = invocation.config, invocation.notices
    entities = table.column(ENTITY_ID)
    roles = assign_roles(entities, {TEST: 1}, 0)
    if taught := stored_beside([file for each in files.predicted for file in each.tables], TAUGHT):
        left_out = taught_entities(taught, files.records.directory, entities, notices)
        roles = roles.scatter(entities.is_in(left_out.implode()).arg_true(), TRAIN)
    labels = Labels.of(table, roles, files.records.attribute_names, config.audit)
    if entities.has_nulls():
        labels = _with_unreviewed(labels, files, clusters, invocation)
    truth = labels.truth(TEST)
    notices.read("the audit", groups=config.group_columns or "none", **truth.reading(table.source, config.audit.drawn))
    if not truth.sizes[0]:
        raise InputError(f"{table.origin}: no two reviewed records match, so there is nothing to find. Check --entity.")
    return truth


def _with_unreviewed(
    labels: Labels, files: ClusterFiles, clusters: dict[str, np.ndarray], invocation: Invocation
) -> Labels:
    """Labels that list unreviewed records say which records existed. Any that only the clusters have came later."""
    ids, notices = labels.population.ids, invocation.notices
    reviewed = labels.entities.is_not_null().to_numpy()
    added = np.arange(len(ids)) >= files.labelled_height
    lists_unreviewed = not reviewed[~added].all()
    labels = replace(labels, later=added & lists_unreviewed, unlisted=added & (not lists_unreviewed))
    in_files = (ids.replace_strict(own[RECORD_ID], np.arange(own.height), default=0) for own in files.listed.values())
    orders = [np.arange(len(ids))] if lists_unreviewed else [each.to_numpy() for each in in_files]
    labels = labels.with_later_records(orders, [_with_reviewed(each, reviewed) for each in clusters.values()], notices)
    if labels.unlisted.any():
        advice = "Give the table as it was when it was reviewed, with a blank entity id for each unreviewed record."
        if invocation.config.group_columns:
            raise InputError(
                f"--group needs every record's group, and {labels.unlisted.sum():,} are only in the clusters. {advice}"
            )
        notices.add(
            f"The labels do not say whether the {labels.unlisted.sum():,} other records existed when they were made. "
            f"The figures assume so, and count a pair with one as false, but a comparison takes it as unknown. {advice}"
        )
    groupings = [each.without(added) for each in labels.population.groupings]
    return replace(labels, population=replace(labels.population, groupings=groupings))


def _with_reviewed(numbers: np.ndarray, reviewed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each record with a reviewed one of its cluster, if that has any."""
    anchor = np.full(numbers.max() + 1, -1)
    anchor[numbers[reviewed]] = np.flatnonzero(reviewed)
    others = np.flatnonzero(anchor[numbers] >= 0)
    return anchor[numbers[others]], others


def _doubt_partial_files(files: ClusterFiles, clusters: dict[str, np.ndarray], table: Table, notices: Notices) -> None:
    """A tool may leave out the records that it finds no match for. One that lists some of those has lost others."""
    for name, other in permutations(clusters, 2):
        is_listed = table.column(RECORD_ID).is_in(files.listed[name][RECORD_ID].implode()).to_numpy()
        partners = ClusteredVersion(clusters[other]).partners()
        share = partners[~is_listed].sum() / max(partners.sum(), 1)
        lists_singles = np.any(set_sizes(clusters[name])[is_listed] == 1)
        if share > (0.01 if lists_singles else 0.5):
            notices.doubt(
                f"{MISSING.capitalize()}: {name} lacks {np.sum(~is_listed):,} of the {table.height:,} records, which "
                f"hold {share:.0%} of the pairs that {other} merges. So the two cannot be compared. Run both on the "
                "same table."
            )
