"""Generated pairs whose errors cluster by entity, and a way to evaluate them without files."""

import numpy as np
import polars as pl

from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import MatcherScores, Population, ScoredPairs, ScoredSet, Test, Validation
from rayem.evaluation.options import AuditOptions

ONLY = Test("vanilla", 3)


def population(attributes, options, units=None):
    records = pl.DataFrame(attributes)
    groupings = make_groupings(records, options, "test", 10**9)
    ids = pl.Series(np.arange(records.height)).cast(pl.String)
    return Population(ids, records, units, "row" if units is None else "entity", groupings)


def scored(batch, parts=1):
    pieces = zip(
        *(np.array_split(each, parts) for each in (batch.left, batch.right, batch.match, batch.score)), strict=True
    )
    return ScoredSet([lambda piece=piece: ScoredPairs(*piece) for piece in pieces])


def evaluate(attributes, tests, valid=None, units=None, parts=1, weight=1.0, **options):
    """`tests` and `valid` map matchers' names to batches."""
    options = AuditOptions(**{"groups": list(attributes)} | options)
    entries = [
        MatcherScores(
            name,
            name,
            {ONLY: scored(batch, parts)},
            {ONLY: Validation(scored(valid[name], parts), weight)} if valid else {},
        )
        for name, batch in tests.items()
    ]
    return Evaluator(population(attributes, options, units), options).run(entries, with_ensemble=True)


def random_batch(rng, records, size, match_share=0.3):
    match = rng.random(size) < match_share
    score = np.clip(rng.normal(0.35 + 0.3 * match, 0.2), 0, 1).round(2)
    return ScoredPairs(rng.integers(records, size=size), rng.integers(records, size=size), match, score)


def from_counts(counts):
    """Record g is the one record of group g. `counts` holds each group's TP, FP, TN and FN."""
    rows = np.array(
        [
            (group, cell in (0, 3), cell < 2)
            for group, own in enumerate(counts)
            for cell, n in enumerate(own)
            for _ in range(n)
        ]
    )
    return ScoredPairs(rows[:, 0], rows[:, 0], rows[:, 1] == 1, rows[:, 2].astype(float))
