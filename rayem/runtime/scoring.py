"""Score pairs in slices, each written under a name of its own, and join the scores back to the pairs by id."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from rayem.benchmarks.stored import Benchmark, Shard, rows_of
from rayem.errors import cause
from rayem.matchers.base import Matcher, Pairs, Records, checked_scores
from rayem.matchers.stored import load_model
from rayem.runtime.cluster import this_node
from rayem.runtime.folding import FoldScores, FoldSlice
from rayem.runtime.trial import Trial
from rayem.storage import Location, fingerprint, write_manifest
from rayem.work import Mapper

IDS = ["left_id", "right_id"]


@dataclass(frozen=True)
class Scores:
    """One trial's scores for one set at some ratios; with `blank`, for records that lack that attribute."""

    trial: Trial
    set: str
    ratios: tuple[int, ...]
    blank: str | None = None

    @cached_property
    def folder(self) -> Location:
        benchmark = self.trial.benchmark
        shards = [shard.checksum for shard in benchmark.shards(self.set)]
        name = fingerprint(benchmark.manifest["records_checksum"], shards, self.ratios, self.blank)
        return self.trial.out / "scores" / self.trial.name / f"{self.set}-{name}"

    @property
    def about(self) -> dict[str, object]:
        return {"set": self.set, "ratios": self.ratios, "blank": self.blank}

    @cached_property
    def stored_ratios(self) -> list[int]:
        return sorted({stored for ratio in self.ratios for stored in self.trial.benchmark.stored_ratios(ratio)})

    def files(self, shard: Shard, ratio: int) -> list[Location]:
        """Those that hold the scores of the shard's pairs at the ratio."""
        wanted, folder = set(self.stored_ratios), self.folder
        if self.trial.found.needs_candidates:
            return [folder / f"ratio-{ratio}.parquet"]
        size = sum(m + n for r, m, n in zip(shard.ratios, shard.matches, shard.non_matches, strict=True) if r in wanted)
        count = -(-size // self.trial.found.pairs_per_task)
        return [folder / f"{shard.name}-{number:05}.parquet" for number in range(count)]

    def slices(self) -> list["Slice"]:
        benchmark, part = self.trial.benchmark, partial(Slice, self.trial.name, self.blank)
        shards = benchmark.shards(self.set)
        if self.trial.found.needs_candidates:
            whole = tuple(map(benchmark.file, shards))
            return [
                part(whole, tuple(benchmark.stored_ratios(r)), 0, 1, self.files(shards[0], r)[0]) for r in self.ratios
            ]
        return [
            part((benchmark.file(shard),), tuple(self.stored_ratios), number, len(files), file)
            for shard in shards
            for files in [self.files(shard, self.ratios[-1])]
            for number, file in enumerate(files)
        ]


@dataclass(frozen=True)
class Slice:
    trial: str
    blank: str | None
    shards: tuple[Location, ...]
    stored_ratios: tuple[int, ...]
    number: int
    of: int
    target: Location


@dataclass(frozen=True)
class Outcome:
    trial: str
    folder: Location
    pairs: int = 0
    seconds: float = 0
    core_seconds: float = 0
    error: str | None = None
    node: str = ""


@dataclass
class Scorer:
    """Lives in an actor. Slices come trial by trial, so it loads each model and prepares its records once."""

    trials: dict[str, Trial]
    device: str
    _model: tuple[str, Matcher] | None = None
    _records: tuple[str, str | None, pl.Series, Records] | None = None
    _pairs: tuple[tuple[Location, ...], tuple[int, ...], np.ndarray] | None = None
    _errors: dict[str, str] = field(default_factory=dict)

    def __call__(self, part: Slice | FoldSlice) -> Outcome:
        if part.trial not in self._errors:
            try:
                return self._store(part)
            except Exception as error:
                self._errors[part.trial] = cause(error)
        return Outcome(part.trial, part.target.parent, error=self._errors[part.trial])

    def _store(self, part: Slice | FoldSlice) -> Outcome:
        trial = self.trials[part.trial]
        if isinstance(part, FoldSlice):
            score = partial(part.scored, trial, *self._records_of(trial, None), self.device)
        else:
            score = partial(self._scored, part, self._model_of(trial), *self._records_of(trial, part.blank))
        started, used = time.perf_counter(), time.process_time()
        part.target.write_table(table := score())
        cost = time.perf_counter() - started, time.process_time() - used
        return Outcome(part.trial, part.target.parent, table.height, *cost, node=this_node())

    def _model_of(self, trial: Trial) -> Matcher:
        if self._model is None or self._model[0] != trial.name:
            self._model = None
            self._model = (trial.name, load_model(trial.model, self.device, trial.found))
        return self._model[1]

    def _records_of(self, trial: Trial, blank: str | None) -> tuple[pl.Series, Records]:
        if self._records is None or self._records[:2] != (trial.name, blank):
            ids, records = trial.records()
            blanked = [pl.lit(None, records.table.schema[blank]).alias(blank)] if blank else []
            records = Records(records.table.with_columns(blanked), records.known_pictures, records.known_vectors)
            self._records = (trial.name, blank, ids, records)
        return self._records[2:]

    def _scored(self, part: Slice, matcher: Matcher, ids: pl.Series, records: Records) -> pl.DataFrame:
        if self._pairs is None or self._pairs[:2] != (part.shards, part.stored_ratios):
            wanted = pl.concat(shard.read_table([*IDS, "min_ratio"]) for shard in part.shards)
            left, right = (
                rows_of(side, ids) for side in wanted.filter(pl.col("min_ratio").is_in(part.stored_ratios))[IDS]
            )
            # Each distinct pair once, in the order of the shuffled records: a file's order can give labels away.
            keys = pl.Series(left.astype(np.int64) << 32 | right).unique().sort().to_numpy()
            self._pairs = (part.shards, part.stored_ratios, keys)
        distinct = np.array_split(self._pairs[2], part.of)[part.number]
        pairs = Pairs(records, distinct >> 32, distinct & 0xFFFFFFFF)
        scores = checked_scores(matcher, pairs) if len(pairs) else np.zeros(0)
        found = {"left_id": ids.gather(pairs.left_rows), "right_id": ids.gather(pairs.right_rows), "score": scores}
        return pl.DataFrame(found)


def score_all(wanted: Sequence[Scores | FoldScores], mapper: Mapper, device: str) -> dict[str, str]:
    """Score what is not yet stored. Returns the error of each trial that failed."""
    from ray.exceptions import RayError

    trials = {scores.trial.name: scores.trial for scores in wanted}
    stored = {scores.folder: set(scores.folder.children()) for scores in wanted}
    todo = [part for scores in wanted for part in scores.slices() if part.target not in stored[part.target.parent]]
    try:
        outcomes = list(mapper(Scorer(trials, device), todo, "Scoring"))
    except RayError as error:
        if len(trials) == 1:
            return dict.fromkeys(trials, f"its scoring process kept dying ({cause(error)})")
        # A process died and took the pool with it. One pool per trial finds out whose it was.
        apart = (score_all([each for each in wanted if each.trial.name == name], mapper, device) for name in trials)
        return {name: message for errors in apart for name, message in errors.items()}
    errors = {outcome.trial: outcome.error for outcome in outcomes if outcome.error}
    for scores in wanted:
        folder = scores.folder
        if scores.trial.name not in errors and folder / "manifest.json" not in stored[folder]:
            own = [outcome for outcome in outcomes if outcome.folder == folder]
            cost = {name: sum(getattr(each, name) for each in own) for name in ("pairs", "seconds", "core_seconds")}
            about = {"trial": scores.trial.name, "cost": cost, "nodes": sorted({each.node for each in own})}
            write_manifest(folder, "scores", scores.about | about)
    return errors


def scored_pairs(benchmark: Benchmark, shard: Shard, ratio: int, files: list[Location]) -> pl.DataFrame:
    """The shard's pairs at one ratio, in the shard's order, each with its score."""
    pairs = benchmark.shard_pairs(shard, ratio)
    scores = pl.concat(file.read_table() for file in files)
    joined = pairs.join(scores, on=IDS, how="left", maintain_order="left")
    if joined.height != pairs.height or joined["score"].has_nulls():
        raise RuntimeError(f"{files[0].parent}: some pairs have no score or two. Remove this folder and run again.")
    return joined
