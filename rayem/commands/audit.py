"""`rayem audit`: any matcher's scores or decisions. Ray starts only for Parquet too large for one process."""

from dataclasses import asdict

from rayem.commands.build import need_out
from rayem.datasets.formats.in_memory import as_given
from rayem.datasets.pictures import folder_near
from rayem.errors import InputError
from rayem.pipeline.audit.inputs import AuditFiles
from rayem.pipeline.audit.pair_files import parquet_rows
from rayem.pipeline.audit.reader import AuditReader
from rayem.pipeline.config import Config
from rayem.pipeline.mappers import mapper_for
from rayem.pipeline.outputs import owning, tracking_uri
from rayem.pipeline.pictures import thumbnails
from rayem.pipeline.run import Run, store_run
from rayem.reporting.terminal import Terminal
from rayem.storage import Location, check_output, fingerprint
from rayem.tracking.runs import Tracker, TrialLog

_IDENTITY = {"command": "audit"}


def run_audit(files: AuditFiles, config: Config, terminal: Terminal) -> Run:
    out = need_out(config, terminal)
    check_output(out, "run", _IDENTITY)
    if files.valid_scores and not files.valid:
        raise InputError("--valid-scores needs the pairs that they are for. Give those with --valid.")
    if config.audit.blank_attributes:
        raise InputError("audit.blank_attributes must score pairs again, which an audit cannot. Use it in a sweep.")
    sizes = {file: parquet_rows(file) for file, scores in files.sets.values() if not scores}
    large: dict[str, Location | None] = {
        file.name: file for file, size in sizes.items() if size > config.resources.distribute_above
    }
    with owning(out, "run", _IDENTITY, terminal):
        with mapper_for(max(sizes.values(), default=0), config, large, out, terminal) as mapper:
            reader = AuditReader(files, config, terminal, mapper)
            findings = reader.evaluate().findings
        terminal.note(*findings.notices)
        tables, inputs = findings.tables(), files.checksums
        if config.audit.show_records and files.records and reader.records is not None:
            tables |= thumbnails(tables, reader.records, folder_near(files.records))
        data = {"name": as_given(str(files.pairs)), "checksum": fingerprint(inputs), "files": inputs}
        settings = config.model_dump(mode="json", include={"read", "columns", "audit"})
        logs = [
            TrialLog(name, "finished", {"matcher": name, "data": data})
            for name in tables["results"]["trial"].unique(maintain_order=True)
        ]
        about = {
            "key": fingerprint(inputs, settings),
            "settings": settings,
            "data": data,
            "trials": list(map(asdict, logs)),
        }
        run = store_run(out, tables, _IDENTITY | about | {"notices": terminal.notices})
        if config.tracking_uri:
            tracker = Tracker(tracking_uri(config, out, terminal), config.experiment)
            with tracker.parent(run.manifest["key"], out, settings | {"data": data}) as parent:
                tracker.log_trials(parent, logs, tables, {}, run.report)
            terminal.say(f"Compare runs in MLflow: {tracker.how_to_open}")
    return run
