"""Each record's right and wrong pairs, in units that fail independently of each other.

A pair counts one half for each of its records. Both halves belong to one unit, so that no pair helps both to find a
slice and to confirm it. The tables have the columns of `OUTCOMES`.
"""

from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.evaluation.versions import NOT_PROPOSED
from rayem.schema import conform

STEPS = ("blocking", "scoring", "clustering")
OUTCOMES = pl.Schema(
    {"measure": pl.String, "record": pl.Int64, "unit": pl.Int64}
    | dict.fromkeys(("right", "wrong", "unseen", *STEPS), pl.Float64)
)
"""`measure` is `FNRP` or `FDRP`, and `record` is a row of the population. The steps say where misses were lost."""
MOST_ROWS = 100_000
"""Where a measure has more rows than this, a random sample of its units is searched."""


def outcome_rows(measure: str, record: np.ndarray, unit: np.ndarray, **counts: np.ndarray) -> pl.DataFrame:
    """Each count is the number of pairs that a record is in, so it is halved here."""
    halves = {name: values / 2 for name, values in counts.items()}
    table = pl.DataFrame({"record": record, "unit": unit} | halves).filter(pl.sum_horizontal(list(halves)) > 0)
    return conform(table.with_columns(measure=pl.lit(measure)), OUTCOMES).fill_null(0)


def luck(units: np.ndarray, salt: int) -> np.ndarray:
    """Return a number between 0 and 1 for each unit, by SplitMix64. It is the same in every batch and process."""
    mixed = (units.astype(np.int64).view(np.uint64) * np.uint64(2) + np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed / 2.0**64)


def owners(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give each pair to the one of its two units that has more pairs, so that a hub's pairs stay together."""
    _, places, counts = np.unique([first, second], return_inverse=True, return_counts=True)
    own, other = counts[places.reshape(2, -1)]
    return np.where((own > other) | ((own == other) & (first < second)), first, second)


def _of_batch(threshold: float, units: np.ndarray | None, shares: dict[str, float], batch: ScoredPairs) -> pl.DataFrame:
    accepted = batch.score.astype(np.float64) > threshold
    weight = np.ones(len(accepted)) if batch.weight is None else batch.weight
    is_missed = batch.match & ~accepted
    # Ready-made clusters have no finite score, and do not say which step lost a match.
    is_blocked = (batch.score == NOT_PROPOSED) & np.isfinite(batch.score).any()
    found = batch.match & accepted
    kinds = {
        "FNRP": {
            "right": found,
            "wrong": is_missed,
            "blocking": is_missed & is_blocked,
            "scoring": is_missed & np.isfinite(batch.score),
        },
        "FDRP": {"right": found, "wrong": accepted & ~batch.match},
    }
    if batch.unseen:
        kinds = {"FNRP": {"unseen": is_missed}, "FDRP": {"unseen": accepted}}
    tables = []
    for measure, flags in kinds.items():
        rows = np.flatnonzero(np.logical_or.reduce(list(flags.values())))
        ends = batch.left[rows], batch.right[rows]
        unit = owners(*(ends if units is None or batch.unseen else (units[end] for end in ends)))
        if units is None and batch.rows is not None:
            unit = np.where(batch.rows[rows] > 0, batch.rows[rows], -1 - unit)
        kept = luck(unit, 1) < (shares[measure] if batch.weight is None else 1)
        counts = {name: (flag[rows] * weight[rows])[kept] for name, flag in flags.items()}
        tables += [outcome_rows(measure, end[kept], unit[kept], **counts) for end in ends]
    return pl.concat(tables)


def outcomes(pairs: ScoredSet, threshold: float, population: Population, cells: np.ndarray) -> dict[str, pl.DataFrame]:
    """Return each measure's table. `cells` are the set's TP, FP, TN and FN, which say how much of it to sample."""
    tp, fp, _, fn = cells
    # Unweighted pairs are thinned where they are loaded, so that the driver never holds many.
    shares = {name: min(5 * MOST_ROWS / max(count, 1), 1) for name, count in (("FNRP", tp + fn), ("FDRP", tp + fp))}
    of_batch = partial(_of_batch, threshold, population.units, shares)
    tables = pairs.outcomes(threshold) or list(pairs.map(of_batch))
    tables += [of_batch(load()) for load in pairs.unseen_at(threshold)]
    table = pl.concat(tables).group_by("measure", "unit", "record").sum().sort("unit", "record")
    return {
        "FNRP": _thinned(table.filter(measure="FNRP"), tp + fn),
        "FDRP": _thinned(table.filter(measure="FDRP"), tp + fp),
    }


def _thinned(table: pl.DataFrame, pairs: float) -> pl.DataFrame:
    """Keep whole units, up to `MOST_ROWS` rows. The unseen pairs shrink by the same share of all the `pairs`."""

    def sampled(rows: pl.DataFrame) -> pl.DataFrame:
        chances = luck(rows["unit"].to_numpy(), 1)
        return rows if rows.height <= MOST_ROWS else rows.filter(chances <= np.partition(chances, MOST_ROWS)[MOST_ROWS])

    seen = sampled(table.filter(pl.col("right") + pl.col("wrong") > 0)).with_columns(unseen=0.0)
    unseen = table.filter(pl.col("unseen") > 0).with_columns(pl.col("right", "wrong", *STEPS) * 0)
    # A few records may hold most of what is unseen, so rows are kept in proportion to it, at even steps.
    if unseen.height > MOST_ROWS:
        step = unseen["unseen"].sum() / MOST_ROWS
        steps = np.diff(unseen["unseen"].cum_sum().to_numpy() // step, prepend=0)
        unseen = unseen.with_columns(unseen=steps * step).filter(steps > 0)
    share = seen["right", "wrong"].to_numpy().sum() / pairs if pairs else 1.0
    return seen.vstack(unseen.with_columns(pl.col("unseen") * share))
