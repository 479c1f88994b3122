"""The fairness table: each measure of each group, with its interval and verdict."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.fairness.error_ratios import ERRORS, NOTABLE, ErrorRatios
from rayem.evaluation.fairness.groups import Grouping, View
from rayem.evaluation.fairness.like_with_like import BALANCED, Peers, peers_by_rate
from rayem.evaluation.measures import (
    COMPLEMENTS,
    EQUALISED_ODDS,
    RATES,
    disparity,
    exceeds,
    higher_is_better,
    worse_part,
)
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.uncertainty.intervals import (
    GROUPS,
    REFERENCE,
    ClassCounts,
    Estimate,
    Moments,
    disparity_bounds,
    estimate,
    z_for,
)
from rayem.schema import CELLS

FALSE_ALARMS = 0.05
"""The chance, at most, that one evaluation calls any group unfair where none is."""
Columns = dict[str, np.ndarray]


def fairness_table(counted: list[tuple[Grouping, ClassCounts]], options: AuditOptions) -> pl.DataFrame:
    views = [
        (grouping.view(lens, counts.classes).without_rare(counts.counts.sum(axis=1), options.min_support), counts)
        for grouping, counts in counted
        for lens in grouping.lenses
    ]
    moments = [counts.moments(view.members, view.in_reference) for view, counts in views]
    rates = {part for measure in options.measures for part in (EQUALISED_ODDS if measure == "EO" else [measure])}
    # Bonferroni, over every rate with the support for a verdict. By difference, a rate and its complement are one test.
    distinct = [rate for rate in rates if options.disparity == "ratio" or COMPLEMENTS.get(rate) not in rates]
    supports = [each.counts[GROUPS] @ RATES[rate].bottom for each in moments for rate in distinct]
    tests = sum(np.sum(support >= options.min_support) for support in supports)
    z = z_for(FALSE_ALARMS / max(tests, 1))
    ratio_tests = Counter[str]()
    for (view, _), each in zip(views, moments, strict=True):
        for rate in rates & set(ERRORS):
            ratio_tests.update(
                view.keys["lens"].filter(each.counts[GROUPS] @ RATES[rate].bottom >= options.min_support)
            )
    tables = []
    for (view, counts), each in zip(views, moments, strict=True):
        if not view.keys.height:
            continue
        peers = peers_by_rate(view, counts, rates)
        by_rate = {rate: _measured(rate, each, z, options) for rate in rates}
        alike = {rate: _gathered(peers[rate], partial(_balanced, rate, z, options)) for rate in rates}
        chance = FALSE_ALARMS / 2 / max(ratio_tests[view.keys["lens"][0]], 1)
        by_measure: dict[str, Columns] = {}
        for measure in dict.fromkeys(options.measures):
            columns, twins = (
                _equalised_odds(own, options) if measure == "EO" else own[measure] for own in (by_rate, alike)
            )
            columns = columns | {f"balanced_{name}": twins[name] for name in BALANCED if name in twins}
            if measure in ERRORS:
                columns |= _gathered(peers[measure], partial(_error_ratios, measure, chance, options))
            by_measure[measure] = columns
        tables.append(_rows(view, each, by_measure, options))
    return pl.concat(tables, how="diagonal_relaxed") if tables else pl.DataFrame()


def is_summarised(options: AuditOptions) -> pl.Expr:
    """Select the rows that every summary reads: those of the first lens, and any that another lens shows `unfair`."""
    return (pl.col("lens") == options.first_lens) | (pl.col("verdict") == "unfair")


def _gathered(peers: list[Peers], measure: Callable[[Peers], Columns]) -> Columns:
    """Measure each of the peers, and put their groups back into the order of the view."""
    parts = [measure(each) for each in peers]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([each.places for each in peers]))
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _support(measure: str, moments: Moments, rates: Estimate) -> np.ndarray:
    return np.nan_to_num(rates.size) if moments.weighted else moments.counts @ RATES[measure].bottom


def _error_ratios(measure: str, chance: float, options: AuditOptions, peers: Peers) -> Columns:
    ratios = ErrorRatios.of(RATES[measure], peers.inside, peers.outside)
    low, high = ratios.bounds()
    support = _support(measure, peers.inside, ratios.inside)
    thin = np.minimum(support, _support(measure, peers.outside, ratios.outside)) < options.min_support
    undefined = np.isnan(ratios.inside.rate + ratios.outside.rate)
    cases = [undefined, thin, ratios.are_notable(chance), (high < NOTABLE) | ratios.are_flawless]
    verdict = np.select(cases, ["undefined", "uncertain", "unfair", "fair"], "uncertain")
    needed = np.ceil(np.fmax(support * ratios.growth_needed(), options.min_support))
    columns = {
        "error_ratio": ratios.ratio,
        "error_ratio_low": low,
        "error_ratio_high": high,
        "outside_rate": ratios.outside.rate,
        "error_verdict": verdict,
        "pairs_needed": np.where((verdict == "uncertain") & (needed > support), needed, np.nan),
    }
    return {name: values[GROUPS] for name, values in columns.items()}


def _balanced(measure: str, z: float, options: AuditOptions, peers: Peers) -> Columns:
    return _measured(measure, peers.against_reference, z, options)


def _measured(measure: str, moments: Moments, z: float, options: AuditOptions) -> Columns:
    rates = estimate(RATES[measure], moments)
    direction = higher_is_better(measure, options)
    value = disparity(measure, moments.counts, moments.reference, options)
    low, high = disparity_bounds(rates, direction, options.disparity)
    surely_above = exceeds(disparity_bounds(rates, direction, options.disparity, z)[0], options.limit)
    support = _support(measure, moments, rates)
    thin = np.minimum(support, support[REFERENCE]) < options.min_support
    cases = [np.isnan(value), thin, surely_above & exceeds(low, options.limit), ~exceeds(high, options.limit)]
    rate_low, rate_high = rates.bounds()
    columns = {
        "rate": rates.rate,
        "rate_low": rate_low,
        "rate_high": rate_high,
        "support": support.round(),
        "reference_rate": np.full(len(value), rates.rate[REFERENCE]),
        "disparity": value,
        "disparity_low": np.minimum(low, value),
        "disparity_high": np.maximum(high, value),
        "verdict": np.select(cases, ["undefined", "uncertain", "unfair", "fair"], "uncertain"),
    }
    return {name: values[GROUPS] for name, values in columns.items()}


def _equalised_odds(by_rate: dict[str, Columns], options: AuditOptions) -> Columns:
    """Equalised odds has no rate of its own: it takes the worse of its two parts."""
    first, second = (by_rate[part] for part in EQUALISED_ODDS)
    value = worse_part(first["disparity"], second["disparity"], options.limit)
    verdicts = np.stack([first["verdict"], second["verdict"]])
    cases = [(verdicts == "unfair").any(axis=0), np.isnan(value), (verdicts == "fair").all(axis=0)]
    return {
        "support": np.minimum(first["support"], second["support"]),
        "disparity": value,
        **{name: np.fmax(first[name], second[name]) + 0 * value for name in ("disparity_low", "disparity_high")},
        "verdict": np.select(cases, ["unfair", "undefined", "fair"], "uncertain"),
    }


def _rows(view: View, moments: Moments, by_measure: dict[str, Columns], options: AuditOptions) -> pl.DataFrame:
    """Make a row for each group under each measure."""
    counts = pl.DataFrame(moments.counts[GROUPS].round(), list(CELLS), orient="row")
    groups = view.keys.hstack(counts)
    figures = pl.concat([pl.DataFrame(each, nan_to_null=True) for each in by_measure.values()], how="diagonal_relaxed")
    flags = {
        f"{prefix}exceeds": pl.when(pl.col(f"{prefix}disparity").is_not_null()).then(
            pl.Series(exceeds(figures[f"{prefix}disparity"].to_numpy(), options.limit))
        )
        for prefix in ("", "balanced_")
    }
    rows = pl.concat([groups] * len(by_measure)).hstack(figures)
    return rows.with_columns(
        measure=pl.Series(np.repeat(list(by_measure), groups.height)),
        reference=pl.lit(view.reference),
        disparity_kind=pl.lit(options.disparity),
        **flags,
    )
