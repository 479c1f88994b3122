"""The `rayem sample` command whose sheet would tell which of a run's versions is right."""

import shlex
from collections.abc import Mapping
from itertools import chain
from typing import Any

from rayem.auditing.cluster_files import Predicted
from rayem.datasets.formats.in_memory import Input
from rayem.invocation.config import Config
from rayem.storage import Location

_READING = ("id", "source", "score", "left_id", "right_id", "delimiter", "encoding")


def sample_arguments(versions: Mapping[str, Input] | list[Predicted], records: list[Input], config: Config) -> dict:
    """Return each version's arguments and those that they share, as a manifest stores them. A table has no path."""
    if isinstance(versions, Mapping):
        own = {name: [f"{name}={_path(file)}"] for name, file in versions.items()}
    else:
        own = {each.name: ["--predicted", f"{each.name}={_column(each, records)}"] for each in versions}
    shared = [word for file in map(_path, records) for word in ("--records", file)] or ["--records", "WHOLE_TABLE"]
    given = config.columns.model_dump(exclude_defaults=True) | config.read.model_dump(exclude_defaults=True)
    shared += [word for name in _READING if name in given for word in (f"--{name.replace('_', '-')}", given[name])]
    if "threshold" in config.audit.model_fields_set and isinstance(versions, Mapping):
        shared += ["--threshold", repr(config.audit.threshold)]
    return {"versions": own, "shared": shared}


def _path(file: Input) -> str:
    return str(file) if isinstance(file, Location) else "FILE"


def _column(clusters: Predicted, records: list[Input]) -> str:
    return clusters.column if clusters.tables == records else f"{_path(clusters.tables[0])}:{clusters.column}"


def sample_command(stored: dict[str, Any], names: list[str], sheet: Location) -> str | None:
    """Return the command for these versions, unless the run does not know where they are."""
    if not all(name in stored.get("versions", {}) for name in names):
        return None
    versions = [word for name in names for word in stored["versions"][name]]
    return shlex.join(["rayem", "sample", *versions, *stored["shared"], "--out", str(sheet)])


def audit_command(stored: dict[str, Any], sheet: Location) -> str:
    """Return the command that judges the versions by a filled sheet."""
    words = (own if own[1:] else ["--scores", *own] for own in stored["versions"].values())
    out = sheet.parent / f"{sheet.name.rpartition('.')[0]}-audit"
    return shlex.join(["rayem", "audit", str(sheet), *chain(*words), *stored["shared"], "--out", str(out)])
