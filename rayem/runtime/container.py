"""The memory that this process may take. In a container, that is less than the machine has."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_ALL_GROUPS = Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""The file that holds the limit, by the controller's name. Version 2 of Linux's control groups leaves that empty."""


def memory_limit() -> int:
    """In bytes."""
    return min([psutil.virtual_memory().total, *_group_limits()])


def _group_limits() -> Iterator[int]:
    """The limits of this process's control group and of those above it. A container may see only the top one."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for line in lines:
        _, controller, group = line.split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield int((_ALL_GROUPS / controller / folder / _LIMIT_FILES[controller]).read_text())
