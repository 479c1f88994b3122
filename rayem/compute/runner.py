"""Train and score matchers on one table of records, each kind of matcher on the resources that it needs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

import polars as pl

from rayem import keys
from rayem.compute.compute import Compute, Work
from rayem.compute.pictures import CheckedPictures
from rayem.compute.pools import WorkerPool, pools
from rayem.compute.vectors import text_vectors
from rayem.datasets.pictures import pictures_of
from rayem.errors import NoNodeError
from rayem.matchers.base import Matcher, Needs
from rayem.matchers.context import Context
from rayem.matchers.encoders import TextEncoder
from rayem.matchers.registry import QUICK_PAIRS_PER_TASK, is_quick
from rayem.matchers.stored import StoredModel
from rayem.runtime.cluster import ship
from rayem.scoring.bound import BoundMatcher, StoredVectors
from rayem.scoring.engine import Failure, ScoringJob, run_jobs
from rayem.scoring.prepared import has_table_steps, is_worth_preparing
from rayem.scoring.shared_steps import SharedSteps
from rayem.storage import Location
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Lesson, Trial


@dataclass(eq=False)
class Runner:
    records: pl.DataFrame
    """They are in their shuffled order."""
    load_records: Callable[[], pl.DataFrame]
    """It gives a worker the same records."""
    images: Location | None
    origin: str
    out: Location
    """Models, scores and vectors are kept here."""
    compute: Compute
    _tasks: float | None = None
    _are_quick: bool = True
    _keys: dict[tuple[str, ...], str] = field(default_factory=dict)
    _shared_steps: SharedSteps = field(default_factory=SharedSteps)

    def expect(self, tasks: float) -> None:
        """Say how large the matchers' work is, before any is bound. The first call decides where all of them run."""
        if self._tasks is None:
            self._tasks = inf if self.compute.on_ray(Work.MATCHING, tasks) else 0

    def expect_pairs(self, kind: type[Matcher], pairs: int) -> None:
        has_shared_steps = has_table_steps(kind) and is_worth_preparing(self.records.height, kind)
        per_task = QUICK_PAIRS_PER_TASK if is_quick(kind) else kind.pairs_per_task
        self.expect(inf if has_shared_steps else pairs / per_task)

    @property
    def on_ray(self) -> bool:
        return bool(self._tasks)

    def key_of(self, attributes: Iterable[str]) -> str:
        """The key of the records' ids with these attributes."""
        if (names := tuple(attributes)) not in self._keys:
            self._keys[names] = keys.attributes_key(self.records, list(names))
        return self._keys[names]

    @cached_property
    def pictures(self) -> CheckedPictures:
        return CheckedPictures.of(pictures_of(self.records, self.images, self.origin), self.compute)

    def pictures_key(self, matcher: Matcher) -> str | None:
        return self.pictures.checksum if matcher.picture_encoder else None

    def bind(self, name: str, matcher: Matcher, model: Location, attributes: list[str]) -> BoundMatcher:
        """Bind an untrained matcher to the records. What it learns is, or will be, in the folder `model`."""
        kind, records_key = type(matcher), self.key_of(attributes)
        self._are_quick &= is_quick(kind)
        vectors = None
        if matcher.encoder:
            # A model holds an encoder that training changed, and no longer needs the pretrained one.
            encoder = matcher.encoder.pinned() if matcher.encoder.frozen else matcher.encoder
            key = keys.vectors_key(encoder, name, records_key, self.pictures_key(matcher))
            file = self.out / "vectors" / f"{key}.parquet"
            vectors = StoredVectors(encoder, file, self.pictures.pictures.folder if matcher.picture_encoder else None)
        is_prepared = False
        if self.on_ray:
            self.compute.check_shared({"The model": model, "The pictures' folder": vectors.images if vectors else None})
            is_prepared = is_worth_preparing(self.records.height, kind) and self.compute.reaches(self.out)
            ship(kind)
        return BoundMatcher(
            name,
            kind,
            matcher.settings,
            matcher.needs,
            model,
            self.out,
            self.load_records,
            attributes if kind.reads_attributes else [],
            records_key,
            vectors,
            self.records.height if is_prepared else None,
            self.compute.broker if matcher.paid_parts else None,
            self._shared_steps,
        )

    def bind_stored(self, model: StoredModel) -> BoundMatcher:
        bound = self.bind(self.name_for(model), model.untrained, model.folder, list(model.manifest["attributes"]))
        self.make_ready([bound])
        return bound

    def name_for(self, model: StoredModel) -> str:
        """A model that a trial stored here keeps that trial's name, and so its scores."""
        if model.folder == self.out / "models" / model.folder.name:
            return model.folder.name
        return keys.applied_key(model, self.key_of(model.manifest["attributes"]), self.pictures_key(model.untrained))

    def trial(self, configured: ConfiguredMatcher, attributes: list[str], lesson: Lesson) -> Trial:
        key = keys.trial_key(configured.key, self.key_of(attributes), self.pictures_key(configured.matcher), lesson)
        short_name = re.sub(r"[^A-Za-z0-9_-]", "-", configured.name.rpartition(":")[2])
        name = f"{short_name}-{lesson.name}-s{lesson.seed}-{key}"
        bound = self.bind(name, configured.matcher, self.out / "models" / name, attributes)
        return Trial(**vars(bound), matcher=configured.name, lesson=lesson)

    def train(self, trials: list[Trial], grace_epochs: int | None = None) -> None:
        """Train what is not yet trained. Each trial ends with a status, and those with a model are ready to score."""
        # A trial that ASHA stopped stays so only under the same rule, and while a rival that finished is in the sweep.
        ahead = {trial.bracket for trial in trials if trial.is_trained and grace_epochs}
        stopped = [each for each in trials if each.bracket in ahead and each.state.get("grace_epochs") == grace_epochs]
        todo = [trial for trial in trials if not trial.is_trained and trial not in stopped]
        for trial in trials:
            if trial.is_trained:
                trial.point_to_folders()
        self.make_ready(todo)
        if self.on_ray:
            self._train_on_ray(trials, todo, grace_epochs)
        elif todo:
            list(self.compute.terminal.mapper(_fit_here, todo, "Training"))
        self._log({trial.name: trial.state.get("traceback", "") for trial in todo})
        self.make_ready([trial for trial in trials if trial.is_trained])

    def _train_on_ray(self, trials: list[Trial], todo: list[Trial], grace_epochs: int | None) -> None:
        from rayem.runtime.tuning import train_trials

        for pool, (count, needs) in pools(trial.needs for trial in trials).items():
            if not (own := [trial for trial in todo if WorkerPool.of(trial.needs) == pool]):
                continue
            try:
                # This may start a GPU node, so it waits until the pool has work.
                placement = self.compute.workers.placement(self.compute.cluster, count, needs)
                train_trials(own, placement, grace_epochs, self.compute.terminal.progress)
            except NoNodeError as error:
                for trial in (trial for trial in own if not trial.is_trained):
                    trial.mark("failed", error=str(error))

    def make_ready(self, matchers: Sequence[BoundMatcher]) -> None:
        """Store what the matchers read beside the attributes: their vectors, and a large table's prepared form."""
        for bound in matchers:
            own = bound.vectors
            if own and (own.encoder.frozen or bound.is_trained) and not own.file.exists():
                encoder = own.encoder if own.encoder.frozen else own.encoder.tuned_in(bound.model / "files")
                if isinstance(encoder, TextEncoder):
                    own.file.write_table(text_vectors(bound.read_records().records.table, encoder, self.compute))
                else:
                    own.file.write_table(self.pictures.vectors(encoder))
            if (prepared := bound.prepared) is None:
                continue
            if not prepared.is_stored:
                prepared.store(replace(bound, load_records=self.records.clone, shared_steps=SharedSteps()).records())
            if has_table_steps(bound.matcher_class):
                # What an earlier release trained may have other steps than an untrained matcher has today.
                stored = None if isinstance(bound, Trial) else StoredModel(bound.model, bound.matcher_class)
                matcher = stored.load() if stored else bound.matcher_class(bound.settings)
                prepared.run_table_steps(matcher, self.compute.mapper(Work.MATCHING, self._tasks or 0))

    def score(self, jobs: list[ScoringJob], pairs: float = inf) -> dict[str, Failure]:
        """Run the jobs that are not finished, and return the failure of each owner whose matcher failed.

        Where they are known to have few `pairs` for a plain matcher, they are not worth starting workers for.
        """
        jobs = [job for job in jobs if not job.is_finished]
        is_plain = all(job.needs == Needs() for job in jobs)
        size = (self._tasks or 0) if not is_plain or self.compute.on_ray(Work.MORE_PAIRS, pairs) else 0
        if jobs and size and not self.compute.reaches(self.out):
            jobs = [job.carried() for job in jobs]
        failures: dict[str, Failure] = {}
        for pool, (_, needs) in pools(job.needs for job in jobs).items():
            own = [job for job in jobs if WorkerPool.of(job.needs) == pool]
            try:
                tasks = self.compute.mapper(Work.MATCHING, size)
                # A quick matcher loads sooner than an actor starts.
                as_tasks = is_plain and self._are_quick and not self.compute.resources.scoring_actors
                mapper, device = (tasks, "cpu") if as_tasks else self.compute.scorers(Work.MATCHING, size, needs)
                failures |= run_jobs(own, mapper, device, tasks)
            except NoNodeError as error:
                failures |= {job.owner: Failure(str(error)) for job in own if not job.is_finished}
        self._log({name: failure.traceback for name, failure in failures.items()})
        return failures

    def score_or_raise(self, jobs: list[ScoringJob], model: Location, pairs: float = inf) -> None:
        for failure in self.score(jobs, pairs).values():
            raise failure.as_error(model)

    def _log(self, tracebacks: dict[str, str]) -> None:
        file = self.compute.log
        for name in filter(tracebacks.get, tracebacks):
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a", encoding="utf-8") as log:
                log.write(f"{name} failed:\n{tracebacks[name]}\n")
            self.compute.terminal.say(f"{name} failed. Its traceback is in {file}.")


def _fit_here(trial: Trial) -> None:
    trial.model.remove()
    try:
        trial.fit(Context(trial.seed))
    except OSError:
        raise
    except Exception as error:
        trial.mark_failed(error)
