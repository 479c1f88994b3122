"""The one way from scores to tables: check for leaks, choose on validation, then count every test and group."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import (
    Curve,
    accuracy_table,
)
from rayem.evaluation.accuracy.projections import project
from rayem.evaluation.accuracy.short_thresholds import shortest
from rayem.evaluation.accuracy.thresholds import Choice, Tuning, tune
from rayem.evaluation.counts import CutCounter, Tally, add_up
from rayem.evaluation.diagnostics.cascade_band import passed_on
from rayem.evaluation.diagnostics.explanations import explain, group_shares, unfair_groups
from rayem.evaluation.diagnostics.leaks import CodedPairs, examine, leak_notices, leak_table
from rayem.evaluation.diagnostics.mistakes import group_mistakes, worst_mistakes
from rayem.evaluation.fairness import ensemble
from rayem.evaluation.fairness.groups import MAX_LISTED, RARE, Grouping, look_alike_notices
from rayem.evaluation.fairness.verdicts import fairness_table, is_summarised
from rayem.evaluation.findings import Findings
from rayem.evaluation.headline import advised_measures
from rayem.evaluation.inputs import MatcherScores, Population, ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.over_thresholds import threshold_tables
from rayem.evaluation.slices.conditions import Traits
from rayem.evaluation.slices.table import slice_mistakes, slice_table
from rayem.evaluation.uncertainty.comparisons import Decisions, compare
from rayem.evaluation.uncertainty.group_comparisons import compare_groups
from rayem.evaluation.uncertainty.intervals import GROUPS, OVERALL, ClassCounts, Moments, accuracy_bounds
from rayem.schema import ENSEMBLE, GROUP_KEYS, NO_GROUP, TABLE_CLUSTERS, at_ratio

_TRAINING_SHARES = ("train_share", "train_match_share")


@dataclass
class Evaluator:
    population: Population
    options: AuditOptions
    training: Mapping[Any, ScoredSet] = field(default_factory=dict)
    """The training pairs by ratio, for each group's share of them."""
    findings: Findings = field(default_factory=Findings)
    examined: Collection[Test] | None = None
    """It limits the search for leaks to some tests, where the others cannot add any."""
    _tunings: dict[Validation, Tuning] = field(default_factory=dict)
    _decisions: dict[Test, list[Decisions]] = field(default_factory=dict)

    def run(self, matchers: list[MatcherScores], *, with_ensemble: bool = False) -> Findings:
        if not matchers or not matchers[0].tests:
            for scores in matchers:
                # Clusters that no label judges get a row without figures, which no answer or gate reads.
                keys = {"trial": scores.trial, "matcher": scores.matcher, "scenario": TABLE_CLUSTERS, "policy": "fixed"}
                self.findings.add("results", keys, pl.DataFrame(scores.about | {"selected": False}))
            return self.findings
        self._find_leaks(matchers[0], matchers[0].tests if self.examined is None else self.examined)
        selected = self.select(matchers)
        self.findings.notices.add(*look_alike_notices(self.population.groupings))
        for scores in matchers:
            for test in scores.tests:
                choices = self._choices(scores, test)
                if matchers[0].validation:
                    # Another tool's clusters have no threshold, and stand beside the tuned matchers as they are.
                    choices.setdefault("tuned", choices["fixed"])
                self._evaluate(scores, test, choices, selected=scores in selected)
        if with_ensemble and len(selected) > 1 and self.population.groupings and selected[0].validation:
            self._add_ensemble(selected)
        if len(selected) > 1:
            self._compare(matchers[0])
        return self.findings

    def _compare(self, scores: MatcherScores) -> None:
        """Only decisions about the same entities are compared. After cross-fitting, a remedy is tested on fewer."""
        alike: dict[tuple[Test, int], list[Decisions]] = {}
        for test, decisions in self._decisions.items():
            for each in decisions:
                alike.setdefault((test, len(each.moments.by_unit)), []).append(each)
        for (test, _), rivals in alike.items():
            for policy, table in compare(rivals, self.population.units).items():
                keys = scores.test_keys(test) | {"policy": policy}
                self.findings.add("comparisons", keys, table.with_columns(**NO_GROUP))
                by_group = compare_groups([each for each in rivals if each.policy == policy], self.population)
                self.findings.add("comparisons", keys, by_group)

    def _find_leaks(self, scores: MatcherScores, tests: Collection[Test]) -> None:
        if self.population.records is None or not tests:
            return
        train = CodedPairs.of(self.training[max(self.training)], self.population) if self.training else None
        valid = {test: validation.pairs for test, validation in scores.validation.items()}
        leaks = leak_table(
            [examine(test, scores.tests[test], self.population, train, valid.get(test)) for test in tests]
        )
        self.findings.add("leaks", {}, leaks)
        self.findings.notices.add(*leak_notices(leaks))

    def _tuning(self, scores: MatcherScores, test: Test) -> Tuning:
        validation = scores.validation[test]
        if validation not in self._tunings:
            self._tunings[validation] = tune(validation, self.population.groupings, self.options)
            validation.pairs.release()
        return self._tunings[validation]

    def select(self, matchers: list[MatcherScores]) -> list[MatcherScores]:
        """Each matcher's trial with the best validation F1 for the headline test."""

        def merit(scores: MatcherScores) -> tuple[bool, float]:
            test = list(scores.tests)[-1]
            if test not in scores.validation:
                return False, 0
            tuning = self._tuning(scores, test)
            is_given = "threshold" in self.options.model_fields_set
            return scores.validation[test].name != "valid", tuning.fixed_f1 if is_given else tuning.tuned.valid_f1

        names = dict.fromkeys(scores.matcher for scores in matchers)
        return [max((scores for scores in matchers if scores.matcher == name), key=merit) for name in names]

    def thresholds(self, scores: MatcherScores) -> list[dict[str, Any]]:
        """The tuned threshold of each test, as a model stores them."""
        return [scores.test_keys(test) | self._choices(scores, test)["tuned"]._asdict() for test in scores.tests]

    def _choices(self, scores: MatcherScores, test: Test) -> dict[str, Choice]:
        choices = {"fixed": Choice(self.options.threshold, np.nan)}
        if not scores.validation:
            return choices
        tuning = self._tuning(scores, test)
        if "threshold" in self.options.model_fields_set:
            choices["fixed"] = Choice(self.options.threshold, tuning.fixed_f1)
        where = scores.trial + at_ratio(test.name, test.ratio or scores.tests[test].ratio)
        if tuning.is_shaky:
            served = ", ".join(
                f"`{each.name}`" for each, own in scores.validation.items() if own == scores.validation[test]
            )
            self.findings.notices.add(
                f"{where}: the tuned threshold for {served} rests on {tuning.false_matches} validation non-matches "
                f"above it, each standing for {tuning.weight:.0f}, so F1 there owes much to chance. Validate at the "
                "test ratio."
            )
        if tuning.by_group and (tuning.fair is None or tuning.fair.valid_f1 < tuning.tuned.valid_f1 / 2):
            held = f"{' and '.join(self.options.fair_measures)} within {self.options.limit:g} for every group"
            self.findings.notices.add(
                f"{where}: no threshold holds {held} on the validation pairs for `{test.name}`"
                + (", so there is no `fair` row." if tuning.fair is None else " without losing over half the F1.")
            )
        return choices | {"tuned": tuning.tuned} | ({"fair": tuning.fair} if tuning.fair else {})

    def _add_ensemble(self, members: list[MatcherScores]) -> None:
        scores = MatcherScores(ENSEMBLE, ENSEMBLE, {}, {}, transductive=any(member.transductive for member in members))
        for test in members[0].tests:
            # Only matchers that were validated on the same pairs can be chosen among.
            alike = [member for member in members if member.validation[test].name != "valid"] or members
            tunings = [self._tuning(member, test) for member in alike]
            if not any(tuning.by_group for tuning in tunings):
                continue
            chosen = ensemble.choose_ensemble(tunings, self.options)
            scores.tests[test] = chosen.over([member.tests[test] for member in alike])
            scores.validation[test] = alike[0].validation[test]
            self.findings.add(ENSEMBLE, scores.test_keys(test), chosen.table([member.matcher for member in alike]))
            self._evaluate(scores, test, {"tuned": Choice(ensemble.THRESHOLD, chosen.valid_f1)}, selected=True)

    @cached_property
    def _groupings(self) -> list[Grouping]:
        return [self.population.overall, *self.population.groupings]

    def _evaluate(self, scores: MatcherScores, test: Test, choices: dict[str, Choice], *, selected: bool) -> None:
        pairs = scores.tests[test]
        curve = Curve.of(pairs)
        self._over_thresholds(scores, test, curve)
        cuts = {threshold: pairs.cut_at(threshold) for threshold in {choice.threshold for choice in choices.values()}}
        tally: Tally = {}
        for counted in set(cuts.values()):
            thresholds = tuple(threshold for threshold, own in cuts.items() if own is counted)
            tally |= add_up(counted.map(CutCounter(thresholds, self._groupings, self.population.units)))
        for threshold in cuts:
            counter = CutCounter((threshold,), self._groupings, None)
            tally |= add_up(counter(load()) for load in pairs.unseen_at(threshold))
        for policy, (threshold, valid_f1) in choices.items():
            keys = scores.keys(test, policy)
            cut = cuts[threshold]
            overall, *by_group = (ClassCounts.of(tally, number, threshold) for number in range(len(self._groupings)))
            figures, tables = pairs.details(threshold)
            for name, table in (tables | pairs.entity_tables(threshold, self.options.show_records)).items():
                self.findings.add(name, keys, table)
            fairness = self._add_groups(keys, by_group)
            moments = overall.overall()
            result = _accuracy(moments).row(OVERALL, named=True) | {
                "threshold": threshold,
                "short_threshold": self._short_threshold(scores, test, policy, threshold),
                "average_precision": curve.average_precision,
                "best_f1": curve.best_f1,
                "valid_f1": valid_f1,
                "validated_on": scores.validation[test].name if scores.validation else None,
                "selected": selected,
                "sampled": pairs.is_sample,
                "transductive": scores.transductive,
                "resampled_by": self.population.resampled_by,
                "threshold_given": "threshold" in self.options.model_fields_set,
                **_unseen(moments),
                **scores.about,
                **figures,
            }
            if fairness.height:
                result |= self._quadrant(result, fairness)
            self.findings.add("results", keys, pl.DataFrame(result).fill_nan(None))
            if self.options.project_to and (pairs.is_sample or "project_to" in self.options.model_fields_set):
                self.findings.add("projections", keys, project(moments, self.options.project_to))
            if not selected:
                continue
            decisions = Decisions(scores.matcher, policy, pairs, threshold, moments, by_group)
            self._decisions.setdefault(test, []).append(decisions)
            is_headline = test == list(scores.tests)[-1] and policy == self._headline_policy(choices)
            if fairness.height:
                self._explain(scores, keys, cut, threshold, fairness, for_all=is_headline)
            if self.options.show_records or test == list(scores.tests)[-1]:
                worst = worst_mistakes(cut, threshold, self.population, self.options.show_records)
                self.findings.add("mistakes", keys, worst)
            if is_headline:
                self._add_slices(keys, pairs, cut, threshold, moments)
        pairs.release()

    def _headline_policy(self, choices: dict[str, Choice]) -> str:
        is_given = "threshold" in self.options.model_fields_set
        return "fixed" if is_given or "tuned" not in choices else "tuned"

    @cached_property
    def _traits(self) -> Traits:
        return Traits(self.population)

    def _add_slices(self, keys: dict, pairs: ScoredSet, cut: ScoredSet, threshold: float, overall: Moments) -> None:
        slices, masks = slice_table(pairs, threshold, self._traits, overall)
        self.findings.add("slices", keys, slices)
        if slices.height and slices["confirmed"].any():
            examples = slice_mistakes(cut, threshold, self._traits, slices, masks, self.options.show_records)
            self.findings.add("mistakes", keys, examples)

    def _add_groups(self, keys: dict, by_group: list[ClassCounts]) -> pl.DataFrame:
        """Add the rows of `groups` and of `fairness`, and return the latter."""
        counted = list(zip(self.population.groupings, by_group, strict=True))
        for grouping, counts in counted:
            self.findings.add("groups", keys, _group_accuracy(grouping, counts))
        fairness = fairness_table(counted, self.options)
        self.findings.add("fairness", keys, fairness)
        if fairness.height and RARE in fairness["group"]:
            self.findings.notices.add(
                f"There are over {MAX_LISTED:,} pairs of groups, so the pairwise lens leaves out those with fewer "
                f"than {self.options.min_support} pairs, which could get no verdict. The row {RARE!r} marks that."
            )
        return fairness

    def _short_threshold(self, scores: MatcherScores, test: Test, policy: str, threshold: float) -> float:
        """A tuned threshold with no more digits than it takes to give the same decisions on validation and on test."""
        if policy == "fixed" or scores.matcher == ENSEMBLE or not scores.validation:
            return threshold
        validation = scores.validation[test].pairs
        checks = [each.decides_as(threshold) for each in (validation, scores.tests[test])]
        validation.release()
        return shortest(threshold, lambda other: all(check(other) for check in checks))

    def _quadrant(self, result: dict[str, Any], fairness: pl.DataFrame) -> dict[str, Any]:
        """Whether a result is accurate and whether it is fair, with its worst disparity."""
        measures, _ = advised_measures(result, self.options)
        judged = fairness.filter(pl.col("measure").is_in(measures), is_summarised(self.options))
        supported = judged.filter(pl.col("support") >= self.options.min_support)
        accuracy = "accurate" if (result["f1"] or 0) >= self.options.accurate_f1 else "inaccurate"
        if supported["exceeds"].any():
            verdict = "unfair"
        elif judged["exceeds"].any() or not supported.height:
            verdict = "uncertain"
        else:
            verdict = "fair"
        return {"worst_disparity": supported["disparity"].max(), "quadrant": f"{accuracy}, {verdict}"}

    def _over_thresholds(self, scores: MatcherScores, test: Test, curve: Curve) -> None:
        pairs = scores.tests[test]
        for name, table in threshold_tables(pairs, curve, self._groupings, self.options):
            self.findings.add(name, scores.keys(test), table)
        if scores.band:
            self.findings.add("cascade", scores.keys(test), passed_on(pairs, scores.band, self._groupings))
        lowest, highest = curve.span
        are_probabilities = 0 <= lowest <= highest <= 1
        has_scores = pairs.thresholds is None and test.name != TABLE_CLUSTERS
        if has_scores and not are_probabilities and not lowest <= self.options.threshold < highest:
            self.findings.notices.add(
                f"{scores.matcher}: the fixed threshold lies outside its scores. Set --threshold."
            )

    def _explain(
        self,
        scores: MatcherScores,
        keys: dict,
        pairs: ScoredSet,
        threshold: float,
        fairness: pl.DataFrame,
        *,
        for_all: bool,
    ) -> None:
        """Explain the groups above the limit. Keep their mistakes, and with `for_all` those of every listed group."""
        groups = unfair_groups(fairness)
        listed = fairness.filter(is_summarised(self.options) & for_all)
        if "error_ratio_low" in listed.columns:
            listed = listed.sort("error_ratio_low", descending=True, nulls_last=True, maintain_order=True)
        wanted = pl.concat([groups.select(GROUP_KEYS), listed.select(GROUP_KEYS)])
        population = self.population
        mistakes = group_mistakes(pairs, threshold, wanted, population.groupings, population, self.options.show_records)
        self.findings.add("mistakes", keys, mistakes)
        if not groups.height:
            return
        explained = explain(pairs, groups, population)
        if scores.train_ratio in self.training:
            known = self._training_shares[scores.train_ratio]
            known = known.select(*GROUP_KEYS, train_share="pair_share", train_match_share="match_share")
            explained = explained.join(known, on=GROUP_KEYS, how="left", nulls_equal=True, maintain_order="left")
            explained = explained.with_columns(pl.col(_TRAINING_SHARES).fill_null(0))
        else:
            explained = explained.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _TRAINING_SHARES)
        self.findings.add("explanations", keys, explained)

    @cached_property
    def _training_shares(self) -> dict[float | None, pl.DataFrame]:
        return {ratio: group_shares(pairs, self.population.groupings) for ratio, pairs in self.training.items()}


def _accuracy(moments: Moments) -> pl.DataFrame:
    """The counts, precision, recall and F1, with their intervals, in the rows `GROUPS`, `REFERENCE` and `OVERALL`."""
    return accuracy_table(moments.counts).with_columns(**accuracy_bounds(moments)).fill_nan(None)


def _unseen(moments: Moments) -> dict[str, float]:
    """The columns of `results` that say what the labels do not speak for."""
    accepted = moments.overall[:2].sum()
    decisions, misses = moments.unseen[OVERALL, [0, 3]]
    seen = accepted / (accepted + decisions) if decisions else 1.0
    return {"share_seen": seen, "unseen_decisions": decisions, "unseen_misses": misses}


def _group_accuracy(grouping: Grouping, counts: ClassCounts) -> pl.DataFrame:
    """A pair counts for a group if either of its records is in it, as under the `single` lens."""
    view = grouping.view("single", counts.classes)
    return view.keys.select(GROUP_KEYS).hstack(_accuracy(counts.moments(view.members, view.in_reference))[GROUPS])
