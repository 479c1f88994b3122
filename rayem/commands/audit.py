"""`rayem audit`: any matcher's scores or decisions. For many pairs, it uses a cluster that is running already."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, Unpack

import polars as pl

from rayem import keys
from rayem.auditing.inputs import AuditInputs, named_scores
from rayem.auditing.predicted import ClusterAudit
from rayem.auditing.reader import AuditReader
from rayem.commands.arguments import invoke, named_out
from rayem.commands.keywords import AuditKeywords, Table, Tables, shows
from rayem.compute.cluster_paths import is_shared
from rayem.compute.pictures import thumbnails
from rayem.datasets.formats.in_memory import as_input, as_inputs
from rayem.datasets.pictures import folder_near
from rayem.errors import InputError, RunError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation
from rayem.run import Run, replacing, store_run
from rayem.runtime.cluster import is_joinable
from rayem.storage import Location, fingerprint
from rayem.tracking.runs import Tracker, TrialLog

_IDENTITY = {"command": "audit"}


@shows(AuditKeywords)
def audit(
    pairs: Tables,
    scores: Any = None,
    *,
    records: Tables | None = None,
    valid: Table | None = None,
    valid_scores: Any = None,
    train: Table | None = None,
    predicted: str | Sequence[str] | Mapping[str, str] | None = None,
    config: ConfigSource = None,
    **keywords: Unpack[AuditKeywords],
) -> Run:
    """Audit any matchers' scores, decisions or clusters for accuracy and fairness.

    `scores` is a file, a table or a column; a mapping from matchers' names to those; or a list of `[NAME=]FILE`.
    Thresholds are tuned only with `valid` or `whole_table`. With `predicted`, which names columns of cluster ids as
    `[NAME=]COLUMN` or `[NAME=]FILE[:COLUMN]`, the first argument is the records: one table, or one for each source.
    """
    with replacing(named_out(config, keywords)):
        invocation = invoke(config, keywords, AuditKeywords, "", "columns", "build", "resolution", "audit")
        several = isinstance(pairs, list | tuple | Mapping)
        given, tested = (
            as_inputs(pairs, "records") if predicted or several else [as_input(pairs, "pairs")],
            named_scores(scores),
        )
        inputs = AuditInputs(
            given[0],
            tested,
            named_scores(valid_scores, list(tested)),
            [] if records is None else as_inputs(records, "true records" if predicted else "records"),
            invocation.truth,
            *(None if each is None else as_input(each, role) for role, each in (("valid", valid), ("train", train))),
        )
        _check(inputs, bool(predicted), invocation)
        if given[1:] and not predicted:
            raise InputError("An audit takes one file of pairs. Give several tables of records with --records.")
        with invocation.owning(invocation.out, "run", _IDENTITY):
            if not predicted:
                return _store(str(inputs.pairs), inputs.checksums, _tables(inputs, invocation), invocation)
            settings, others = invocation.config, list(tested.values())
            clusters = ClusterAudit(
                given, inputs.records, others, predicted, inputs.truth, settings, invocation.notices
            )
            checksums = inputs.checksums | clusters.checksums
            return _store(clusters.records.origin, checksums, clusters.evaluate().tables(), invocation)


def _check(inputs: AuditInputs, of_clusters: bool, invocation: Invocation) -> None:
    config = invocation.config
    if inputs.valid_scores and not inputs.valid:
        raise InputError("--valid-scores needs the pairs that they are for. Give those with --valid.")
    if config.audit.blank_attributes:
        raise InputError("audit.blank_attributes must score pairs again, which an audit cannot. Use it in a sweep.")
    if (of_clusters or config.whole_table) and (inputs.valid or inputs.train or config.columns.weight):
        raise InputError(
            "--valid, --train and --weight are for labelled pairs, and not for a whole table. Leave them out."
        )
    if of_clusters or not config.whole_table:
        invocation.note_no_clustering()
        if "clustering" in config.resolution.model_fields_set:
            invocation.notices.add("--clustering has no effect here. It merges scored candidates, with --whole-table.")


def _tables(inputs: AuditInputs, invocation: Invocation) -> dict[str, pl.DataFrame]:
    config, work = invocation.config, invocation.out / ".batches"
    with tempfile.TemporaryDirectory(prefix="rayem-") as scratch, ExitStack() as cluster:
        reader, mapper = AuditReader(inputs, config, Location.of(scratch), invocation.notices), None
        invocation.notices.announce()
        # Starting Ray here would cost more time and memory than its workers give back.
        asked = is_joinable() or "distribute_above" in config.resources.model_fields_set
        if (
            asked
            and not config.whole_table
            and max(each.batches.height for each in reader.sets.values()) > config.resources.distribute_above
        ):
            capacity = cluster.enter_context(invocation.cluster(invocation.out))
            if is_shared(capacity, config, work):
                cluster.callback(work.remove)
                mapper = invocation.workers.cpu_mapper(capacity)
                for each in reader.sets.values():
                    each.move_to(work)
        tables = reader.evaluate(mapper).tables()
    if config.audit.show_records and reader.records is not None:
        near = folder_near(inputs.records[0]) if isinstance(inputs.records[0], Location) else None
        tables |= thumbnails(tables, reader.records.table, near)
    return tables


def _store(name: str, checksums: dict[str, str], tables: dict[str, pl.DataFrame], invocation: Invocation) -> Run:
    config, out = invocation.config, invocation.out
    if checksums["pairs"] == checksums.get("valid"):
        invocation.notices.add("--valid is the same as the test pairs, so every tuned figure leaks. Give other pairs.")
    data = {"name": name, "checksum": fingerprint(checksums), "files": checksums}
    settings = config.model_dump(mode="json", include={"read", "columns", "audit", "whole_table"})
    names = tables["results"]["trial"].unique(maintain_order=True)
    logs = [TrialLog(each, "finished", {"matcher": each, "data": data}) for each in names]
    about = {"key": keys.audit_key(checksums, config), "settings": settings, "data": data}
    run = store_run(out, tables, _IDENTITY | about | {"trials": list(map(asdict, logs))} | invocation.notices.stored)
    if config.tracking_uri:
        try:
            tracker = Tracker(invocation.tracking_uri(out), config.experiment).connect(invocation.notices)
        except InputError as error:
            raise RunError(f"{error} The results are kept in {out}.") from None
        with tracker.parent(run.manifest["key"], out, settings | {"data": data}) as parent:
            tracker.log_trials(parent, logs, run.tables, {}, run.report)
        invocation.terminal.say(tracker.how_to_open(out))
    return run
