"""`rayem audit`: any matcher's scores or decisions. Ray starts only for Parquet too large for one process."""

from dataclasses import asdict
from typing import Any, Unpack

from rayem.commands.arguments import invoke, named_out
from rayem.commands.keywords import AuditKeywords, Table, shows
from rayem.datasets.formats.in_memory import as_input
from rayem.datasets.pictures import folder_near
from rayem.errors import InputError
from rayem.pipeline import keys
from rayem.pipeline.audit.inputs import AuditInputs, named_scores
from rayem.pipeline.audit.pair_files import parquet_rows
from rayem.pipeline.audit.reader import AuditReader
from rayem.pipeline.config import ConfigSource
from rayem.pipeline.invocation import Invocation
from rayem.pipeline.pictures import thumbnails
from rayem.pipeline.run import Run, replacing, store_run
from rayem.storage import Location, fingerprint
from rayem.tracking.runs import Tracker, TrialLog

_IDENTITY = {"command": "audit"}


@shows(AuditKeywords)
def audit(
    pairs: Table,
    scores: Any = None,
    *,
    records: Table | None = None,
    valid: Table | None = None,
    valid_scores: Any = None,
    train: Table | None = None,
    config: ConfigSource = None,
    **keywords: Unpack[AuditKeywords],
) -> Run:
    """Audit any matchers' scores or decisions for accuracy and fairness. Thresholds are tuned only with `valid`.

    `scores` is a file, a table or a column; a mapping from matchers' names to those; or a list of `[NAME=]FILE`.
    """
    with replacing(named_out(config, keywords)):
        invocation, tested = invoke(config, keywords, AuditKeywords, "", "columns", "audit"), named_scores(scores)
        given = {"records": records, "valid": valid, "train": train}
        others = {role: as_input(each, role) for role, each in given.items() if each is not None}
        return _audit(
            AuditInputs(as_input(pairs, "pairs"), tested, named_scores(valid_scores, list(tested)), **others),
            invocation,
        )


def _audit(inputs: AuditInputs, invocation: Invocation) -> Run:
    config, out = invocation.config, invocation.out
    if inputs.valid_scores and not inputs.valid:
        raise InputError("--valid-scores needs the pairs that they are for. Give those with --valid.")
    if config.audit.blank_attributes:
        raise InputError("audit.blank_attributes must score pairs again, which an audit cannot. Use it in a sweep.")
    sizes = {
        file: parquet_rows(file) for file, scores in inputs.sets.values() if isinstance(file, Location) and not scores
    }
    large: dict[str, Location | None] = {
        f.name: f for f, size in sizes.items() if size > config.resources.distribute_above
    }
    with invocation.owning(out, "run", _IDENTITY):
        with invocation.mapper_for(max(sizes.values(), default=0), large, out) as mapper:
            reader = AuditReader(inputs, config, invocation.notices, mapper)
            tables, checksums = reader.evaluate().tables(), inputs.checksums
        if checksums["pairs"] == checksums.get("valid"):
            invocation.notices.add(
                "--valid is the same as the test pairs, so every tuned figure leaks. Give other pairs."
            )
        if config.audit.show_records and reader.records is not None:
            near = folder_near(inputs.records) if isinstance(inputs.records, Location) else None
            tables |= thumbnails(tables, reader.records, near)
        data = {"name": str(inputs.pairs), "checksum": fingerprint(checksums), "files": checksums}
        settings = config.model_dump(mode="json", include={"read", "columns", "audit"})
        names = tables["results"]["trial"].unique(maintain_order=True)
        logs = [TrialLog(name, "finished", {"matcher": name, "data": data}) for name in names]
        about = {"key": keys.audit_key(checksums, config), "settings": settings, "data": data}
        run = store_run(
            out, tables, _IDENTITY | about | {"trials": list(map(asdict, logs)), "notices": invocation.notices}
        )
        if config.tracking_uri:
            tracker = Tracker(invocation.tracking_uri(out), config.experiment)
            with tracker.parent(run.manifest["key"], out, settings | {"data": data}) as parent:
                tracker.log_trials(parent, logs, tables, {}, run.report)
            invocation.terminal.say(f"Compare runs in MLflow: {tracker.how_to_open}")
    return run
