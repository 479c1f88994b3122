"""`rayem audit`: any matcher's scores or decisions. For many pairs, it uses a cluster that is running already."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Unpack

import polars as pl

from rayem import keys
from rayem.auditing.inputs import AuditInputs, named_scores
from rayem.auditing.predicted import evaluate_clusters, read_clusters
from rayem.auditing.reader import AuditReader
from rayem.auditing.saturation import in_weights
from rayem.commands.arguments import invoke, named_out, scratch_folder
from rayem.commands.keywords import AuditKeywords, GateKeywords, Table, Tables, shows
from rayem.compute.compute import Work
from rayem.compute.pictures import thumbnails
from rayem.datasets.formats.in_memory import as_input, as_inputs
from rayem.datasets.pictures import folder_near
from rayem.errors import InputError, RunError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import WORK, Invocation
from rayem.run import Run, replacing, store_run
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
        invocation = invoke(config, keywords, AuditKeywords, GateKeywords)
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
        invocation.keep_log_in(invocation.out)
        with invocation.owning(invocation.out, "run", _IDENTITY):
            if not predicted:
                return _store(str(inputs.pairs), inputs.checksums, _tables(inputs, invocation), invocation)
            clusters = read_clusters(given, inputs.records, list(tested.values()), predicted, invocation)
            checksums = inputs.checksums | clusters.checksums
            return _store(
                clusters.records.origin, checksums, evaluate_clusters(clusters, invocation).tables(), invocation
            )


def _check(inputs: AuditInputs, of_clusters: bool, invocation: Invocation) -> None:
    config = invocation.config
    if inputs.valid_scores and not inputs.valid:
        raise InputError("--valid-scores needs the pairs that they are for. Give those with --valid.")
    if (of_clusters or config.whole_table) and (inputs.valid or inputs.train or config.columns.weight):
        raise InputError(
            "--valid, --train and --weight are for labelled pairs, and not for a whole table. Leave them out."
        )
    for_candidates = ("clustering", "one_to_one", "seed")
    if of_clusters:
        unused = (*for_candidates, "whole_table", "score")
        invocation.refuse(unused, "is for scored candidates, and --predicted audits finished clusters. Leave it out.")
    elif not config.whole_table:
        invocation.refuse((*for_candidates, "drawn"), "is for a whole table. Give --whole-table too, or leave it out.")


def _tables(inputs: AuditInputs, invocation: Invocation) -> dict[str, pl.DataFrame]:
    config, compute = invocation.config, invocation.compute
    work, mapper = invocation.out / WORK, None
    with scratch_folder() as scratch:
        reader = AuditReader(inputs, invocation, scratch)
        invocation.notices.announce()
        pairs = 0 if config.whole_table else max(each.batches.height for each in reader.sets.values())
        if compute.on_ray(Work.COUNTING_PAIRS, pairs) and compute.reaches(work):
            compute.callback(work.remove)
            mapper = compute.mapper(Work.COUNTING_PAIRS, pairs)
            for each in reader.sets.values():
                each.move_to(work)
        tables = in_weights(reader.evaluate(mapper).tables(), reader.sets["test"].weighted, invocation.notices)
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
