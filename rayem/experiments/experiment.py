"""A plan put to work: its pairs are written, and its trials can be trained, scored and logged."""

from dataclasses import dataclass
from typing import Any

from rayem.compute.compute import Work
from rayem.experiments.costs import paid_notices
from rayem.experiments.design import TrialScores
from rayem.experiments.plan import Plan
from rayem.experiments.reach import check_cluster
from rayem.scoring.engine import Failure, ScoringJob, summed_cost
from rayem.storage import Location
from rayem.tracking.runs import Tracker, TrialLog
from rayem.training.trial import Trial

WITHOUT_RAY = "This work is small, and will be done sooner without Ray. Give any setting under `resources` to use it."


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    tracker: Tracker
    trials: dict[str, TrialScores]
    """Each trial, by its name."""

    @classmethod
    def start(cls, plan: Plan, out: Location) -> "Experiment":
        """Call it inside `Invocation.owning`, which keeps any Ray running."""
        invocation, notices = plan.invocation, plan.invocation.notices
        notices.announce()
        design = plan.design
        tracker = Tracker(invocation.tracking_uri(out), invocation.config.experiment).connect(notices)
        notices.announce()
        notices.add(*paid_notices(plan))
        on_ray = invocation.compute.on_ray(Work.MATCHING, plan.tasks)
        if on_ray:
            check_cluster(plan, out)
        else:
            invocation.terminal.say(WITHOUT_RAY)
        design.write()
        design.runner.expect(plan.tasks if on_ray else 0)
        trials = [design.trial(*each) for each in plan.variants]
        return cls(plan, tracker, {each.trial.name: each for each in trials})

    @property
    def params(self) -> dict[str, Any]:
        """The settings and the data, as MLflow's parent run has them."""
        unlogged = {"tracking_uri", "out", "gate", "sample", "data", "truth"}
        settings = self.plan.invocation.config.model_dump(mode="json", exclude=unlogged)
        return settings | {"data": self.plan.source.description}

    def run(self, *, with_tests: bool = True) -> tuple[list[TrialScores], list[TrialLog]]:
        """Train and score. Returns the scores of the trials that came through, and an account of every trial."""
        runner, trials = self.plan.design.runner, [each.trial for each in self.trials.values()]
        runner.train(trials, self.plan.invocation.config.asha_grace_epochs)
        jobs = {name: each.jobs(with_tests=with_tests) for name, each in self.trials.items() if each.trial.is_trained}
        failures = runner.score([job for own in jobs.values() for job in own])
        logs = [self._log(trial, jobs.get(trial.name, []), failures.get(trial.name)) for trial in trials]
        return [self.trials[name] for name in jobs if name not in failures], logs

    def _log(self, trial: Trial, jobs: list[ScoringJob], failure: Failure | None) -> TrialLog:
        params: dict[str, Any] = {
            "matcher": trial.matcher,
            "train_ratio": trial.train_ratio,
            "seed": trial.seed,
            "transductive": trial.matcher_class.transductive,
            "data": self.plan.source.description,
            "settings": trial.settings.model_dump(mode="json"),
        }
        if recipe := trial.lesson.about.get("resolution"):
            params |= {
                "neighbours": recipe["blocker"]["neighbours"],
                "clustering": recipe["clustering"],
                "second_stage": recipe["second_stage"],
                "transductive": params["transductive"] or recipe["second_stage"],
            }
        state = trial.state
        if failure:
            state |= {"status": "failed", "error": failure.message}
        seconds = state.get("train_seconds", 0) + summed_cost(jobs)["seconds"]
        return TrialLog(trial.name, state["status"], params, state.get("history", []), state.get("error"), seconds)
