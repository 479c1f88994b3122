"""A plan put to work: its pairs are written, Ray runs, and its trials can be trained, scored and logged."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from rayem.compute.cluster_paths import check_settings, check_shared, check_tracking
from rayem.compute.pictures import CheckedPictures
from rayem.compute.runner import Pool, Runner, pools
from rayem.datasets.pictures import pictures_of
from rayem.experiments.costs import paid_notices
from rayem.experiments.design import Design, TrialScores
from rayem.experiments.plan import Plan
from rayem.experiments.sources import StoredSource
from rayem.experiments.table_design import TableDesign
from rayem.invocation.invocation import Invocation
from rayem.runtime.resources import Capacity, Placement
from rayem.scoring.engine import summed_cost
from rayem.storage import Location
from rayem.tracking.runs import Tracker, TrialLog

WITHOUT_RAY = "This work is small, and will be done sooner without Ray. Give any setting under `resources` to use it."


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    design: Design
    runner: Runner
    tracker: Tracker

    @property
    def params(self) -> dict[str, Any]:
        """The settings and the data, as MLflow's parent run has them."""
        settings = self.plan.config.model_dump(
            mode="json", exclude={"tracking_uri", "out", "gate", "sample", "data", "truth"}
        )
        return settings | {"data": self.plan.source.description}

    def run(self, *, with_tests: bool = True) -> tuple[list[TrialScores], list[TrialLog]]:
        """Train and score. Returns the scores of the trials that came through, and an account of every trial."""
        scores, logs = self.design.scores(self.runner.train()), []
        jobs = {each.trial.name: each.jobs(with_tests=with_tests) for each in scores}
        errors = self.runner.score([job for own in jobs.values() for job in own])
        for trial in self.runner.trials:
            params: dict[str, Any] = {"matcher": trial.matcher, "train_ratio": trial.train_ratio, "seed": trial.seed}
            params |= {"transductive": trial.matcher_class.transductive, "data": self.plan.source.description}
            if recipe := trial.recipe:
                params |= {"neighbours": recipe.blocker.neighbours, "clustering": recipe.clustering}
                params |= {
                    "second_stage": recipe.second_stage,
                    "transductive": params["transductive"] or recipe.second_stage,
                }
            params["settings"] = trial.settings.model_dump(mode="json")
            state: dict[str, Any] = trial.state | (
                {"status": "failed", "error": errors[trial.name]} if trial.name in errors else {}
            )
            seconds = state.get("train_seconds", 0) + summed_cost(jobs.get(trial.name, ()))["seconds"]
            history, error = state.get("history", []), state.get("error")
            logs.append(TrialLog(trial.name, state["status"], params, history, error, seconds))
        return [each for each in scores if each.trial.name not in errors], logs


def check_cluster(plan: Plan, design: Design, capacity: Capacity, out: Location, tracking_uri: str) -> None:
    """Refuse what the cluster cannot reach or fit.

    A records file or a published benchmark may be local: the driver alone reads it, and stores it under `out`.
    """
    source, config = plan.source, plan.config
    stored = source.stored.folder if isinstance(source, StoredSource) else None
    blocks_by_pictures = isinstance(design, TableDesign) and design.table.blocker.encoder
    pictures = source.images if plan.reads_pictures or blocks_by_pictures else None
    check_shared(capacity, config, {"--out": out, "The benchmark": stored, "The pictures' folder": pictures})
    for each in plan.matchers:
        check_settings(capacity, config, each.name, each.matcher.settings)
    check_tracking(capacity, config, tracking_uri)
    placements(plan, design, capacity)


def placements(plan: Plan, design: Design, capacity: Capacity) -> dict[Pool, Placement]:
    """Where each pool of trials would run, as far as that can be told without starting a node."""
    planned = pools([each.matcher.needs for each, _, _ in plan.variants(design)])
    return {pool: plan.invocation.workers.placement(capacity, *own, start_nodes=False) for pool, own in planned.items()}


@contextmanager
def running(plan: Plan, work: Location, out: Location, invocation: Invocation) -> Iterator[Experiment]:
    """The benchmark, models and scores go into `work`. Any Ray runs for as long as the context is open."""
    source, pictures = plan.source, None
    invocation.notices.announce()
    design = plan.design(work)
    tracker = Tracker(invocation.tracking_uri(out), plan.config.experiment).connect(invocation.notices)
    invocation.notices.announce()
    invocation.notices.add(*paid_notices(plan, design))
    if is_small := plan.is_small(design):
        invocation.terminal.say(WITHOUT_RAY)
    with nullcontext() if is_small else invocation.cluster(work) as capacity:
        if capacity:
            check_cluster(plan, design, capacity, out, tracker.uri)
        design.write(capacity)
        if plan.reads_pictures:
            files = pictures_of(design.stored.keyed_records(), source.images, source.origin)
            pictures = CheckedPictures.of(files, invocation.workers.cpu_mapper(capacity), invocation)
        with invocation.workers.broker(capacity, [each.matcher for each in plan.matchers]) as broker:
            trials = plan.trials(design, pictures, broker, work)
            runner = Runner(invocation, capacity, trials, pictures, invocation.log_file(work))
            yield Experiment(plan, design, runner, tracker)
    invocation.terminal.say(tracker.how_to_open(out))
