"""All that a model is: how its table is read, its blocker, matcher, second stage, clustering and thresholds."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from rayem import keys
from rayem.errors import RunError
from rayem.evaluation.accuracy.thresholds import tune
from rayem.evaluation.inputs import Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.matchers.stored import StoredModel, save_thresholds
from rayem.resolution.blocking import candidates_key, find_candidates
from rayem.resolution.cross_fitting import CrossFit, out_of_fold_scores
from rayem.resolution.evaluating import as_validation, table_sets
from rayem.resolution.examples import TableExamples, store_examples
from rayem.resolution.labels import TRAIN, VALID, Labels
from rayem.resolution.link_scores import PairsOfRows, scored, scoring_job
from rayem.resolution.links import LinkArrays, Links
from rayem.resolution.recipe import Recipe
from rayem.resolution.resolution import Clustering, Resolution
from rayem.resolution.second_stage import SecondStage
from rayem.resolution.stored_stage import has_stage, load_stage, save_stage
from rayem.resolution.table import Table
from rayem.resolution.taught import save_taught
from rayem.schema import RECORD_ID, TABLE_LINKS
from rayem.scoring.engine import Part, ScoringJob, joined_scores
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Lesson, Trial


@dataclass(frozen=True, eq=False)
class Resolver:
    """A forecast is `evaluate(resolver.fit(table, labels).resolve(table))`, and `rayem resolve` is its last half.

    Every step keeps its work with the table, and is skipped where that is there. So a sweep can first run the `trial`
    and the `jobs` of many resolvers side by side.
    """

    recipe: Recipe
    matcher: ConfiguredMatcher
    train_ratio: int | None = None
    seed: int = 0
    about: dict[str, Any] = field(default_factory=dict)
    """What the model's manifest says of its data, `reading` among it."""
    model: StoredModel | None = None
    """It is there once the resolver is fitted."""
    validation: dict[Test, Validation] = field(default_factory=dict)
    """The sets that `fit` chose the thresholds on."""
    cross_fit: CrossFit | None = None
    _resolved: Resolution | None = None

    @classmethod
    def of(cls, model: StoredModel, recipe: Recipe) -> "Resolver":
        return cls(recipe, ConfiguredMatcher(model.manifest["matcher"], model.untrained), model=model)

    def resolve(self, table: Table, around: np.ndarray | None = None) -> Resolution:
        """Block, score, rescore and cluster the table. Without clusters, only links `around` some records may do."""
        assert self.model is not None
        resolution = self._resolved
        if resolution is None or resolution.table is not table:
            resolution = self._rescored(table, self._scored(table, around))
        by_scenario = {each["scenario"]: each["threshold"] for each in self.model.manifest.get("thresholds", [])}
        threshold = self.model.threshold
        return replace(resolution, threshold=threshold, link_threshold=by_scenario.get(TABLE_LINKS, threshold))

    def _scored(self, table: Table, around: np.ndarray | None) -> Links:
        assert self.model is not None
        candidates = self.candidates(table, around)
        table.runner.expect_pairs(self.model.matcher_class, sum(pairs.height for pairs in candidates))
        return scored(table, table.runner.bind_stored(self.model), candidates)

    def candidates(self, table: Table, around: np.ndarray | None = None) -> Links:
        return find_candidates(table, self.recipe.blocker).around(None if self.recipe.clustering else around)

    def _rescored(self, table: Table, links: Links) -> Resolution:
        assert self.model is not None
        arrays = links.arrays(table.height, table.sources)
        if self.recipe.second_stage:
            arrays = replace(arrays, score=load_stage(self.model.folder).score(arrays, table.mapper))
        return self._clustered(table, links, arrays)

    def _clustered(self, table: Table, first: Links, final: LinkArrays) -> Resolution:
        recipe = self.recipe
        links = Links.of(first.gathered().rename({"score": "matcher_score"}).with_columns(score=final.score))
        clustering = recipe.clustering and Clustering(final, recipe.clustering, recipe.one_to_one, table.mapper)
        return Resolution(table, links, clustering)

    def fit(self, table: Table, labels: Labels, options: AuditOptions) -> "Resolver":
        """Train on the training entities, choose the thresholds on held-out scores, and store the model."""
        labels = labels.for_training
        trial = self.trial(table, labels)
        table.runner.train([trial])
        if not trial.is_trained:
            raise RunError(f"{trial.name} failed: {trial.state.get('error')}")
        model = StoredModel(trial.model, trial.matcher_class)
        fitted = replace(self, model=model)
        save_taught(table, pl.Series(labels.has_role(TRAIN, VALID)), model)
        links = fitted._scored(table, labels.has_role(VALID))
        held_out, examples = self._out_of_fold(trial, table, labels, links)
        if self.recipe.second_stage and not has_stage(trial.model):
            save_stage(SecondStage.fit(held_out, *examples, self.seed), trial.model)
        resolution = fitted._rescored(table, links)
        cross_fit = None
        if self.recipe.cross_fitted:
            if self.recipe.second_stage:
                scores = out_of_fold_scores(held_out, load_stage(trial.model), examples, labels, table.mapper)
                held_out = replace(held_out, score=scores)
            cross_fit = CrossFit.of(self._clustered(table, links, held_out), labels, options)
        validation = as_validation(
            cross_fit.joined if cross_fit else table_sets(resolution, labels.truth(VALID), options)
        )
        thresholds = [
            {"scenario": test.name, "test_ratio": own.pairs.ratio, **tune(own, [], options).tuned._asdict()}
            for test, own in validation.items()
        ]
        save_thresholds(trial.model, thresholds, **self._pair_figures(Resolution(table, links, None), labels, options))
        model = StoredModel(trial.model, trial.matcher_class)
        resolved = resolution if self.recipe.clustering else None
        return replace(self, model=model, validation=validation, cross_fit=cross_fit, _resolved=resolved)

    def trial(self, table: Table, labels: Labels) -> Trial:
        """The matcher with the pairs that it learns from."""
        blocker, kind = self.recipe.blocker, type(self.matcher.matcher)
        known = pl.DataFrame([labels.entities_of(TRAIN, VALID), labels.roles, pl.Series("later", labels.later)])
        key = keys.examples_key(candidates_key(table, blocker), blocker.neighbours, known)
        folder = table.folder / "examples" / key
        store_examples(folder, table, self.candidates(table), labels)
        valid_ratio = None if kind.validates_at_test_ratio else self.train_ratio
        lesson = Lesson(
            f"r{self.train_ratio}-{self.recipe.name}" if self.train_ratio else self.recipe.name,
            TableExamples(folder, self.train_ratio, valid_ratio, self.seed),
            keys.forecast_key(key, self.recipe),
            self.train_ratio,
            self.seed,
            self.about | {"resolution": self.recipe.model_dump(mode="json")},
        )
        table.runner.expect_pairs(kind, table.height * (blocker.neighbours or 1))
        return table.runner.trial(self.matcher, list(blocker.attributes), lesson)

    def jobs(self, trial: Trial, table: Table, labels: Labels) -> list[ScoringJob]:
        """The scoring that `fit` needs, once the trial is trained. The last job is that of the candidates."""
        folds = [job for _, job in self._folds(trial, table, labels)]
        return [*folds, scoring_job(trial, self.candidates(table, labels.has_role(VALID)))]

    def _folds(self, trial: Trial, table: Table, labels: Labels) -> list[tuple[pl.DataFrame, ScoringJob]]:
        """Some training pairs for each fold, and the job that scores them with a matcher that has not seen them."""
        assert isinstance(trial.lesson.examples, TableExamples)
        folds = []
        for number, (held_out, pairs) in enumerate(trial.lesson.examples.folds(labels, self.recipe.folds)):
            part = Part(f"fold-{number}", PairsOfRows(pairs["left", "right"].clone))
            folds.append((pairs, trial.fold_job("train-folds", table.column(RECORD_ID).filter(held_out), pairs, part)))
        return folds

    def _out_of_fold(
        self, trial: Trial, table: Table, labels: Labels, links: Links
    ) -> tuple[LinkArrays, tuple[np.ndarray, np.ndarray]]:
        """Return the links with the folds' scores, and the places and labels of those that a second stage learns from.

        A matcher's scores for its own training pairs flatter it, so those are never among them.
        """
        assert isinstance(trial.lesson.examples, TableExamples)
        stored = trial.lesson.examples
        arrays = links.arrays(table.height, table.sources)
        scores = arrays.score.copy()
        folds = self._folds(trial, table, labels)
        table.runner.score_or_raise([job for _, job in folds], trial.model)
        for pairs, job in folds:
            scores[pairs["place"]] = joined_scores(table.with_ids(pairs), job.scores())
        parts = [pairs for pairs, _ in folds] or [stored.pairs(TRAIN)]
        if self.recipe.cross_fitted:
            parts.append(stored.pairs(VALID))
        examples = pl.concat(parts).sort("place")
        return replace(arrays, score=scores), (examples["place"].to_numpy(), examples["label"].to_numpy())

    def _pair_figures(self, first: Resolution, labels: Labels, options: AuditOptions) -> dict[str, float]:
        """The threshold for the matcher's own scores, and how many clear matches a record of this table has."""
        assert first.links is not None
        (validation,) = as_validation(table_sets(first, labels.truth(VALID), options)).values()
        threshold = tune(validation, [], options).tuned.threshold
        accepted = np.concatenate([pairs.filter(pl.col("score") > threshold)["score"] for pairs in first.links])
        if not self.recipe.clustering or not len(accepted):
            return {"pair_threshold": threshold}
        # A matcher that met few non-matches accepts look-alikes in any table, so only its clear matches count.
        clear = float(np.quantile(accepted, 0.25, method="lower"))
        per_record = int(np.sum(accepted >= clear)) / first.table.height
        return {"pair_threshold": threshold, "clear_score": clear, "clear_per_record": per_record}
