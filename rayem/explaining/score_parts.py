"""What each column added to a pair's score.

A matcher that has parts gives them in log-odds. They are scaled by one factor, so that they add up to the score.
Any other matcher is asked again with one column blank at a time. What that leaves over is a part of its own.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from rayem.compute.compute import Compute
from rayem.datasets.records import RecordSet
from rayem.datasets.values import readable
from rayem.matchers.base import Pairs, Records
from rayem.matchers.contributions import START, shows_contributions
from rayem.matchers.paid.notices import recipients
from rayem.matchers.stored import StoredModel
from rayem.resolution.link_scores import scores_of_pairs
from rayem.resolution.table import Table
from rayem.schema import RECORD_ID, only
from rayem.storage import Location

REST = "(the rest)"
SCHEMA = pl.Schema({"part": pl.String, "added": pl.Float64, "log_odds": pl.Float64})
_Part = tuple[str, float, float | None]


def own_parts(model: StoredModel, pair: pl.DataFrame) -> pl.DataFrame | None:
    """Return the parts of the score of these two records, if the matcher has any to show."""
    if not shows_contributions(model.untrained):
        return None
    matcher = model.load()
    assert shows_contributions(matcher)
    pairs = Pairs(Records(readable(only(pair, model.manifest["attributes"]))), np.array([0]), np.array([1]))
    log_odds = {name: float(own[0]) for name, own in matcher.contributions(pairs).items()}
    start = log_odds.pop(START)
    moved = sum(log_odds.values())
    before = float(expit(start))
    slope = (float(expit(start + moved)) - before) / moved if moved else 0
    rows = _largest_first([(name, own * slope, own) for name, own in log_odds.items()])
    return pl.DataFrame([(START, before, start), *rows], SCHEMA, orient="row")


@dataclass(frozen=True)
class Blanking:
    """It scores records again, as `rayem resolve` does, and keeps that work in `scratch`."""

    compute: Compute
    scratch: Location
    images: Location | None

    def parts(self, model: StoredModel, records: pl.DataFrame, pairs: np.ndarray) -> pl.DataFrame:
        """Return what the first pair's score loses without each column, and then the rest of that score.

        `pairs` has the left rows above the right rows, and its first is that of the first two `records`. The other
        pairs and records are for a matcher that reads beyond the pair.
        """
        self.compute.notices.add(*recipients(model.manifest["matcher"], model.untrained))
        names = list(model.manifest["attributes"])
        is_own = pl.int_range(records.height, eager=True) < 2
        variants = [records, *(records.with_columns(records[name].set(is_own, None)) for name in names)]
        if reads_beyond_the_pair(model):
            whole, *without = (self._scores(model, each, pairs)[0] for each in variants)
        else:
            whole, *without = self._scores(model, pl.concat(variants), np.arange(2 * len(variants)).reshape(-1, 2).T)
        rows = _largest_first([(name, whole - own, None) for name, own in zip(names, without, strict=True)])
        rest = whole - sum(added for _, added, _ in rows)
        return pl.DataFrame([*rows, (REST, rest, None)], SCHEMA, orient="row")

    def _scores(self, model: StoredModel, records: pl.DataFrame, pairs: np.ndarray) -> list[float]:
        numbered = records.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(RECORD_ID))
        table = Table(RecordSet(numbered, "The records"), self.scratch, self.compute, images=self.images)
        table.runner.expect(0)
        left, right = table.row_of[pairs]
        return list(map(float, scores_of_pairs(table, table.runner.bind_stored(model), left, right)))


def reads_beyond_the_pair(model: StoredModel) -> bool:
    return model.matcher_class.transductive or model.matcher_class.needs_candidates


def _largest_first(rows: list[_Part]) -> list[_Part]:
    return sorted(rows, key=lambda row: -abs(row[1]))
