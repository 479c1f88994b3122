"""An audit of a tool's scored candidates as a whole table: its links, and the clusters that they would make."""

from dataclasses import replace

import numpy as np
import polars as pl

from rayem.auditing.pair_records import PairRecords
from rayem.auditing.pair_sets import PairSet
from rayem.auditing.saturation import with_saturated_steps
from rayem.datasets.records import RecordSet
from rayem.errors import InputError
from rayem.evaluation.clusters.truth import sampling_weights
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores
from rayem.evaluation.versions import NOT_PROPOSED
from rayem.invocation.invocation import Invocation
from rayem.resolution.clustering import Method
from rayem.resolution.evaluating import as_validation, table_sets
from rayem.resolution.labels import FEWEST_MATCHED, TEST, VALID, Labels, assign_roles
from rayem.resolution.links import LinkedTable, Links
from rayem.resolution.resolution import Clustering, Resolution
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID, SOURCE
from rayem.workspace import Workspace


def evaluate_table(
    candidates: PairSet, known: PairRecords, sources: np.ndarray | None, invocation: Invocation
) -> Findings:
    """Tune on half of the labelled entities, and test on the others. With `sources`, only pairs across them count."""
    config, notices = invocation.config, invocation.notices
    options, one_to_one = config.audit, config.columns.one_to_one
    methods: tuple[Method, ...] = config.resolution.clustering or ("components",)
    method, *more = methods
    if more:
        raise InputError("An audit takes one method of --clustering. Run it once for each.")
    table = _table(known, candidates.pairs.origin, invocation)
    apart = table.need_sources() if one_to_one else None
    labels = _labels(known, sources, table.origin, invocation)
    pairs, matchers = pl.concat(candidates.batches), []
    assert known.population.records is not None
    pairs = pairs.with_columns(**{side: known.population.records[pairs[side].to_numpy()] for side in ("left", "right")})
    if labels.entities.has_nulls():
        accepted = (pairs.filter(pl.col(f"score {at}") > options.threshold) for at in range(len(candidates.names)))
        likely = [(each["left"].to_numpy(), each["right"].to_numpy()) for each in accepted]
        labels = labels.with_later_records([labels.rows] * known.are_given, likely, notices)
    is_tuned = labels.has_role(VALID).any()
    split = f"half of the entities for validation, and half for the test, by the seed {config.build.seed}"
    reading = labels.truth(TEST).reading(config.columns.source, options.drawn)
    notices.read("the whole table", **reading, split=split if is_tuned else "none", clustering=method)
    notices.announce()

    for place, name in enumerate(candidates.names):
        own = pairs.filter(pl.col(f"score {place}") > NOT_PROPOSED)
        links = Links.of(own.select("left", "right", score=f"score {place}"))
        linked = LinkedTable.of(links, table.height, apart, Workspace(), "Clustering")
        resolution = Resolution(table, links, Clustering(linked, method, one_to_one))
        tried = with_saturated_steps(options, own[f"score {place}"]) if name in candidates.weighted else options
        tests = table_sets(resolution, labels.truth(TEST), tried)
        validation = as_validation(table_sets(resolution, labels.truth(VALID), tried)) if is_tuned else {}
        matchers.append(MatcherScores(name, name, tests, validation, about={"clustering": method}))
    return Evaluator(known.population, options, findings=Findings(notices), examined=[]).run(matchers)


def _table(known: PairRecords, origin: str, invocation: Invocation) -> Table:
    records = pl.DataFrame({RECORD_ID: known.population.ids.gather(known.record_rows)})
    if sources := known.sources():
        records = records.with_columns(pl.Series(SOURCE, sources[1]))
    source = SOURCE if sources else None
    return Table(RecordSet(records, origin), invocation.out, invocation.compute, source, shuffled=False)


def _labels(known: PairRecords, sources: np.ndarray | None, origin: str, invocation: Invocation) -> Labels:
    """Where the matched entities are too few to halve, all of them are tested."""
    config, entities = invocation.config, known.entity_ids
    roles = assign_roles(entities, {VALID: 1, TEST: 1}, config.build.seed)
    weights = sampling_weights(entities, config.audit.drawn)
    none = np.zeros(len(entities), bool)
    labels = Labels(known.population, known.record_rows, entities, roles, weights, sources, none, none)
    counts = [labels.matched(role) for role in (VALID, TEST)]
    if not sum(counts):
        raise InputError(f"{origin}: no two reviewed records match, so there is nothing to find. Check --entity.")
    if min(counts) >= FEWEST_MATCHED:
        return labels
    invocation.notices.add(
        f"Only {sum(counts):,} entities have a match, so all are tested and no threshold is tuned. That needs "
        f"{2 * FEWEST_MATCHED}, with {FEWEST_MATCHED} in each half."
    )
    return replace(labels, roles=roles.replace(VALID, TEST))
