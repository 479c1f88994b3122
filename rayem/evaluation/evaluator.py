"""The one way from scores to tables: check for leaks, choose on validation, then count every test and group."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.by_group import group_accuracy
from rayem.evaluation.accuracy.curves import Curve, GridCounts, curve_table, evenly, sensitivity, unfair_counts
from rayem.evaluation.accuracy.projections import project
from rayem.evaluation.accuracy.short_thresholds import shortest
from rayem.evaluation.accuracy.thresholds import Choice, Tuning, tune
from rayem.evaluation.counts import CutCounter, Tally, add_up, grid_counts
from rayem.evaluation.diagnostics.cascade_band import passed_on
from rayem.evaluation.diagnostics.explanations import explain, group_shares, unfair_groups, worst_mistakes
from rayem.evaluation.diagnostics.leaks import CodedPairs, examine, leak_notices, leak_table
from rayem.evaluation.fairness import ensemble
from rayem.evaluation.fairness.groups import MAX_LISTED, RARE, Grouping, look_alike_notices
from rayem.evaluation.fairness.verdicts import fairness_table, is_summarised
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import NOT_PROPOSED, MatcherScores, Population, ScoredSet, Test, Validation
from rayem.evaluation.measures import RATES, suited_measures
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.uncertainty.comparisons import Decisions, compare
from rayem.evaluation.uncertainty.group_comparisons import compare_groups
from rayem.evaluation.uncertainty.intervals import OVERALL, ClassCounts, Moments, accuracy_bounds
from rayem.schema import ENSEMBLE, GROUP_KEYS, at_ratio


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
        if not matchers:
            return self.findings
        self._find_leaks(matchers[0], matchers[0].tests if self.examined is None else self.examined)
        selected = self.select(matchers)
        self.findings.notices.add(*look_alike_notices(self.population.groupings))
        for scores in matchers:
            for test in scores.tests:
                self._evaluate(scores, test, self._choices(scores, test), selected=scores in selected)
        if with_ensemble and len(selected) > 1 and self.population.groupings and selected[0].validation:
            self._add_ensemble(selected)
        for test, rivals in self._decisions.items() if len(selected) > 1 else ():
            for policy, table in compare(rivals, self.population.units).items():
                keys = matchers[0].test_keys(test) | {"policy": policy}
                by_group = compare_groups([each for each in rivals if each.policy == policy], self.population)
                self.findings.add(
                    "comparisons", keys, table.with_columns(pl.lit(None, pl.String).alias(key) for key in GROUP_KEYS)
                )
                self.findings.add("comparisons", keys, by_group)
        return self.findings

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
            if (test := list(scores.tests)[-1]) not in scores.validation:
                return False, 0
            return scores.validation[test].name != "valid", self._tuning(scores, test).tuned.valid_f1

        names = dict.fromkeys(scores.matcher for scores in matchers)
        return [max((scores for scores in matchers if scores.matcher == name), key=merit) for name in names]

    def thresholds(self, scores: MatcherScores) -> list[dict[str, Any]]:
        """The tuned threshold of each test, as a model stores them."""
        return [scores.test_keys(test) | vars(self._choices(scores, test)["tuned"]) for test in scores.tests]

    def _choices(self, scores: MatcherScores, test: Test) -> dict[str, Choice]:
        choices = {"fixed": Choice(self.options.threshold, np.nan)}
        if not scores.validation:
            return choices
        tuning, where = (
            self._tuning(scores, test),
            scores.trial + at_ratio(test.name, test.ratio or scores.tests[test].ratio),
        )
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
        for policy, choice in choices.items():
            keys = scores.keys(test, policy)
            floor, numbers = cuts[choice.threshold].least_false_squares, range(len(self._groupings))
            overall, *by_group = (ClassCounts.of(tally, number, choice.threshold, floor) for number in numbers)
            fairness = fairness_table(list(zip(self.population.groupings, by_group, strict=True)), self.options)
            if fairness.height and RARE in fairness["group"]:
                self.findings.notices.add(
                    f"There are over {MAX_LISTED:,} pairs of groups, so the pairwise lens leaves out those with fewer "
                    f"than {self.options.min_support} pairs, which could get no verdict. The row {RARE!r} marks that."
                )
            moments = overall.overall()
            about: dict[str, Any] = {
                "selected": selected,
                "sampled": pairs.is_sample,
                "transductive": scores.transductive,
                "valid_f1": choice.valid_f1,
            }
            about["short_threshold"] = self._short_threshold(scores, test, policy, choice.threshold)
            about["validated_on"] = scores.validation[test].name if scores.validation else None
            figures, tables = pairs.details(choice.threshold, self.options.show_records)
            about |= scores.about | figures
            for name, table in tables.items():
                self.findings.add(name, keys, table)
            for grouping, counts in zip(self.population.groupings, by_group, strict=True):
                self.findings.add("groups", keys, group_accuracy(grouping, counts))
            self.findings.add("results", keys, self._result(choice.threshold, moments, curve, fairness, about))
            self.findings.add("fairness", keys, fairness)
            if self.options.project_to and (pairs.is_sample or "project_to" in self.options.model_fields_set):
                self.findings.add("projections", keys, project(moments, self.options.project_to))
            if selected:
                decisions = Decisions(scores.matcher, policy, pairs, choice.threshold, moments, by_group)
                self._decisions.setdefault(test, []).append(decisions)
            if selected and fairness.height and fairness["exceeds"].any():
                self._explain(scores, keys, cuts[choice.threshold], choice.threshold, fairness)
            if selected and (self.options.show_records or test == list(scores.tests)[-1]):
                worst = worst_mistakes(
                    cuts[choice.threshold], choice.threshold, self.population, self.options.show_records
                )
                self.findings.add("mistakes", keys, worst)
        pairs.release()

    def _short_threshold(self, scores: MatcherScores, test: Test, policy: str, threshold: float) -> float:
        """A tuned threshold with no more digits than it takes to give the same decisions on validation and on test."""
        if policy == "fixed" or scores.matcher == ENSEMBLE:
            return threshold
        validation = scores.validation[test].pairs
        checks = [each.decides_as(threshold) for each in (validation, scores.tests[test])]
        validation.release()
        return shortest(threshold, lambda other: all(check(other) for check in checks))

    def _result(
        self, threshold: float, moments: Moments, curve: Curve, fairness: pl.DataFrame, about: dict
    ) -> pl.DataFrame:
        counts = moments.overall
        figures = {name: float(bound[OVERALL]) for name, bound in accuracy_bounds(moments).items()}
        figures |= {"average_precision": curve.average_precision, "best_f1": curve.best_f1}
        row = curve_table(np.array([threshold]), counts[None]).hstack(pl.DataFrame(figures | about).fill_nan(None))
        row = row.with_columns(resampled_by=pl.lit(self.population.resampled_by))
        if not fairness.height:
            return row
        measures, _ = suited_measures(counts, self.options, about["sampled"])
        judged = fairness.filter(pl.col("measure").is_in(measures), is_summarised(self.options))
        supported = judged.filter(pl.col("support") >= self.options.min_support)
        accuracy = "accurate" if (row["f1"][0] or 0) >= self.options.accurate_f1 else "inaccurate"
        doubtful = judged["exceeds"].any() or not supported.height
        fair = "unfair" if supported["exceeds"].any() else "uncertain" if doubtful else "fair"
        worst = pl.lit(supported["disparity"].max(), pl.Float64)
        return row.with_columns(worst_disparity=worst, quadrant=pl.lit(f"{accuracy}, {fair}"))

    def _over_thresholds(self, scores: MatcherScores, test: Test, curve: Curve) -> None:
        own = scores.tests[test].thresholds
        keys, grid = scores.keys(test), np.append(NOT_PROPOSED, curve.grid(self.options) if own is None else own)
        tally = add_up(scores.tests[test].map(partial(grid_counts, grid, self._groupings)))
        overall, *by_group = (
            GridCounts(each, tally["grid", number], grid) for number, each in enumerate(self._groupings)
        )
        points = evenly(np.arange(len(curve.thresholds)), 200)
        at_quantiles = curve_table(curve.thresholds[points], curve.counts[points]).with_columns(on_grid=False)
        on_grid = curve_table(grid[1:], overall.total[1:]).with_columns(on_grid=True)
        curves, more = pl.concat([on_grid, at_quantiles]), scores.tests[test].along_thresholds
        self.findings.add(
            "curves", keys, (curves if more is None else curves.join(more, on="threshold")).sort("threshold")
        )
        if by_group:
            steps = pl.concat(table.slice(1) for counts in by_group for table in unfair_counts(counts, self.options))
            self.findings.add("thresholds", keys, steps)
            by_measure = steps.group_by("attribute", "lens", "measure", maintain_order=True)
            self.findings.add("sensitivity", keys, by_measure.agg(sensitivity=sensitivity(pl.col("unfair_groups"))))
        if overall.total[0, 2:].any():
            self.findings.add("blocking", keys, pl.concat(_blocking_recall(each) for each in (overall, *by_group)))
        if scores.band:
            self.findings.add("cascade", keys, passed_on(scores.tests[test], scores.band, self._groupings))
        if (
            own is None
            and not 0 <= curve.span[0] <= curve.span[1] <= 1
            and not curve.span[0] <= self.options.threshold < curve.span[1]
        ):
            self.findings.notices.add(
                f"{scores.matcher}: the fixed threshold lies outside its scores. Set --threshold."
            )

    def _explain(
        self, scores: MatcherScores, keys: dict, pairs: ScoredSet, threshold: float, fairness: pl.DataFrame
    ) -> None:
        groups = unfair_groups(fairness)
        explained, mistakes = explain(pairs, threshold, groups, self.population, self.options.show_records)
        shares: list[pl.Expr] = [pl.lit(None, pl.Float64).alias(name) for name in ("train_share", "train_match_share")]
        if scores.train_ratio in self.training:
            known = self._training_shares[scores.train_ratio].select(*GROUP_KEYS, "pair_share", "match_share")
            explained = explained.join(known, on=GROUP_KEYS, how="left", nulls_equal=True, maintain_order="left")
            shares = [
                pl.col("pair_share").fill_null(0).alias("train_share"),
                pl.col("match_share").fill_null(0).alias("train_match_share"),
            ]
        explained = explained.with_columns(shares).drop("pair_share", "match_share", strict=False)
        self.findings.add("explanations", keys, explained)
        self.findings.add("mistakes", keys, mistakes)

    @cached_property
    def _training_shares(self) -> dict[float | None, pl.DataFrame]:
        return {ratio: group_shares(pairs, self.population.groupings) for ratio, pairs in self.training.items()}


def _blocking_recall(counts: GridCounts) -> pl.DataFrame:
    """The share of each group's true matches that were put to the matcher at all."""
    view = counts.grouping.view(counts.grouping.lenses[0], counts.classes)
    proposed = np.concatenate([part[:, 0] for part in counts.in_parts(view.members)])
    figures = {"matches": proposed[:, 0] + proposed[:, 3], "proposed": proposed[:, 0]}
    table = (
        pl.DataFrame(figures)
        .select(pl.all().round().cast(pl.Int64))
        .with_columns(blocking_recall=pl.Series(RATES["TPRP"].of(proposed)).fill_nan(None))
    )
    return view.keys.select(GROUP_KEYS).hstack(table).with_columns(pl.col("attribute").replace("", None))
