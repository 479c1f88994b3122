"""Fit a distributed matcher with Ray Train."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import ray.train
from ray.train import Checkpoint
from ray.util.placement_group import PlacementGroup, remove_placement_group

from rayem.errors import InputError
from rayem.matchers.context import Context, Figures
from rayem.runtime.resources import Placement
from rayem.storage import Location
from rayem.training.trial import Trial

GROUP = "placement_group"


def _report(figures: Figures, checkpoint: Path | None) -> None:
    group = ray.util.get_current_placement_group()
    ray.train.report(
        {**figures, GROUP: group.id.hex() if group else ""},
        Checkpoint.from_directory(checkpoint) if checkpoint else None,
    )


def _on_worker(config: dict[str, Any]) -> None:
    from ray.train.torch import get_device

    place, last = ray.train.get_context(), ray.train.get_checkpoint()
    with last.as_directory() if last else nullcontext() as folder:
        rank, workers = place.get_world_rank(), place.get_world_size()
        # Ray names a GPU whenever torch can see one, even to a worker that was given none.
        device = str(get_device()) if config["on_gpus"] else "cpu"
        config["fit"](Context(config["seed"], device, rank, workers, Path(folder) if folder else None, _report))


def _fit_trial(trial: Trial, context: Context) -> None:
    try:
        trial.fit(context)
    except (FloatingPointError, InputError) as error:
        # Every worker meets these alike, and would again if Train restarted it.
        if context.rank == 0:
            trial.mark_failed(error, history=context.history)


def fit_distributed(trial: Trial, placement: Placement, callbacks: list) -> None:
    """The Train run is named after the trial, so a sweep that was cut short resumes from its last epoch."""
    checkpoints = trial.out / "checkpoints" / trial.name
    on_train_workers(partial(_fit_trial, trial), trial.seed, placement, checkpoints, callbacks)


def on_train_workers(
    fit: Callable[[Context], None], seed: int, placement: Placement, checkpoints: Location, callbacks: list
) -> None:
    """Run `fit` on each of the placement's Ray Train workers, which form one torch process group."""
    # These public names are bound to Train's second version only at run time, which a type checker cannot see.
    train: Any = import_module("ray.train")
    worker, (filesystem, path) = placement.worker, checkpoints.parent.resolve()
    import_module("ray.train.torch").TorchTrainer(
        _on_worker,
        train_loop_config={"fit": fit, "seed": seed, "on_gpus": worker.gpus > 0},
        scaling_config=train.ScalingConfig(
            num_workers=placement.workers,
            use_gpu=worker.gpus > 0,
            resources_per_worker=worker.for_ray,
        ),
        run_config=train.RunConfig(
            name=checkpoints.name,
            storage_path=path,
            storage_filesystem=filesystem,
            callbacks=callbacks,
            checkpoint_config=train.CheckpointConfig(num_to_keep=1),
            failure_config=train.FailureConfig(max_failures=placement.retries),
            worker_runtime_env={"env_vars": {"OMP_NUM_THREADS": str(int(worker.cpus))}} if worker.cpus >= 2 else None,
        ),
    ).fit()


def release_workers(group: str) -> None:
    """Free the resources of a Train run whose trial was killed. Ray's own cleaner needs the dashboard to do so."""
    remove_placement_group(PlacementGroup(ray.PlacementGroupID(bytes.fromhex(group))))
