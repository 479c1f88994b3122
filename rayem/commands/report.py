"""`rayem report`: a run's page, written anew from its tables."""

from rayem.commands.arguments import folder_of
from rayem.commands.keywords import Path
from rayem.errors import InputError, cause
from rayem.invocation.config import ConfigSource, load_config
from rayem.run import Run, write_report


def report(run: Path | Run, *, config: ConfigSource = None) -> Run:
    """Write a run's `report.html` anew from its tables, and return the run."""
    load_config(config, {})
    stored = Run.open(folder_of(run))
    try:
        write_report(stored)
    except OSError as error:
        raise InputError(
            f"{stored.folder}: {cause(error)}. Give a whole run, in a folder that can be written."
        ) from None
    return stored
