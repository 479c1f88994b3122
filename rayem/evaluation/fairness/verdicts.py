"""The fairness table: each measure of each group, with its interval and verdict."""

import numpy as np
import polars as pl

from rayem.evaluation.fairness.groups import Grouping, View
from rayem.evaluation.measures import COMPLEMENTS, EQUALISED_ODDS, RATES, disparity, exceeds, higher_is_better
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.uncertainty.intervals import (
    GROUPS,
    REFERENCE,
    ClassCounts,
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
    tables = []
    for (view, _), each in zip(views, moments, strict=True):
        by_rate = {rate: _measured(rate, each, z, options) for rate in rates}
        for measure in dict.fromkeys(options.measures):
            columns = _equalised_odds(by_rate, each, options) if measure == "EO" else by_rate[measure]
            tables.append(_rows(view, each, measure, columns, options))
    return pl.concat(tables, how="diagonal_relaxed") if tables else pl.DataFrame()


def is_summarised(options: AuditOptions) -> pl.Expr:
    """Select the rows that every summary reads: those of the first lens, and any that another lens shows `unfair`."""
    return (pl.col("lens") == options.first_lens) | (pl.col("verdict") == "unfair")


def _measured(measure: str, moments: Moments, z: float, options: AuditOptions) -> Columns:
    rates = estimate(RATES[measure], moments)
    direction = higher_is_better(measure, options)
    value = disparity(measure, moments.counts, moments.reference, options)
    low, high = disparity_bounds(rates, direction, options.disparity)
    surely_above = exceeds(disparity_bounds(rates, direction, options.disparity, z)[0], options.limit)
    support = np.nan_to_num(rates.size) if moments.weighted else moments.counts @ RATES[measure].bottom
    thin = np.minimum(support, support[REFERENCE]) < options.min_support
    cases = [np.isnan(value), thin, surely_above & exceeds(low, options.limit), ~exceeds(high, options.limit)]
    rate_low, rate_high = rates.bounds()
    return {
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


def _equalised_odds(by_rate: dict[str, Columns], moments: Moments, options: AuditOptions) -> Columns:
    """Equalised odds has no rate of its own: it takes the worse of its two parts."""
    first, second = (by_rate[part] for part in EQUALISED_ODDS)
    value = disparity("EO", moments.counts, moments.reference, options)
    verdicts = np.stack([first["verdict"], second["verdict"]])
    cases = [(verdicts == "unfair").any(axis=0), np.isnan(value), (verdicts == "fair").all(axis=0)]
    return {
        "support": np.minimum(first["support"], second["support"]),
        "disparity": value,
        **{name: np.fmax(first[name], second[name]) + 0 * value for name in ("disparity_low", "disparity_high")},
        "verdict": np.select(cases, ["unfair", "undefined", "fair"], "uncertain"),
    }


def _rows(view: View, moments: Moments, measure: str, columns: Columns, options: AuditOptions) -> pl.DataFrame:
    columns = columns | dict(zip(CELLS, moments.counts.T.round(), strict=True))
    table = pl.DataFrame({name: values[GROUPS] for name, values in columns.items()}, nan_to_null=True)
    above = pl.Series(exceeds(columns["disparity"][GROUPS], options.limit))
    return view.keys.hstack(table).with_columns(
        measure=pl.lit(measure),
        reference=pl.lit(view.reference),
        disparity_kind=pl.lit(options.disparity),
        exceeds=pl.when(pl.col("disparity").is_not_null()).then(above),
    )
