"""The steps that a sweep and `rayem train` share: check, start Ray, make the benchmark, train and score."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from rayem.benchmarks.folds import Folds, make_folds
from rayem.benchmarks.giveaways import similarity_columns
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.formats.in_memory import as_given
from rayem.datasets.pictures import pictures_of
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.evaluation.accuracy.thresholds import Choice
from rayem.evaluation.diagnostics.leaks import examine_sets, leak_notices
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Test
from rayem.matchers.picture_encoders import Embedder
from rayem.matchers.stored import store_thresholds, trained_encoder
from rayem.pipeline.cluster_paths import check_sweep
from rayem.pipeline.config import Config
from rayem.pipeline.experiment.plan import Candidate, chosen_ratios, chosen_tests, make_trials, placements
from rayem.pipeline.experiment.scored_sets import Reader
from rayem.pipeline.mappers import cpu_mapper
from rayem.pipeline.outputs import ray_log, tracking_uri
from rayem.pipeline.pictures import Album
from rayem.pipeline.sources import Source, open_source
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.folding import FoldScores
from rayem.runtime.resources import Placement, place
from rayem.runtime.scoring import Scores, score_all
from rayem.runtime.trial import Trial, ship
from rayem.schema import RECORD_ID, only
from rayem.storage import Location, fingerprint
from rayem.tracking.runs import Tracker, TrialLog
from rayem.work import in_process


def checked_source(found: list[Candidate], config: Config, terminal: Terminal) -> tuple[Source, list[Candidate]]:
    """Everything that can be refused from the data and the settings alone."""
    if config.build.per:
        raise InputError("build.per makes several benchmarks. Run `rayem build --per`, then use each of them.")
    source = open_source(config)
    make_groupings(attributes(source.records), config.audit, source.origin, source.records.height)
    if not source.attributes and any(each.found.reads_attributes for each in found):
        raise InputError(f"{source.origin}: the records have no attribute to read. Add one, or use `visual`.")
    found = [each.checked(readable(only(source.records, source.attributes)).schema) for each in found]
    if any(each.encoder for each in found):
        pictures_of(source.records, source.images, source.origin)
    terminal.note(*source.notices, *(source.blueprint.notices if source.needs_building else []))
    return source, found


@dataclass
class Fitter:
    config: Config
    source: Source
    reader: Reader
    trials: list[Trial]
    placed: dict[bool, Placement]
    tracker: Tracker
    terminal: Terminal
    album: Album | None
    embedding: Placement | None
    leaks: pl.DataFrame

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", exclude={"tracking_uri", "out", "gate", "data"})

    @property
    def data(self) -> dict[str, Any]:
        return {
            "name": as_given(self.source.origin),
            "checksum": fingerprint(self.source.inputs),
            "files": self.source.inputs,
        }

    def train(self) -> list[Trial]:
        """Returns the trials that have a model."""
        from rayem.runtime.tuning import train_trials

        for trial in self.trials:
            ship(trial.found)
        self._embed([trial for trial in self.trials if trial.encoder and trial.encoder.frozen])
        for kind, placement in self.placed.items():
            own = [trial for trial in self.trials if trial.found.distributed == kind]
            # A trial that ASHA stopped stays stopped only while a rival that finished is in the sweep.
            ahead = {trial.bracket for trial in own if trial.is_trained and self.config.asha_grace_epochs}
            done = [
                trial
                for trial in own
                if trial.is_trained or (trial.state.get("status") == "stopped" and trial.bracket in ahead)
            ]
            if todo := [trial for trial in own if trial not in done]:
                train_trials(todo, placement, self.config.asha_grace_epochs, self.terminal.progress)
        trained = [trial for trial in self.trials if trial.is_trained]
        self._embed(trained)
        return trained

    def _embed(self, trials: list[Trial]) -> None:
        from rayem.runtime.ray_mapper import RayMapper

        for trial in trials:
            if trial.encoder and self.album and (pool := self.embedding) and not trial.vectors.exists():
                embedder = Embedder(trained_encoder(trial.encoder, trial.model), pool.device)
                mapper = RayMapper.of_scorers(pool, self.terminal.progress)
                trial.vectors.write_table(self.album.vectors(embedder, mapper))

    def score(self, wanted: Sequence[Scores | FoldScores]) -> dict[str, str]:
        """Returns the error of each trial that failed."""
        from rayem.runtime.ray_mapper import RayMapper

        errors: dict[str, str] = {}
        for kind, placement in self.placed.items():
            mapper = RayMapper.of_scorers(placement, self.terminal.progress)
            own = [scores for scores in wanted if scores.trial.found.distributed == kind]
            errors |= score_all(own, mapper, placement.device)
        return errors

    def keep_thresholds(self, trial: Trial, tuned: dict[Test, Choice]) -> None:
        store_thresholds(trial.model, [test._asdict() | vars(choice) for test, choice in tuned.items()])

    def log_of(self, trial: Trial, scoring_error: str | None) -> TrialLog:
        state = trial.state
        params = {
            "matcher": trial.matcher,
            "train_ratio": trial.train_ratio,
            "seed": trial.seed,
            "transductive": trial.found.transductive,
            "settings": trial.settings.model_dump(mode="json"),
            "data": self.data,
        }
        status, error = ("failed", scoring_error) if scoring_error else (state["status"], state.get("error"))
        return TrialLog(trial.name, status, params, state.get("history", []), error)


def _folds(source: Source, benchmark: Benchmark, hardest: Test, terminal: Terminal) -> Folds | None:
    if hardest.scenario != "open" or "valid-open" in benchmark.sets:
        return None
    folds, similar_by = None, similarity_columns(source.records, source.attributes, source.columns)
    if source.config.folds != "never":
        folds = make_folds(benchmark, similar_by, int(hardest.test_ratio))
    spared = "" if source.config.folds == "always" else " Neural matchers' come from `valid`, unless `folds: always`."
    terminal.note(
        "The benchmark has no `valid-open`, so thresholds for `open` come from "
        + (f"folds of the training entities.{spared}" if folds else "`valid`, whose entities training has seen.")
    )
    return folds


@contextmanager
def fitting(
    source: Source, found: list[Candidate], work: Location, out: Location, config: Config, terminal: Terminal
) -> Iterator[Fitter]:
    """Benchmark, models and scores go into `work`. Ray runs for as long as the context is open."""
    folder = work / "benchmarks" / source.about["key"]
    outline = source.outline(folder)
    ratios = chosen_ratios(outline, "train", config.build.train_ratios, terminal)
    tests = chosen_tests(outline, config, terminal)
    terminal.note(*outline.notices)
    tracker = Tracker(tracking_uri(config, out, terminal), config.experiment)
    with connected(config.resources, ray_log(work, terminal), terminal.say) as capacity:
        check_sweep(capacity, config, source, found, out, tracker.uri)
        placed = placements(found, len(ratios) * len(config.seeds), capacity, config)
        mapper, limit = cpu_mapper(capacity, config, terminal), config.resources.distribute_above
        large = source.needs_building and source.blueprint.plan.pair_count > limit
        benchmark = source.benchmark(folder, mapper if large else in_process)
        records, album, embedding = benchmark.records(), None, None
        if any(each.encoder for each in found):
            embedding = place(capacity, config.resources.model_copy(update={"workers": 1}), 1, 1)
            album = Album.of(pictures_of(records, source.images, source.origin), mapper, terminal)
        trials = make_trials(found, benchmark, source.attributes, album, ratios, config, work)
        # A built benchmark cannot leak pairs, so its smallest ratio is enough to show what training has seen.
        examined = [test for test in tests if not benchmark.nested or test.test_ratio == tests[0].test_ratio]
        leaks = examine_sets(benchmark, [(test.scenario, int(test.test_ratio)) for test in examined])
        terminal.note(*leak_notices(leaks))
        folds = _folds(source, benchmark, tests[-1], terminal)
        reader = Reader(benchmark, records[RECORD_ID], tests, mapper, limit, folds, config.folds == "always")
        yield Fitter(config, source, reader, trials, placed, tracker, terminal, album, embedding, leaks)
    terminal.say(f"Compare runs in MLflow: {tracker.how_to_open}")
