"""The table `slices`, and each confirmed slice's worst mistakes."""

import numpy as np
import polars as pl

from rayem.evaluation.diagnostics.mistakes import group_mistakes
from rayem.evaluation.fairness.error_ratios import NOTABLE, exact_interval
from rayem.evaluation.fairness.groups import of_masks
from rayem.evaluation.inputs import ScoredSet
from rayem.evaluation.slices.conditions import Traits
from rayem.evaluation.slices.outcomes import STEPS, outcomes
from rayem.evaluation.slices.search import Evidence, Parts, distinct, tested_slices
from rayem.evaluation.uncertainty.intervals import GROUPS, Moments
from rayem.schema import SLICE

MOST_SLICES = 6
_FEWEST_ERRORS = 10
"""With fewer errors than this, half of them could confirm nothing."""
_MISTAKE_OF = {"FNRP": "miss", "FDRP": "false match"}


def slice_table(
    pairs: ScoredSet, threshold: float, traits: Traits, overall: Moments
) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """Return the slices, the confirmed first and then by the errors that they explain; and each one's rows."""
    _, fp, _, fn = overall.overall
    measures = [measure for measure, errors in (("FNRP", fn), ("FDRP", fp)) if errors >= _FEWEST_ERRORS]
    if not measures or not traits.conditions:
        return pl.DataFrame(), []
    by_measure = {}
    for measure, rows in outcomes(pairs, threshold, traits.population, overall.overall).items():
        if measure in measures:
            masks = traits.masks(traits.conditions, rows["record"].to_numpy())
            # Small entities have few true matches to set against a false one, whatever the matcher does.
            allowed = np.array([measure == "FNRP" or not each.of_size for each in traits.conditions])
            by_measure[measure] = Evidence(rows, masks & allowed, overall.weighted)
    tables = [
        _described(measure, by_measure[measure], kept, tested)
        for measure, tested in tested_slices(by_measure).items()
        if (kept := distinct(by_measure[measure], tested))
    ]
    if not tables:
        return pl.DataFrame(), []
    table = pl.concat(tables).filter(pl.col("error_ratio") >= NOTABLE)
    table = table.sort("confirmed", "excess", descending=True, maintain_order=True).head(MOST_SLICES)
    chosen = [[traits.conditions[number] for number in parts] for parts in table["parts"]]
    masks_of_all = [np.asarray(traits.masks(own).all(axis=1)) for own in chosen]
    about = {
        "slice": [" and ".join(each.words for each in own) for own in chosen],
        "share_of_records": [
            traits.share(mask, pairs, of_size=any(each.of_size for each in own))
            for mask, own in zip(masks_of_all, chosen, strict=True)
        ],
    }
    return pl.DataFrame(about).hstack(table.drop("parts", "excess")), masks_of_all


def _described(measure: str, evidence: Evidence, slices: list[Parts], tested: dict[Parts, bool]) -> pl.DataFrame:
    ratios = evidence.ratios(slices)
    figures = dict(zip(("rate", "rate_low", "rate_high"), exact_interval(ratios.inside), strict=True))
    figures |= {"outside_rate": ratios.outside.rate, "error_ratio": ratios.ratio}
    figures |= dict(zip(("error_ratio_low", "error_ratio_high"), ratios.bounds(), strict=True))
    sums = pl.concat(evidence.rows.filter(evidence.mask(parts)).select("wrong", *STEPS).sum() for parts in slices)
    steps = [STEPS[own.argmax()] if own.any() else None for own in sums.select(STEPS).to_numpy()]
    table = pl.DataFrame({name: values[GROUPS] for name, values in figures.items()}, nan_to_null=True)
    share_of_errors = sums["wrong"] / evidence.rows["wrong"].sum()
    return table.select(
        pl.lit(measure).alias("measure"),
        pl.all(),
        share_of_errors=share_of_errors,
        step=pl.Series(steps, dtype=pl.String),
        confirmed=pl.Series([tested[parts] for parts in slices]),
        parts=pl.Series([list(parts) for parts in slices]),
        excess=pl.lit(share_of_errors) * (1 - 1 / pl.col("error_ratio")),
    )


def slice_mistakes(
    pairs: ScoredSet,
    threshold: float,
    traits: Traits,
    slices: pl.DataFrame,
    masks: list[np.ndarray],
    show_records: bool,
) -> pl.DataFrame:
    """Return rows of `mistakes` whose attribute is `SLICE`, and whose group is a confirmed slice's words."""
    confirmed = slices.filter("confirmed")
    grouping = of_masks(SLICE, dict(zip(confirmed["slice"], masks, strict=False)))
    wanted = confirmed.select(group="slice", mistake=pl.col("measure").replace(_MISTAKE_OF))
    nothing = pl.lit(None, pl.String)
    groups = wanted.select(
        attribute=pl.lit(SLICE), lens=pl.lit("single"), group="group", other_group=nothing, side=nothing
    )
    found = group_mistakes(pairs, threshold, groups, [grouping], traits.population, show_records)
    return found.join(wanted, on=wanted.columns, how="semi", maintain_order="left") if found.height else found
