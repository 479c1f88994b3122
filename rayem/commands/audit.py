"""`rayem audit`: any matcher's scores or decisions. For many pairs, it uses a cluster that is running already."""

from dataclasses import asdict
from typing import Any, Unpack

import polars as pl

from rayem import keys
from rayem.auditing.inputs import AuditInputs, named_scores
from rayem.auditing.predicted import evaluate_clusters, read_clusters
from rayem.auditing.reader import TUNED_ON_THE_TEST, AuditReader
from rayem.auditing.saturation import in_weights
from rayem.auditing.settling import sample_arguments
from rayem.commands.arguments import invoke, named_out, scratch_folder
from rayem.commands.keywords import AuditKeywords, GateKeywords, Table, Tables, shows
from rayem.compute.compute import Work
from rayem.compute.pictures import thumbnails
from rayem.datasets.answers import Answers, checks_of, is_review, read_answers
from rayem.datasets.formats.in_memory import Input, as_input, as_inputs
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
    config: ConfigSource = None,
    **keywords: Unpack[AuditKeywords],
) -> Run:
    """Audit any matchers' scores, decisions or clusters for accuracy and fairness.

    `scores` is a file, a table or a column; a mapping from matchers' names to those; or a list of `[NAME=]FILE`.
    Thresholds are tuned only with `valid` or `whole_table`. With `predicted`, which names columns of cluster ids as
    `[NAME=]COLUMN` or `[NAME=]FILE[:COLUMN]`, the first argument is the records: one table, or one for each source.
    With `labels`, which are files of reviewed pairs, it is those records or else a tool's scored candidates.
    """
    with replacing(named_out(config, keywords)):
        invocation = invoke(config, keywords, AuditKeywords, GateKeywords)
        predicted = invocation.predicted
        given = as_inputs(pairs, "records" if predicted else "pairs")
        known = [] if records is None else as_inputs(records, "true records" if predicted else "records")
        tested = named_scores(scores)
        answers = None
        if invocation.labels:
            answers = _checks(invocation.labels, invocation)
            tested = tested if predicted else named_scores(pairs) | tested
        elif all(is_review(each, invocation.config.columns, invocation.config.read) for each in given):
            answers = _checks(given, invocation)
            given, known = (known, []) if predicted else (given, known)
        elif given[1:] and not predicted:
            raise InputError("An audit takes one file of pairs. Give several tables of records with --records.")
        if not given:
            raise InputError("A sheet judges clusters together with their table. Give that with --records.")
        inputs = AuditInputs(
            answers or given[0],
            tested,
            named_scores(valid_scores, list(tested)),
            known,
            invocation.truth,
            _other_set(valid, "valid", invocation),
            _other_set(train, "train", invocation),
        )
        _check(inputs, bool(predicted), invocation)
        invocation.keep_log_in(invocation.out)
        with invocation.owning(invocation.out, "run", _IDENTITY):
            if not predicted:
                about = {"settle": sample_arguments(inputs.scores, inputs.records, invocation.config)}
                return _store(str(inputs.pairs), inputs.checksums, _tables(inputs, invocation), about, invocation)
            files = read_clusters(given, known, list(tested.values()), invocation, with_entities=answers is None)
            tables = evaluate_clusters(files, answers, invocation).tables()
            is_whole = files.labelled_height == files.records.table.height
            about = {"settle": sample_arguments(files.predicted, files.tables * is_whole, invocation.config)}
            return _store(files.records.origin, inputs.checksums | files.checksums, tables, about, invocation)


def _checks(files: list[Input], invocation: Invocation) -> Answers:
    config = invocation.config
    return checks_of(read_answers(files, config.columns, config.read, invocation.notices), invocation.notices)


def _other_set(given: Table | None, role: str, invocation: Invocation) -> Input | None:
    if given is None:
        return None
    file = as_input(given, role)
    return _checks([file], invocation) if is_review(file, invocation.config.columns, invocation.config.read) else file


def _check(inputs: AuditInputs, of_clusters: bool, invocation: Invocation) -> None:
    config = invocation.config
    if inputs.valid_scores and not inputs.valid:
        raise InputError("--valid-scores needs the pairs that they are for. Give those with --valid.")
    if not inputs.valid:
        invocation.refuse(["tune_ratio"], "is for tuning on --valid. Give that too, or leave it out.")
    if (of_clusters or config.whole_table) and (inputs.valid or inputs.train):
        raise InputError("--valid and --train are for labelled pairs, and not for a whole table. Leave them out.")
    if isinstance(inputs.pairs, Answers):
        for_entities = ("truth", "drawn", "whole_table", *["blank_entity"] * of_clusters)
        invocation.refuse(for_entities, "is for labelled entities, and these labels are of pairs. Leave it out.")
    elif of_clusters or config.whole_table:
        invocation.refuse(["weight"], "is for labelled pairs, and not for a whole table. Leave it out.")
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


def _store(
    name: str, checksums: dict[str, str], tables: dict[str, pl.DataFrame], about: dict[str, Any], invocation: Invocation
) -> Run:
    config, out = invocation.config, invocation.out
    if checksums["pairs"] == checksums.get("valid"):
        invocation.notices.doubt(TUNED_ON_THE_TEST)
    data = {"name": name, "checksum": fingerprint(checksums), "files": checksums}
    settings = config.model_dump(mode="json", include={"read", "columns", "audit", "whole_table"})
    names = tables["results"]["trial"].unique(maintain_order=True)
    logs = [TrialLog(each, "finished", {"matcher": each, "data": data}) for each in names]
    about = about | {"key": keys.audit_key(checksums, config), "settings": settings, "data": data}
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
