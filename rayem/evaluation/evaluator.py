"""Evaluate stored scores: choose on validation, then count each test set at every threshold and for every group."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import Curve, GridCounts, curve_table, evenly, sensitivity, unfair_counts
from rayem.evaluation.accuracy.projections import project
from rayem.evaluation.accuracy.thresholds import Choice, Tuning, tune
from rayem.evaluation.counts import CutCounter, add_up, grid_counts
from rayem.evaluation.diagnostics.cascade_band import passed_on
from rayem.evaluation.diagnostics.explanations import explain, group_shares, unfair_groups, worst_mistakes
from rayem.evaluation.fairness import ensemble
from rayem.evaluation.fairness.groups import Grouping, look_alike_notices
from rayem.evaluation.fairness.verdicts import fairness_table
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import NOT_PROPOSED, Entry, Population, ScoredSet, Test, Validation
from rayem.evaluation.measures import RATES, suited_measures
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.uncertainty.comparisons import compare, resampling_weights
from rayem.evaluation.uncertainty.intervals import ClassCounts, Moments, f1_bounds
from rayem.schema import CELLS, ENSEMBLE, GROUP_KEYS, ratio_name


@dataclass
class Evaluator:
    population: Population
    options: AuditOptions
    training: Mapping[Any, ScoredSet] = field(default_factory=dict)
    """The training pairs by ratio, for each group's share of them."""
    findings: Findings = field(default_factory=Findings)
    _tunings: dict[Validation, Tuning] = field(default_factory=dict)
    _rivals: dict[tuple[Test, str], dict[str, tuple[np.ndarray, np.ndarray]]] = field(default_factory=dict)

    def run(self, entries: list[Entry], *, with_ensemble: bool = False) -> Findings:
        selected = self.select(entries)
        for notice in look_alike_notices(self.population.groupings):
            self.findings.note(notice)
        for entry in entries:
            for test in entry.tests:
                self._evaluate(entry, test, self._choices(entry, test), selected=entry in selected)
        if with_ensemble and len(selected) > 1 and self.population.groupings and selected[0].validation:
            self._add_ensemble(selected)
        rivals = {key: counted for key, counted in self._rivals.items() if len(counted) > 1}
        weights = resampling_weights() if rivals else np.zeros(0)
        for (test, policy), counted in rivals.items():
            self.findings.add("comparisons", test._asdict() | {"policy": policy}, compare(counted, weights))
        return self.findings

    def _tuning(self, entry: Entry, test: Test) -> Tuning:
        validation = entry.validation[test]
        if validation not in self._tunings:
            self._tunings[validation] = tune(validation, self.population.groupings, self.options)
            validation.pairs.release()
        return self._tunings[validation]

    def select(self, entries: list[Entry]) -> list[Entry]:
        """Each matcher's trial with the best validation F1 for the headline test."""

        def merit(entry: Entry) -> float:
            return self._tuning(entry, list(entry.tests)[-1]).tuned.valid_f1 if entry.validation else 0

        names = dict.fromkeys(entry.matcher for entry in entries)
        return [max((entry for entry in entries if entry.matcher == name), key=merit) for name in names]

    def tuned(self, entry: Entry) -> dict[Test, Choice]:
        return {test: self._choices(entry, test)["tuned"] for test in entry.tests}

    def _choices(self, entry: Entry, test: Test) -> dict[str, Choice]:
        choices = {"fixed": Choice(self.options.threshold, np.nan)}
        if not entry.validation:
            return choices
        tuning, where = self._tuning(entry, test), f"{entry.trial} at {ratio_name(test.test_ratio)}"
        if tuning.is_shaky:
            served = ", ".join(
                f"`{each.scenario}`" for each, own in entry.validation.items() if own == entry.validation[test]
            )
            self.findings.note(
                f"{where}: the tuned threshold for {served} rests on {tuning.false_matches} validation non-matches "
                f"above it, each standing for {tuning.weight:.0f}, so F1 there owes much to chance. Validate at the "
                "test ratio."
            )
        if tuning.by_group and (tuning.fair is None or tuning.fair.valid_f1 < tuning.tuned.valid_f1 / 2):
            held = f"{' and '.join(self.options.fair_measures)} within {self.options.limit:g} for every group"
            self.findings.note(
                f"{where}: no threshold holds {held} on the validation pairs for `{test.scenario}`"
                + (", so there is no `fair` row." if tuning.fair is None else " without losing over half the F1.")
            )
        return choices | {"tuned": tuning.tuned} | ({"fair": tuning.fair} if tuning.fair else {})

    def _add_ensemble(self, members: list[Entry]) -> None:
        entry = Entry(ENSEMBLE, ENSEMBLE, {}, {}, transductive=any(member.transductive for member in members))
        for test in members[0].tests:
            tunings = [self._tuning(member, test) for member in members]
            if not any(tuning.by_group for tuning in tunings):
                continue
            chosen = ensemble.choose_ensemble(tunings, self.options)
            entry.tests[test] = chosen.over([member.tests[test] for member in members])
            self.findings.add(ENSEMBLE, test._asdict(), chosen.table([member.matcher for member in members]))
            self._evaluate(entry, test, {"tuned": Choice(ensemble.THRESHOLD, chosen.valid_f1)}, selected=True)

    @cached_property
    def _groupings(self) -> list[Grouping]:
        return [self.population.overall, *self.population.groupings]

    def _evaluate(self, entry: Entry, test: Test, choices: dict[str, Choice], *, selected: bool) -> None:
        pairs = entry.tests[test]
        curve = Curve.of(pairs)
        self._over_thresholds(entry, test, curve)
        thresholds = tuple({choice.threshold for choice in choices.values()})
        tally = add_up(pairs.map(CutCounter(thresholds, self._groupings, self.population.units)))
        for policy, choice in choices.items():
            keys = entry.keys(test, policy)
            overall, *by_group = (
                ClassCounts.of(tally, number, choice.threshold) for number in range(len(self._groupings))
            )
            fairness = fairness_table(list(zip(self.population.groupings, by_group, strict=True)), self.options)
            moments = overall.overall()
            about = {"selected": selected, "transductive": entry.transductive, "valid_f1": choice.valid_f1}
            self.findings.add("results", keys, self._result(choice.threshold, moments, curve, fairness, about))
            self.findings.add("fairness", keys, fairness)
            if self.options.project_to:
                self.findings.add("projections", keys, project(moments, self.options.project_to))
            if selected:
                buckets = tally["buckets", choice.threshold].sort("unit").select(CELLS).to_numpy()
                self._rivals.setdefault((test, policy), {})[entry.matcher] = (moments.counts[-1], buckets)
            if selected and fairness.height and fairness["exceeds"].any():
                self._explain(entry, test, policy, choice.threshold, fairness)
            if selected and self.options.show_records:
                self.findings.add("mistakes", keys, worst_mistakes(pairs, choice.threshold, self.population))
        pairs.release()

    def _result(
        self, threshold: float, moments: Moments, curve: Curve, fairness: pl.DataFrame, about: dict
    ) -> pl.DataFrame:
        counts = moments.counts[-1]
        low, high = f1_bounds(moments)
        figures = {
            "f1_low": low,
            "f1_high": high,
            "average_precision": curve.average_precision,
            "best_f1": curve.best_f1,
        }
        row = curve_table(np.array([threshold]), counts[None]).hstack(pl.DataFrame(figures | about).fill_nan(None))
        row = row.with_columns(resampled_by=pl.lit(self.population.resampled_by))
        if not fairness.height:
            return row
        measures, _ = suited_measures(counts, self.options)
        judged = fairness.filter(pl.col("measure").is_in(measures), lens=self.options.first_lens)
        supported = judged.filter(pl.col("support") >= self.options.min_support)
        accuracy = "accurate" if (row["f1"][0] or 0) >= self.options.accurate_f1 else "inaccurate"
        doubtful = judged["exceeds"].any() or not supported.height
        fair = "unfair" if supported["exceeds"].any() else "uncertain" if doubtful else "fair"
        worst = pl.lit(supported["disparity"].max(), pl.Float64)
        return row.with_columns(worst_disparity=worst, quadrant=pl.lit(f"{accuracy}, {fair}"))

    def _over_thresholds(self, entry: Entry, test: Test, curve: Curve) -> None:
        keys, grid = entry.keys(test), np.append(NOT_PROPOSED, curve.grid(self.options))
        tally = add_up(entry.tests[test].map(partial(grid_counts, grid, self._groupings)))
        overall, *by_group = (
            GridCounts(each, tally["grid", number], grid) for number, each in enumerate(self._groupings)
        )
        points = evenly(np.arange(len(curve.thresholds)), 200)
        at_quantiles = curve_table(curve.thresholds[points], curve.counts[points]).with_columns(on_grid=False)
        on_grid = curve_table(grid[1:], overall.total[1:]).with_columns(on_grid=True)
        self.findings.add("curves", keys, pl.concat([on_grid, at_quantiles]).sort("threshold"))
        if by_group:
            steps = pl.concat(table.slice(1) for counts in by_group for table in unfair_counts(counts, self.options))
            self.findings.add("thresholds", keys, steps)
            by_measure = steps.group_by("attribute", "lens", "measure", maintain_order=True)
            self.findings.add("sensitivity", keys, by_measure.agg(sensitivity=sensitivity(pl.col("unfair_groups"))))
        if overall.total[0, 2:].any():
            self.findings.add("blocking", keys, pl.concat(_blocking_recall(each) for each in (overall, *by_group)))
        if entry.band:
            self.findings.add("cascade", keys, passed_on(entry.tests[test], entry.band, self._groupings))
        if not 0 <= curve.span[0] <= curve.span[1] <= 1 and not curve.span[0] <= self.options.threshold < curve.span[1]:
            self.findings.note(f"{entry.matcher}: the fixed threshold lies outside its scores. Set --threshold.")

    def _explain(self, entry: Entry, test: Test, policy: str, threshold: float, fairness: pl.DataFrame) -> None:
        groups = unfair_groups(fairness)
        explained, mistakes = explain(entry.tests[test], threshold, groups, self.population, self.options.show_records)
        shares: list[pl.Expr] = [pl.lit(None, pl.Float64).alias(name) for name in ("train_share", "train_match_share")]
        if entry.train_ratio in self.training:
            known = self._training_shares[entry.train_ratio].select(*GROUP_KEYS, "pair_share", "match_share")
            explained = explained.join(known, on=GROUP_KEYS, how="left", nulls_equal=True, maintain_order="left")
            shares = [
                pl.col("pair_share").fill_null(0).alias("train_share"),
                pl.col("match_share").fill_null(0).alias("train_match_share"),
            ]
        explained = explained.with_columns(shares).drop("pair_share", "match_share", strict=False)
        self.findings.add("explanations", entry.keys(test, policy), explained)
        self.findings.add("mistakes", entry.keys(test, policy), mistakes)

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
        .cast(pl.Int64)
        .with_columns(blocking_recall=pl.Series(RATES["TPRP"].of(proposed)).fill_nan(None))
    )
    return view.keys.select(GROUP_KEYS).hstack(table).with_columns(pl.col("attribute").replace("", None))
