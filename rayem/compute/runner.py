"""Train trials and run scoring jobs on the cluster, each kind of matcher on the resources that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from rayem.compute.pictures import CheckedPictures
from rayem.compute.vectors import text_vectors
from rayem.errors import NoNodeError
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Needs
from rayem.matchers.context import Context
from rayem.matchers.encoders import Embedder, TextEncoder
from rayem.runtime.cluster import this_node
from rayem.runtime.resources import Capacity
from rayem.scoring.engine import Failure, ScoringJob, run_jobs
from rayem.scoring.prepared import has_table_steps
from rayem.training.trial import Trial, ship


class Pool(NamedTuple):
    """Trials share their workers if they agree on these."""

    uses_train: bool
    uses_gpus: bool
    most_scorers: int

    def __str__(self) -> str:
        return "Neural" if self.uses_train or self.uses_gpus else "Paid" if self.most_scorers else "Other"


def _pool(needs: Needs) -> Pool:
    return Pool(bool(needs.workers), needs.gpu, needs.scorers or 0)


def pools(trials: Sequence[Needs]) -> dict[Pool, tuple[int, Needs]]:
    """Each pool's number of trials, and the needs that suit them all."""
    members = {pool: [needs for needs in trials if _pool(needs) == pool] for pool in sorted(set(map(_pool, trials)))}
    return {pool: (len(own), _for_all(own)) for pool, own in members.items()}


def _for_all(trials: list[Needs]) -> Needs:
    """Needs that suit each of these trials: the fewest workers, with the most memory."""
    return replace(min(trials, key=lambda each: each.workers or 0), gigabytes=max(each.gigabytes for each in trials))


def _fit_here(trial: Trial) -> None:
    trial.model.remove()
    try:
        trial.fit(Context(trial.seed))
    except OSError:
        raise
    except Exception as error:
        trial.mark_failed(error)


@dataclass
class Runner:
    invocation: Invocation
    capacity: Capacity | None
    """Without a cluster, the work is done in this process. That is only for small work, which reads no pictures."""
    trials: list[Trial]
    pictures: CheckedPictures | None
    log: Path

    def __post_init__(self) -> None:
        self._pools = pools([trial.needs for trial in self.trials])
        for trial in self.trials if self.capacity else ():
            ship(trial.matcher_class)

    def train(self) -> list[Trial]:
        """Train what is not yet trained, and return the trials that have a model."""
        self._embed([trial for trial in self.trials if trial.vectors and trial.vectors.encoder.frozen])
        grace = self.invocation.config.asha_grace_epochs
        # A trial that ASHA stopped stays so only under the same rule, and while a rival that finished is in the sweep.
        ahead = {trial.bracket for trial in self.trials if trial.is_trained and grace}
        stopped = [
            trial for trial in self.trials if trial.bracket in ahead and trial.state.get("grace_epochs") == grace
        ]
        todo = [trial for trial in self.trials if not trial.is_trained and trial not in stopped]
        self._prepare(todo)
        if self.capacity:
            self._train_on_ray(todo, self.capacity)
        else:
            list(self.invocation.terminal.mapper(_fit_here, todo, "Training"))
        self._log({trial.name: trial.state.get("traceback", "") for trial in todo})
        trained = [trial for trial in self.trials if trial.is_trained]
        self._embed(trained)
        self._prepare(trained)
        return trained

    def _train_on_ray(self, trials: list[Trial], capacity: Capacity) -> None:
        from rayem.runtime.tuning import train_trials

        config, terminal = self.invocation.config, self.invocation.terminal
        for pool, (count, needs) in self._pools.items():
            if own := [trial for trial in trials if _pool(trial.needs) == pool]:
                try:
                    # This may start a GPU node, so it waits until the pool has work.
                    placement = self.invocation.workers.placement(capacity, count, needs)
                    train_trials(own, placement, config.asha_grace_epochs, terminal.progress)
                except NoNodeError as error:
                    for trial in (trial for trial in own if not trial.is_trained):
                        trial.mark("failed", error=str(error))

    def _prepare(self, trials: list[Trial]) -> None:
        """Store each large table for the workers, with what its matchers work out from all its records."""
        for trial in trials:
            if (prepared := trial.prepared) and not prepared.is_stored:
                prepared.store(trial.records())
            if prepared and has_table_steps(trial.matcher_class):
                prepared.run_table_steps(
                    trial.matcher_class(trial.settings), self.invocation.workers.cpu_mapper(self.capacity)
                )

    def _embed(self, trials: list[Trial]) -> None:
        for trial in trials:
            if (own := trial.vectors) is None or own.file.exists():
                continue
            mapper, device = self.invocation.workers.scorers(self.capacity, Needs(gpu=True, gigabytes=1.2))
            encoder = own.encoder if own.encoder.frozen else own.encoder.tuned_in(trial.model / "files")
            if isinstance(encoder, TextEncoder):
                records = trial.read_records().records.table
                own.file.write_table(text_vectors(records, encoder, mapper, device, self.invocation.terminal))
            elif self.pictures:
                own.file.write_table(self.pictures.vectors(Embedder(encoder, device), mapper))

    def score(self, jobs: list[ScoringJob]) -> dict[str, str]:
        """Run the trials' jobs, and return the error of each trial that failed in them."""
        failures: dict[str, Failure] = {}
        workers = self.invocation.workers
        for pool, (_, needs) in self._pools.items():
            names = {trial.name for trial in self.trials if _pool(trial.needs) == pool}
            if own := [job for job in jobs if job.owner in names and not job.is_finished]:
                try:
                    mapper, device = workers.scorers(self.capacity, needs)
                    failures |= run_jobs(own, mapper, device, this_node, workers.cpu_mapper(self.capacity))
                except NoNodeError as error:
                    failures |= {job.owner: Failure(str(error)) for job in own if not job.is_finished}
        self._log({name: failure.traceback for name, failure in failures.items()})
        return {name: failure.message for name, failure in failures.items()}

    def _log(self, tracebacks: dict[str, str]) -> None:
        for name in filter(tracebacks.get, tracebacks):
            self.log.parent.mkdir(parents=True, exist_ok=True)
            with self.log.open("a", encoding="utf-8") as log:
                log.write(f"{name} failed:\n{tracebacks[name]}\n")
            self.invocation.terminal.say(f"{name} failed. Its traceback is in {self.log}.")
