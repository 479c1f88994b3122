"""`rayem report`: a run's page, written anew from its tables."""

from rayem.commands.arguments import folder_of, invoke
from rayem.commands.keywords import AuditKeywords, GateKeywords, Path, ReportKeywords, SweepKeywords
from rayem.errors import InputError, cause
from rayem.invocation.config import ConfigSource
from rayem.run import Run, write_report


def report(run: Path | Run, *, config: ConfigSource = None) -> Run:
    """Write a run's `report.html` anew from its tables, and return the run."""
    invoke(config, {}, ReportKeywords, SweepKeywords, AuditKeywords, GateKeywords)
    stored = Run.open(folder_of(run))
    try:
        write_report(stored)
    except OSError as error:
        raise InputError(
            f"{stored.folder}: {cause(error)}. Give a whole run, in a folder that can be written."
        ) from None
    return stored
