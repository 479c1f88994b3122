"""Score pairs in parts. Each part is stored under a name of its own, so a command that was cut short resumes."""

import json
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.record_keys import keyed, with_own_ids
from rayem.errors import DamagedFileError, RunError, StorageError, WorkersLostError, cause, without_credentials
from rayem.matchers.base import Matcher, Needs, Pairs, checked_scores
from rayem.packing import unpacked
from rayem.scoring.prepared import PreparedTable
from rayem.scoring.records import RecordTable
from rayem.storage import MANIFEST, Location, finished, write_manifest
from rayem.work import Mapper, in_process, this_node

IDS = ["left_id", "right_id"]
Cost = Counter[str]
_COST = "rayem.cost"


@dataclass(frozen=True)
class Part:
    """The work of one task: slice `number` of `slices` equal slices of some pairs."""

    name: str
    pair_keys: Callable[[RecordTable], np.ndarray]
    number: int = 0
    slices: int = 1


@dataclass(frozen=True, eq=False)
class ListedPairs:
    """The `pair_keys` of pairs that travel with their part."""

    keys: np.ndarray

    def __call__(self, table: RecordTable) -> np.ndarray:
        return self.keys


@dataclass(frozen=True, eq=False)
class ScoringJob:
    """One matcher's scores for some pairs. A worker calls `records` and `matcher` once, for all its parts."""

    owner: str
    """The trial or model that fails if the matcher does."""
    needs: Needs
    records: Callable[[], RecordTable]
    matcher: Callable[[RecordTable, str], Matcher]
    """Loads or fits the matcher, given the records and a device."""
    parts: list[Part]
    folder: Location | None = None
    """Where the parts are stored. Without a folder, they are `kept` in memory."""
    workers_write: bool = True
    """Whether workers can reach the folder. Otherwise they send their scores to the driver, which writes them."""
    about: dict[str, Any] = field(default_factory=dict)
    prepared: PreparedTable | None = None
    """Where the matcher's steps are stored before it scores. `records` then maps them from there."""
    kept: dict[str, pl.DataFrame] = field(default_factory=dict)
    kept_cost: Cost = field(default_factory=Counter)

    @property
    def cost(self) -> Cost:
        """The sums over all parts, once the job is finished: `pairs`, `seconds`, `core_seconds`, and any paid usage."""
        return Counter((finished(self.folder, "scores") or {}).get("cost", {})) if self.folder else self.kept_cost

    @property
    def is_finished(self) -> bool:
        present = {file.name for file in self.folder.children()} if self.folder else set()
        return present >= {MANIFEST, *(f"{part.name}.parquet" for part in self.parts)}

    def store(self, part: str, scores: pl.DataFrame, cost: Cost) -> None:
        """A part carries its own cost, so that none is lost when a command is cut short."""
        if self.folder:
            (self.folder / f"{part}.parquet").write_table(with_own_ids(scores), {_COST: json.dumps(cost)})
        else:
            self.kept[part] = scores
            self.kept_cost.update(cost)

    def carried(self) -> "ScoringJob":
        """The same job for workers that cannot reach its folders. It carries its records and pairs to them."""
        table = self.records()
        pairs = {read: ListedPairs(read(table)) for read in {part.pair_keys for part in self.parts}}
        parts = [replace(part, pair_keys=pairs[part.pair_keys]) for part in self.parts]
        return replace(self, records=lambda: table, parts=parts, workers_write=False)

    def files(self, *prefixes: str) -> list[Location]:
        """The files of the stored parts whose names start with any of these."""
        names = [f"{part.name}.parquet" for part in self.parts]
        return [self.folder / name for name in names if self.folder and name.startswith(prefixes)]

    def scores(self, prefix: str = "") -> list[pl.DataFrame]:
        """The scores of the parts whose names start with this, wherever they are."""
        kept = [scores for name, scores in self.kept.items() if name.startswith(prefix)]
        return kept or [file.read_table() for file in self.files(prefix)]


def summed_cost(jobs: Iterable[ScoringJob]) -> Cost:
    total: Cost = Counter()
    for job in jobs:
        total.update(job.cost)
    return total


def joined_scores(pairs: pl.DataFrame, parts: Iterable[pl.DataFrame]) -> np.ndarray:
    """A score for each pair, in the pairs' own order, joined by id from these parts."""
    joined = pairs[IDS].join(keyed(pl.concat(parts)), on=IDS, how="left", maintain_order="left")
    if joined.height != pairs.height or joined["score"].has_nulls():
        raise RunError("Some pairs have no stored score, or two. Remove the folder of the scores, and run again.")
    return joined["score"].to_numpy()


@dataclass(frozen=True)
class Failure:
    """What a matcher's own code raised: in one line for the user, and in full for the log."""

    message: str
    traceback: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        return cls(cause(error), without_credentials("".join(traceback.format_exception(error))))

    def as_error(self, owner: object) -> RunError:
        error = RunError(f"{owner}: the matcher failed: {self.message}")
        error.add_note(self.traceback)
        return error


@dataclass(frozen=True)
class _Outcome:
    job: int
    part: str
    scores: pl.DataFrame | None = None
    cost: Cost = field(default_factory=Counter)
    node: str = ""
    failure: Failure | None = None


@dataclass
class _Scorer:
    """Lives in a worker. Parts come job by job, so it keeps only the latest records, matcher and pairs."""

    jobs: list[ScoringJob]
    device: str
    _latest: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    _failures: dict[str, Failure] = field(default_factory=dict)

    def _made(self, slot: str, key: Any, make: Callable[[], Any]) -> Any:
        if slot not in self._latest or self._latest[slot][0] != key:
            self._latest.pop(slot, None)
            self._latest[slot] = (key, make())
        return self._latest[slot][1]

    @contextmanager
    def _blaming(self, owner: str) -> Iterator[None]:
        """What goes wrong in here is the failure of the owner's matcher, unless it is the storage's."""
        try:
            yield
        except (StorageError, DamagedFileError):
            raise
        except Exception as error:
            self._failures.setdefault(owner, Failure.of(error))

    def prepare(self, task: tuple[int, int]) -> _Outcome:
        """Run a job's steps on one shard of its records."""
        number, shard = task
        job = self.jobs[number]
        table: RecordTable = self._made("records", job.records, job.records)
        with self._blaming(job.owner):
            if job.prepared and job.owner not in self._failures:
                for step in self._made("matcher", job.matcher, lambda: job.matcher(table, "cpu")).steps:
                    job.prepared.run_step(step, shard, table.records.table)
        return _Outcome(number, "", failure=self._failures.get(job.owner))

    def __call__(self, task: tuple[int, Part]) -> _Outcome:
        number, part = task
        job = self.jobs[number]
        if job.owner in self._failures:
            return _Outcome(number, part.name, failure=self._failures[job.owner])
        table: RecordTable = self._made("records", job.records, job.records)
        keys = self._made("pairs", (job.records, part.pair_keys), lambda: part.pair_keys(table))
        keys = np.array_split(keys, part.slices)[part.number]
        pairs = Pairs(table.records, *unpacked(keys))
        with self._blaming(job.owner):
            matcher = self._made("matcher", job.matcher, lambda: job.matcher(table, self.device))
            # What a fold's matcher asked while it was fitted is no part of these pairs.
            _paid_usage(matcher)
            _unanswered(matcher)
            started, used = time.perf_counter(), time.process_time()
            values = checked_scores(matcher, pairs) if len(pairs) else np.zeros(0)
        if job.owner in self._failures:
            return _Outcome(number, part.name, failure=self._failures[job.owner])
        cost, seconds = _paid_usage(matcher), time.perf_counter() - started
        cost.update({"pairs": len(pairs), "seconds": seconds, "core_seconds": time.process_time() - used})
        left, right = table.ids.gather(pairs.left_rows), table.ids.gather(pairs.right_rows)
        scores = pl.DataFrame({"left_id": left, "right_id": right, "score": values})
        if matcher.paid_parts:
            scores = scores.with_columns(unanswered=np.isin(keys, _unanswered(matcher)))
        if job.workers_write:
            job.store(part.name, scores, cost)
        return _Outcome(number, part.name, None if job.workers_write else scores, cost, this_node())


def _paid_usage(matcher: Matcher) -> Cost:
    """What the matcher's paid parts have asked since the last call."""
    usage: Cost = Counter()
    for part in matcher.paid_parts:
        usage.update(part.take_usage())
    return usage


def _unanswered(matcher: Matcher) -> list[int]:
    """The pairs to which the matcher's paid parts got no answer since the last call."""
    return [key for part in matcher.paid_parts for key in part.take_unanswered()]


def run_jobs(
    jobs: list[ScoringJob], mapper: Mapper, device: str = "cpu", preparing: Mapper = in_process
) -> dict[str, Failure]:
    """Score the parts that are not yet stored, and return the failure of each owner whose matcher failed.

    A fault of the storage, or of rayem itself, is no matcher's, and is raised. The matchers' steps run first, by the
    mapper `preparing`.
    """
    stored = [{file.name for file in job.folder.children()} if job.folder else set() for job in jobs]
    tasks = [(n, part) for n, job in enumerate(jobs) for part in job.parts if f"{part.name}.parquet" not in stored[n]]
    outcomes: list[_Outcome] = []
    owners = dict.fromkeys(job.owner for job in jobs)
    scorer = _Scorer([replace(job, parts=[]) for job in jobs], device)
    unprepared = {table: number for number, _ in tasks if (table := jobs[number].prepared) and table.shards > 1}
    shards = [(number, shard) for table, number in unprepared.items() for shard in range(table.shards)]
    try:
        if shards:
            outcomes += preparing(replace(scorer, _latest={}).prepare, shards, "Preparing records")
        failed = {jobs[outcome.job].owner for outcome in outcomes if outcome.failure}
        for outcome in mapper(scorer, [task for task in tasks if jobs[task[0]].owner not in failed], "Scoring"):
            if outcome.scores is not None:
                jobs[outcome.job].store(outcome.part, outcome.scores, outcome.cost)
            outcomes.append(replace(outcome, scores=None))
    except WorkersLostError as error:
        if len(owners) == 1:
            return dict.fromkeys(owners, Failure(f"its scoring process kept dying ({error})"))
        # A process died and took the pool with it. A pool for each owner finds out whose it was.
        by_owner = ([job for job in jobs if job.owner == owner] for owner in owners)
        apart = (run_jobs(own, mapper, device, preparing) for own in by_owner)
        return {owner: failure for failures in apart for owner, failure in failures.items()}
    failures = {jobs[outcome.job].owner: outcome.failure for outcome in outcomes if outcome.failure}
    for number, job in enumerate(jobs):
        if job.folder and job.owner not in failures and MANIFEST not in stored[number]:
            own = [outcome for outcome in outcomes if outcome.job == number and outcome.part]
            earlier = [file.read_notes().get(_COST, "{}") for file in job.files("") if file.name in stored[number]]
            cost = Counter(dict.fromkeys(("pairs", "seconds", "core_seconds"), 0))
            for each in (*(outcome.cost for outcome in own), *map(json.loads, earlier)):
                cost.update(each)
            about = {"trial": job.owner, "cost": cost, "nodes": sorted({each.node for each in own})}
            write_manifest(job.folder, "scores", job.about | about)
    return failures
