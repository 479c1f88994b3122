"""Matchers with like needs share one pool of workers."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from rayem.matchers.base import Needs


class WorkerPool(NamedTuple):
    uses_train: bool
    uses_gpus: bool
    most_scorers: int

    @classmethod
    def of(cls, needs: Needs) -> "WorkerPool":
        return cls(bool(needs.workers), needs.gpu, needs.scorers or 0)

    def __str__(self) -> str:
        if self.uses_train or self.uses_gpus:
            return "Neural"
        return "Paid" if self.most_scorers else "Other"


def pools(every: Iterable[Needs]) -> dict[WorkerPool, tuple[int, Needs]]:
    """Each pool's number of members, and the needs that suit them all: the fewest workers, with the most memory."""
    found: dict[WorkerPool, tuple[int, Needs]] = {}
    for needs in sorted(every, key=lambda each: (WorkerPool.of(each), each.workers or 0)):
        count, least = found.get(pool := WorkerPool.of(needs), (0, needs))
        found[pool] = count + 1, replace(least, gigabytes=max(least.gigabytes, needs.gigabytes))
    return found
