"""One trial on a whole table: its candidates are scored, rescored by a second stage, and clustered."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks.roles import TEST, TRAIN, VALID, deal
from rayem.benchmarks.whole_table import WholeTable
from rayem.evaluation.accuracy.thresholds import tune
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.inputs import MatcherScores, ScoredPairs, ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.whole_table.sets import LinkSet
from rayem.evaluation.whole_table.truth import ScoredLinks, TableTruth
from rayem.experiments.design import TrialScores
from rayem.experiments.scored_sets import scores_folder
from rayem.matchers.stored import save_thresholds
from rayem.resolution.blocking import BlockedTable
from rayem.resolution.evaluating import table_sets
from rayem.resolution.links import Links
from rayem.resolution.second_stage import SecondStage
from rayem.resolution.stored_stage import has_stage, load_stage, save_stage
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.scoring.engine import Part, ScoringJob, joined_scores
from rayem.scoring.records import RecordTable
from rayem.storage import fingerprint
from rayem.training.trial import Trial
from rayem.work import Mapper

FOLDS = 3


@dataclass(frozen=True)
class _Candidates:
    """One file of a table's candidates, or only those with a record of some roles."""

    table: WholeTable
    neighbours: int | None
    roles: tuple[str, ...]
    file: int

    def read(self) -> pl.DataFrame:
        pairs = self.table.candidates(self.neighbours, self.file)
        if not self.roles:
            return pairs
        wanted = self.table.has_role(*self.roles)
        return pairs.filter(wanted[pairs["left"]] | wanted[pairs["right"]])

    def __call__(self, table: RecordTable) -> np.ndarray:
        return _pair_keys(self.read(), table)


def _all_pair_keys(files: tuple[_Candidates, ...], table: RecordTable) -> np.ndarray:
    return np.concatenate([file(table) for file in files])


def _pair_keys(pairs: pl.DataFrame, table: RecordTable) -> np.ndarray:
    return pairs["left"].to_numpy().astype(np.int64) << 32 | pairs["right"].to_numpy()


def labelled_set(trial: Trial) -> ScoredSet:
    """The trial's training pairs, for each group's share of them."""

    def load() -> ScoredPairs:
        assert isinstance(trial.benchmark, WholeTable) and trial.recipe
        left, right, label = trial.benchmark.fitting_rows(
            TRAIN, trial.recipe.blocker.neighbours, trial.train_ratio, trial.seed
        )
        return ScoredPairs(left, right, label == 1, np.zeros(len(left)))

    return ScoredSet([load])


class TableScores(TrialScores):
    def __init__(
        self,
        trial: Trial,
        stored: WholeTable,
        table: BlockedTable,
        tests: list[Test],
        truths: dict[str, TableTruth],
        mapper: Mapper,
    ) -> None:
        """`truths` has the validation and the test entities by the time that the trial is evaluated."""
        assert trial.recipe is not None
        self.trial, self._recipe, self._stored, self._table = trial, trial.recipe, stored, table
        self._tests, self._truths, self._mapper = tests, truths, mapper

    def _candidates(self, with_tests: bool) -> tuple[_Candidates, ...]:
        """Without clusters, no pair matters but those of the records that are evaluated."""
        roles = () if self._recipe.clustering else (VALID, TEST) if with_tests else (VALID,)
        return tuple(_Candidates(self._stored, self._recipe.blocker.neighbours, roles, n) for n in self._stored.files)

    def _job(self, files: tuple[_Candidates, ...]) -> ScoringJob:
        trial, kind, parts, checksums = self.trial, self.trial.matcher_class, [], []
        for file in files:
            pairs = file.read()
            count = max(-(-pairs.height // kind.pairs_per_task), 1)
            parts += [Part(f"part-{file.file:05}-{number:05}", file, number, count) for number in range(count)]
            checksums.append(keys.table_scores_key(pairs, count))
        parts = [Part("all", partial(_all_pair_keys, files))] if kind.needs_candidates else parts
        folder, about = scores_folder(trial, "candidates", fingerprint(checksums)), {"set": "candidates"}
        return ScoringJob(
            trial.name, trial.records, trial.loaded, parts, folder, about=about, prepared=trial.steps_folder
        )

    @cached_property
    def _training_pairs(self) -> pl.DataFrame:
        return self._stored.pairs_of(TRAIN, self._recipe.blocker.neighbours)

    def _folds(self) -> list[tuple[pl.DataFrame, ScoringJob]]:
        """Some training pairs for each fold, and the job that scores them with a matcher that has not seen them."""
        trial, records, folds = self.trial, self._table.records, []
        training = records[ENTITY_ID].zip_with(
            pl.Series(self._stored.has_role(TRAIN)), records[ENTITY_ID].clear(records.height)
        )
        fold = deal(training, dict.fromkeys(map(str, range(FOLDS)), 1), trial.seed + 2**31)
        pairs = self._training_pairs
        of_pair = fold.gather(pairs["left"]).fill_null(fold.gather(pairs["right"]))
        for name in map(str, range(self._recipe.folds)):
            own, held_out = pairs.filter(of_pair == name), records[RECORD_ID].filter(fold == name)
            parts, fit = (
                [Part(f"fold-{name}", partial(_pair_keys, own["left", "right"]))],
                partial(trial.fitted_without, held_out),
            )
            folder = scores_folder(trial, "train-folds", keys.fold_key(held_out, own))
            folds.append(
                (own, ScoringJob(trial.name, trial.fold_records, fit, parts, folder, about={"set": "train-folds"}))
            )
        return folds

    def jobs(self, *, with_tests: bool = True) -> list[ScoringJob]:
        folds = self._folds() if self._recipe.folds and not has_stage(self.trial.model) else []
        return [*(job for _, job in folds), self._job(self._candidates(with_tests))]

    @property
    def headline_job(self) -> ScoringJob:
        return self._job(self._candidates(True))

    def _scores(self, pairs: pl.DataFrame, job: ScoringJob, prefix: str = "") -> np.ndarray:
        return joined_scores(self._table.with_ids(pairs), job.scores(prefix))

    def _links(self, with_tests: bool) -> Links:
        """The candidates with the matcher's scores, which are joined to them file by file."""
        job, scored = self._job(files := self._candidates(with_tests)), []
        for file in files:
            pairs = file.read().drop("rank")
            prefix = "" if self.trial.matcher_class.needs_candidates else f"part-{file.file:05}-"
            scored.append(pairs.with_columns(score=self._scores(pairs, job, prefix)))
        pairs = pl.concat(scored, rechunk=True)
        return self._table.links(pairs, pairs["score"].to_numpy())

    def _second_stage(self, links: Links) -> SecondStage:
        """A matcher's scores for its own training pairs flatter it, so the stage learns from the folds' scores."""
        if not has_stage(self.trial.model):
            scores, learned = links.score.copy(), []
            for pairs, job in self._folds():
                scores[pairs["place"]] = self._scores(pairs, job)
                learned.append(pairs)
            train = pl.concat(learned).sort("place") if learned else self._training_pairs
            places, labels = train["place"].to_numpy(), train["label"].to_numpy()
            save_stage(SecondStage.fit(replace(links, score=scores), places, labels, self.trial.seed), self.trial.model)
        return load_stage(self.trial.model)

    def for_evaluation(self, options: AuditOptions, *, with_tests: bool = True) -> MatcherScores:
        trial, recipe, links = self.trial, self._recipe, self._links(with_tests)
        own = ScoredLinks(links.left, links.right, links.score)
        threshold = tune(Validation(LinkSet(self._truths[VALID], own)), [], options).tuned.threshold
        self._of_pairs = {"pair_threshold": threshold}
        if recipe.clustering and len(accepted := links.score[links.score > threshold]):
            # A matcher that met few non-matches accepts look-alikes in any table, so only its clear matches count.
            clear = float(np.quantile(accepted, 0.25, method="lower"))
            self._of_pairs |= {"clear_score": clear, "clear_per_record": int(np.sum(accepted >= clear)) / links.records}
        if recipe.second_stage:
            links = replace(links, score=self._second_stage(links).score(links, self._mapper))
        truths = [self._truths[role] for role in (VALID, TEST if with_tests else VALID)]
        held_out, tested = table_sets(links, truths, recipe.clustering, recipe.one_to_one, options, self._mapper)
        return MatcherScores(
            trial.name,
            trial.matcher,
            {test: tested[test] for test in self._tests},
            {test: Validation(held_out[test], name="valid-open") for test in self._tests},
            trial.train_ratio,
            trial.seed,
            trial.matcher_class.transductive or recipe.second_stage,
            about={"neighbours": recipe.blocker.neighbours, "clustering": recipe.clustering},
        )

    def save_thresholds(self, evaluator: Evaluator, scores: MatcherScores) -> None:
        save_thresholds(self.trial.model, evaluator.thresholds(scores), **self._of_pairs)
