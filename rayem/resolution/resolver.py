"""All that a model is: how its table is read, its blocker, matcher, second stage, clustering and thresholds."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from rayem import keys
from rayem.errors import RunError
from rayem.evaluation.inputs import Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.matchers.stored import StoredModel, save_thresholds
from rayem.resolution.answered import CLUSTER_THRESHOLD, Answered
from rayem.resolution.blocking import candidates_key, find_candidates
from rayem.resolution.bridges import ISLANDS_AT, Scorer, find_bridges
from rayem.resolution.cross_fitting import CrossFit, out_of_fold_scorer
from rayem.resolution.equal_rows import first_copies
from rayem.resolution.examples import TableExamples, store_examples
from rayem.resolution.folds import Folds
from rayem.resolution.labels import TRAIN, VALID, Labels
from rayem.resolution.link_graph import LinkGraphs
from rayem.resolution.link_scores import scored, scores_of_pairs, scoring_job
from rayem.resolution.links import LinkedTable, Links
from rayem.resolution.profile import Profile, curve_of, parts_of, save_profile
from rayem.resolution.recipe import Recipe
from rayem.resolution.resolution import LOWEST, Clustering, Resolution
from rayem.resolution.second_stage import SecondStage, rescored
from rayem.resolution.stored_stage import has_stage, load_stage, save_stage
from rayem.resolution.table import Table
from rayem.resolution.taught import save_answers, save_taught, with_answers
from rayem.resolution.validating import Validated, pair_figures, tuned_on
from rayem.schema import TABLE_CLUSTERS, TABLE_LINKS, TABLE_SCENARIOS
from rayem.scoring.engine import ScoringJob
from rayem.training.configured import ConfiguredMatcher
from rayem.training.trial import Lesson, Trial

_HARM = 0.003
"""The rounds are left out where they lower the F1 on validation by more than this."""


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
        resolution, figures = self._resolved, self.model.manifest
        if resolution is None or resolution.table is not table:
            first = self._scored(table, around)
            final = self._rescored(table, LinkGraphs(first))
            resolution = self._clustered(table, first, final, self.model.pair_threshold)
            if figures.get("rounds"):
                score = partial(scores_of_pairs, table, table.runner.bind_stored(self.model))
                resolution = self._bridged(resolution, score, min(self.model.threshold, ISLANDS_AT))
        by_scenario = {each["scenario"]: each["threshold"] for each in figures.get("thresholds", [])}
        threshold = self.model.threshold
        return replace(resolution, threshold=threshold, link_threshold=by_scenario.get(TABLE_LINKS, threshold))

    def candidates(self, table: Table, around: np.ndarray | None = None) -> Links:
        return find_candidates(table, self.recipe.blocker).around(None if self.recipe.clustering else around)

    def _scored(self, table: Table, around: np.ndarray | None) -> LinkedTable:
        assert self.model is not None
        candidates = self.candidates(table, around)
        table.runner.expect_pairs(self.model.matcher_class, candidates.height)
        return scored(table, table.runner.bind_stored(self.model), candidates)

    @cached_property
    def _stage(self) -> SecondStage | None:
        assert self.model is not None
        return load_stage(self.model.folder) if self.recipe.second_stage else None

    def _rescored(self, table: Table, graphs: LinkGraphs) -> LinkedTable:
        assert self.model is not None
        score = self._stage.scorer(graphs) if self._stage else None
        return with_answers(table, self.model, rescored(graphs.linked, score))

    def _clustered(self, table: Table, first: LinkedTable, final: LinkedTable, pair_threshold: float) -> Resolution:
        """`first` has the matcher's own scores, which accept a pair above `pair_threshold`."""
        recipe, clustering = self.recipe, None
        if recipe.clustering:
            reads_pictures = recipe.blocker.encoder or self.matcher.matcher.picture_encoder
            copies = None
            if recipe.collapses and not recipe.one_to_one and not reads_pictures:
                copies = first_copies(table.attributes(recipe.blocker.attributes), first, pair_threshold)
            clustering = Clustering(final, recipe.clustering, recipe.one_to_one, copies)
        return Resolution(table, final.links, clustering, workspace=table.workspace)

    def _bridged(self, resolution: Resolution, score: Scorer, lowest: float = LOWEST) -> Resolution:
        """Return the resolution with bridges between its islands. Those need probabilities, or a second stage's.

        `lowest` is the lowest threshold that the clusters will be cut at, so that the links are merged only once.
        """
        clustering, stage = resolution.clustering, self._stage
        if not self.recipe.rounds or not isinstance(clustering, Clustering) or not clustering.linked.are_probabilities:
            return resolution

        def probabilities(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            scores = score(left, right)
            needs_calibration = stage and not _are_probabilities(stage.calibration[0])
            return np.interp(scores, *stage.calibration) if stage and needs_calibration else scores.clip(0, 1)

        table, recipe = resolution.table, self.recipe
        clustering.standing(lowest)
        bridges = find_bridges(table, recipe.blocker, clustering.at(ISLANDS_AT), probabilities, recipe.rounds)
        if not bridges.scored:
            return resolution
        return replace(resolution, clustering=replace(clustering, bridges=bridges))

    def fit(self, table: Table, labels: Labels | Answered, options: AuditOptions) -> "Resolver":
        """Train on the training entities, choose the thresholds on held-out scores, and store the model."""
        labels = labels.for_training if isinstance(labels, Labels) else labels
        trial = self.trial(table, labels)
        table.runner.train([trial])
        if not trial.is_trained:
            raise RunError(f"{trial.name} failed: {trial.state.get('error')}")
        model = StoredModel(trial.model, trial.matcher_class)
        trained, folds = replace(self, model=model), Folds(trial, table, labels, self.recipe.folds)
        if isinstance(labels, Answered):
            save_answers(table, labels.taught, model)
            return trained._fit_to_answers(folds)
        save_taught(table, pl.Series(labels.has_role(TRAIN, VALID)), model)
        return trained._fit_to_entities(folds, labels, options)

    def _fit_to_answers(self, folds: Folds) -> "Resolver":
        """Fit the steps around the trained matcher. Its thresholds are fixed where its scores are probabilities."""
        trial, table = folds.trial, folds.table
        linked = self._scored(table, None)
        examples = folds.examples.pairs(TRAIN).drop_nulls("place")
        if self.recipe.second_stage and not has_stage(trial.model):
            held_out = folds.in_place_of(linked)
            stage = SecondStage.fit_to_few(LinkGraphs(held_out), _with_labels(held_out, examples), self.seed)
            save_stage(stage, trial.model)
        is_scaled, own = linked.are_probabilities or not examples.height, 0.5
        if not is_scaled:
            taught = _with_labels(linked, examples)
            own = float(np.quantile(taught["score"], 1 - taught["label"].to_numpy().mean()))
        final = (0.5, CLUSTER_THRESHOLD) if is_scaled or self.recipe.second_stage else (own, own)
        thresholds = [{"scenario": name, "threshold": each} for name, each in zip(TABLE_SCENARIOS, final, strict=True)]
        save_thresholds(trial.model, thresholds, pair_threshold=own, rounds=self.recipe.rounds)
        fitted = replace(self, model=StoredModel(trial.model, trial.matcher_class))
        resolved = fitted.resolve(table)
        save_profile(Profile(parts=parts_of(resolved, self.recipe.blocker.attributes)), trial.model)
        return replace(fitted, _resolved=resolved)

    def _fit_to_entities(self, folds: Folds, labels: Labels, options: AuditOptions) -> "Resolver":
        """Fit the steps around the trained matcher."""
        trial, table, recipe = folds.trial, folds.table, self.recipe
        linked = self._scored(table, labels.has_role(VALID))
        first = Resolution(table, linked.links, None, workspace=table.workspace)
        figures = pair_figures(first, labels, options, bool(recipe.clustering))
        held_out = folds.in_place_of(linked)
        graphs = LinkGraphs(held_out)
        examples = _stage_examples(folds, labels, recipe, held_out) if recipe.second_stage else pl.DataFrame()
        if recipe.second_stage and not has_stage(trial.model):
            save_stage(SecondStage.fit(graphs, examples, self.seed), trial.model)
        plain_links = self._rescored(table, graphs if held_out is linked else LinkGraphs(linked))
        plain = self._clustered(table, linked, plain_links, figures["pair_threshold"])
        score = partial(scores_of_pairs, table, trial)
        if recipe.cross_fitted:
            stage = self._stage
            final = rescored(held_out, out_of_fold_scorer(graphs, stage, examples, labels) if stage else None)
            unbridged = self._clustered(table, held_out, final, figures["pair_threshold"])
            bridged = self._bridged(unbridged, folds.scores_of)
        else:
            unbridged, bridged = plain, self._bridged(plain, score)
        tried = [Validated(each, labels, options, recipe) for each in dict.fromkeys([bridged, unbridged])]
        # The labels may hold no entity that needs a bridge, so the rounds stay unless they are shown to do harm.
        is_harmed = len(tried) > 1 and tried[-1].f1 > tried[0].f1 + _HARM
        chosen = tried[-1] if is_harmed else tried[0]
        save_thresholds(trial.model, chosen.thresholds, **figures, rounds=0 if is_harmed else recipe.rounds)
        resolved = plain
        if not is_harmed:
            resolved = self._bridged(plain, score) if recipe.cross_fitted else bridged
        model = StoredModel(trial.model, trial.matcher_class)
        profile = Profile(parts=parts_of(replace(resolved, threshold=model.threshold), recipe.blocker.attributes))
        if recipe.clustering:
            profile["curve"] = curve_of(chosen.sets[Test(TABLE_CLUSTERS)].pairs)
        save_profile(profile, trial.model)
        return replace(
            self,
            model=model,
            validation=chosen.sets,
            cross_fit=chosen.cross_fit,
            _resolved=resolved if recipe.clustering else None,
        )

    def trial(self, table: Table, labels: Labels | Answered) -> Trial:
        """The matcher with the pairs that it learns from."""
        blocker, kind = self.recipe.blocker, type(self.matcher.matcher)
        key = keys.examples_key(candidates_key(table, blocker), blocker.neighbours, labels.taught)
        folder = table.folder / "examples" / key
        if isinstance(labels, Labels):
            store_examples(folder, table, blocker, self.candidates(table), labels)
        elif not (folder / f"{VALID}.parquet").exists():
            # The answers are too few to spare any, so a matcher validates on those that it trains on.
            for role in (TRAIN, VALID):
                (folder / f"{role}.parquet").write_table(labels.examples(self.candidates(table)))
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

    def jobs(self, trial: Trial, table: Table, labels: Labels | Answered) -> list[ScoringJob]:
        """The scoring that `fit` needs, once the trial is trained. The last job is that of the candidates."""
        candidates = self.candidates(table, labels.has_role(VALID) if isinstance(labels, Labels) else None)
        return [*Folds(trial, table, labels, self.recipe.folds).jobs, scoring_job(trial, candidates)]


def _are_probabilities(scores: np.ndarray) -> bool:
    return bool(np.all((scores >= 0) & (scores <= 1)))


def _stage_examples(folds: Folds, labels: Labels, recipe: Recipe, held_out: LinkedTable) -> pl.DataFrame:
    """Return the labelled candidates that have scores from a matcher that did not train on them."""
    if recipe.halves_validation:
        pairs, is_spared = folds.examples.pairs(VALID), tuned_on(labels, recipe)
        return _with_labels(held_out, pairs.filter(~is_spared[pairs["left"]] & ~is_spared[pairs["right"]]))
    parts = [fold.pairs for fold in folds.each] or [folds.examples.pairs(TRAIN)]
    if recipe.cross_fitted:
        parts.append(folds.examples.pairs(VALID))
    return _with_labels(held_out, pl.concat(parts).drop_nulls("place").sort("place"))


def _with_labels(linked: LinkedTable, examples: pl.DataFrame) -> pl.DataFrame:
    return linked.links.in_places(examples["place"].to_numpy()).with_columns(examples["label"])
