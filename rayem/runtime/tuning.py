"""Train a sweep's trials with Ray Tune. Trials report validation figures only."""

import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any

from ray import train, tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.integration.ray_train import TuneReportCallback
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from rayem.errors import RunError
from rayem.matchers.context import Context, Figures
from rayem.runtime.growth import awaited
from rayem.runtime.resources import Placement
from rayem.runtime.training import GROUP, fit_distributed, release_workers
from rayem.runtime.waiting import bounded_wait
from rayem.training.trial import Trial
from rayem.work import Advance, Progress

METRIC = "valid_average_precision"
_ON_THE_HEAD = {"node:__internal_head__": 0.001}
"""A neural trial only waits for its workers. A CPU for it could starve them, and a spot node could take it away."""


def _train(config: dict[str, str], trials: dict[str, Trial], placement: Placement) -> None:
    """An exception would only come again, so it ends the trial here. Tune retries a trial whose process is lost."""
    trial = trials[config["trial"]]
    context = Context(trial.seed, placement.device, on_report=_report if trial.needs.epochs else None)
    try:
        if trial.needs.workers:
            fit_distributed(trial, placement, [TuneReportCallback(), NoRestartOnceEnded(trial)])
        else:
            trial.fit(context)
    except Exception as error:
        # A trial that ASHA stopped may live long enough to see its workers taken away.
        if trial.state.get("status") != "stopped":
            trial.mark_failed(error)
    tune.report({"step": 0})


def _report(figures: Figures, checkpoint: Path | None) -> None:
    tune.report(figures)


class NoRestartOnceEnded(train.UserCallback):
    """Train's controller outlives its trial by a moment, and takes the release of its workers for a failure.

    It would reserve resources for new workers, which nobody would release, and the sweep would wait for them for ever.
    """

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        """Train does not retry an error of its controller."""
        if self._trial.state.get("status") in ("stopped", "failed"):
            raise RunError(f"{self._trial.name} has ended.")


class Halving(FIFOScheduler):
    """ASHA among trials that differ only in settings."""

    def __init__(self, trials: dict[str, Trial], grace_epochs: int) -> None:
        super().__init__()
        self._bracket = {name: trial.bracket for name, trial in trials.items()}
        self._epochs = {name: trial.needs.epochs for name, trial in trials.items()}
        self._schedulers = {
            bracket: ASHAScheduler("step", METRIC, "max", max_t=10**6, grace_period=grace_epochs, reduction_factor=2)
            for bracket in self._bracket.values()
        }
        self.grace_epochs = grace_epochs
        self.stopped: set[str] = set()

    def on_trial_add(self, tune_controller: Any, trial: TuneTrial) -> None:
        self._schedulers[self._bracket[trial.config["trial"]]].on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: TuneTrial, result: dict) -> str:
        name = trial.config["trial"]
        if METRIC not in result or "step" not in result:
            return self.CONTINUE
        decision = self._schedulers[self._bracket[name]].on_trial_result(tune_controller, trial, result)
        if decision != self.STOP or result["step"] >= self._epochs[name]:
            return self.CONTINUE
        self.stopped.add(name)
        return self.STOP


class _Watcher(tune.Callback):
    """Shows progress, and records at once each trial that ends without a model."""

    def __init__(self, trials: dict[str, Trial], halving: Halving | None, advance: Advance) -> None:
        self._trials, self._halving, self._advance = trials, halving, advance
        self._history: dict[str, list[dict]] = defaultdict(list)
        self._groups: dict[str, str] = {}

    def __getstate__(self) -> dict:
        return {}

    def on_trial_result(self, iteration: int, trials: list, trial: TuneTrial, result: dict, **info: Any) -> None:
        name = trial.config["trial"]
        if GROUP in result:
            self._groups[name] = result[GROUP]
        if METRIC in result:
            self._history[name].append(
                {key: result[key] for key in result if key.startswith(("step", "train_", "valid_"))}
            )
            self._advance(0, f"{name}: step {result['step']}, average precision {result[METRIC]:.3f}")

    def on_trial_complete(self, iteration: int, trials: list, trial: TuneTrial, **info: Any) -> None:
        own = self._trials[trial.config["trial"]]
        if self._halving and own.name in self._halving.stopped:
            about = {"history": self._history[own.name], "train_seconds": trial.last_result.get("time_total_s", 0)}
            own.mark("stopped", **about, grace_epochs=self._halving.grace_epochs)
        self._ended(own)

    def on_trial_error(self, iteration: int, trials: list, trial: TuneTrial, **info: Any) -> None:
        own = self._trials[trial.config["trial"]]
        if not own.state:
            own.mark("failed", error="its process kept dying, perhaps out of memory; see logs/ray.log")
        self._ended(own)

    def on_trial_recover(self, iteration: int, trials: list, trial: TuneTrial, **info: Any) -> None:
        self._ended(self._trials[trial.config["trial"]], again=True)

    def _ended(self, trial: Trial, *, again: bool = False) -> None:
        if group := self._groups.pop(trial.name, None):
            release_workers(group)
        self._advance(int(not again), f"{trial.name} lost its process, and starts again." * again)


def train_trials(trials: list[Trial], placement: Placement, grace_epochs: int | None, progress: Progress) -> None:
    """Train trials that share a placement. Each ends with a status in its model folder; a failure stops no other.

    The model folders are what resumes a sweep. Tune's own restore would run finished trials again.
    """
    by_name, distributed = {trial.name: trial for trial in trials}, bool(trials[0].needs.workers)
    for trial in trials:
        trial.model.remove()
        if trial.vectors and not trial.vectors.encoder.frozen:
            trial.vectors.file.remove()
    halving = Halving(by_name, grace_epochs) if grace_epochs and any(trial.needs.epochs for trial in trials) else None
    needs = _ON_THE_HEAD if distributed else placement.worker.for_ray
    trainable = tune.with_parameters(_train, trials=by_name, placement=placement)
    state = trials[0].out / ".tune"
    filesystem, path = state.resolve()
    waiting = bounded_wait(placement.worker, placement.workers, placement.wait_minutes)
    with progress("Training", len(trials)) as advance, waiting:
        advance(0, awaited(placement.worker, placement.workers))
        tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([needs])),
            param_space={"trial": tune.grid_search(list(by_name))},
            tune_config=tune.TuneConfig(
                scheduler=halving, max_concurrent_trials=placement.concurrent_trials, reuse_actors=not distributed
            ),
            run_config=tune.RunConfig(
                name=uuid.uuid4().hex[:8],
                storage_path=path,
                storage_filesystem=filesystem,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=placement.retries),
                callbacks=[_Watcher(by_name, halving, advance)],
            ),
        ).fit()
        # Tune answers Ctrl-C by returning as if it had finished.
        if not all(trial.state for trial in trials):
            raise KeyboardInterrupt
    state.remove()
    for trial in trials:
        if trial.state["status"] != "failed":
            (trial.out / "checkpoints" / trial.name).remove()
    if not (trials[0].out / "checkpoints").children():
        (trials[0].out / "checkpoints").remove()
