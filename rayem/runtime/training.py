"""Fit a distributed matcher with Ray Train."""

from contextlib import nullcontext
from pathlib import Path

import ray.train
from ray.train import Checkpoint
from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.util.placement_group import PlacementGroup, remove_placement_group

from rayem.errors import InputError, cause
from rayem.matchers.context import Context, Figures
from rayem.runtime.resources import Placement
from rayem.runtime.trial import Trial
from rayem.scoring.engine import Failure

GROUP = "placement_group"


def _report(figures: Figures, checkpoint: Path | None) -> None:
    group = ray.util.get_current_placement_group()
    ray.train.report(
        {**figures, GROUP: group.id.hex() if group else ""},
        Checkpoint.from_directory(checkpoint) if checkpoint else None,
    )


def _on_worker(config: dict[str, Trial]) -> None:
    from ray.train.torch import get_device

    trial, place, last = config["trial"], ray.train.get_context(), ray.train.get_checkpoint()
    with last.as_directory() if last else nullcontext() as folder:
        rank, workers = place.get_world_rank(), place.get_world_size()
        context = Context(trial.seed, str(get_device()), rank, workers, Path(folder) if folder else None, _report)
        try:
            trial.fit(context)
        except (FloatingPointError, InputError) as error:
            # Every worker meets these alike, and would again if Train restarted it.
            if rank == 0:
                trial.mark("failed", error=cause(error), traceback=Failure.of(error).traceback, history=context.history)


def fit_distributed(trial: Trial, placement: Placement, callbacks: list) -> None:
    """The Train run is named after the trial, so a sweep that was cut short resumes from its last epoch."""
    from ray.train.v2.torch.torch_trainer import TorchTrainer

    worker = placement.worker
    filesystem, path = (trial.out / "checkpoints").resolve()
    TorchTrainer(
        _on_worker,
        train_loop_config={"trial": trial},
        scaling_config=ScalingConfig(
            num_workers=placement.workers,
            use_gpu=worker.gpus > 0,
            resources_per_worker=worker.for_ray,
        ),
        run_config=RunConfig(
            name=trial.name,
            storage_path=path,
            storage_filesystem=filesystem,
            callbacks=callbacks,
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            failure_config=FailureConfig(max_failures=placement.retries),
            worker_runtime_env={"env_vars": {"OMP_NUM_THREADS": str(int(worker.cpus))}} if worker.cpus >= 2 else None,
        ),
    ).fit()


def release_workers(group: str) -> None:
    """Free the resources of a Train run whose trial was killed. Ray's own cleaner needs the dashboard to do so."""
    remove_placement_group(PlacementGroup(ray.PlacementGroupID(bytes.fromhex(group))))
