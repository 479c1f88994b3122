"""How many of each group's pairs a paid service left unanswered. A content filter may refuse one group's records."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from rayem.benchmarks.stored import rows_of
from rayem.datasets.record_keys import keyed
from rayem.evaluation.accuracy.curves import count_on_grid, figures_by_group
from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet
from rayem.experiments.design import TrialScores
from rayem.notices import Notices
from rayem.scoring.engine import IDS
from rayem.storage import Location

_NAMED_GROUPS = 5


def unanswered_table(scores: Sequence[TrialScores], population: Population, told: Notices) -> pl.DataFrame:
    """A row for each group of each trial that has unanswered pairs among those scored for its headline test."""
    tables = []
    for each in scores:
        job, trial = each.headline_job, each.trial
        if not job.cost["unreadable"]:
            continue
        pairs = ScoredSet([partial(_flagged, file, population.ids) for file in job.files("")], fits_in_memory=False)
        counts = count_on_grid(pairs, np.array([0.5]), [population.overall, *population.groupings])
        groups = figures_by_group(counts, _figures)
        tables.append(
            groups.select(pl.lit(trial.name).alias("trial"), pl.lit(trial.matcher).alias("matcher"), pl.all())
        )
        if population.groupings:
            told.add(f"{trial.name}: the groups with the largest shares of unanswered pairs are {_worst(groups)}.")
    return pl.concat(tables) if tables else pl.DataFrame()


def _flagged(file: Location, ids: pl.Series) -> ScoredPairs:
    """Each pair as a match whose score is 1 if it is unanswered, so that the true matches are the unanswered pairs."""
    pairs = keyed(file.read_table())
    left, right = (rows_of(side, ids) for side in pairs[IDS])
    return ScoredPairs(left, right, np.ones(pairs.height, bool), pairs["unanswered"].cast(pl.Float64).to_numpy())


def _figures(counts: np.ndarray) -> pl.DataFrame:
    at_threshold = counts[:, 0].astype(np.int64)
    table = pl.DataFrame({"pairs": at_threshold.sum(axis=1), "unanswered": at_threshold[:, 0]})
    return table.with_columns(share_unanswered=pl.col("unanswered") / pl.col("pairs"))


def _worst(groups: pl.DataFrame) -> str:
    affected = groups.filter(pl.col("attribute").is_not_null(), pl.col("unanswered") > 0)
    worst = affected.sort("share_unanswered", descending=True, maintain_order=True).head(_NAMED_GROUPS)
    name = pl.concat_str("group", "other_group", separator=" with ", ignore_nulls=True)
    rows = worst.select("attribute", name, "unanswered", "pairs").rows()
    return ", ".join(f"{attribute} {group} ({count:,} of {pairs:,})" for attribute, group, count, pairs in rows)
