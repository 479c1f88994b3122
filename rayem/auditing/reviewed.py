"""Judge a table's resolutions by reviewed pairs."""

from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.answers import CHECK, DRAW, MODEL_LABELLED, REVIEWER, SILENT, Answers
from rayem.datasets.options import Columns
from rayem.datasets.review_sheets import WEIGHT
from rayem.evaluation.inputs import MatcherScores, ScoredSet, Test
from rayem.evaluation.reviews.weighing import Review
from rayem.evaluation.versions import ClusteredVersion, Version
from rayem.packing import unordered
from rayem.resolution.table import Table
from rayem.schema import MODEL_LABELLED_PAIRS, REVIEWED_PAIRS, TABLE_CLUSTERS


def answered_rows(answers: Answers, table: Table, columns: Columns) -> pl.DataFrame:
    """Return each answer with its records' rows in the table, as `left` and `right`."""
    pairs = answers.pairs(columns)
    sides, _ = table.given.need_ids("the labels' ids could name").need(pairs.left, pairs.right, pairs.origin)
    left, right = (table.row_of[side.to_numpy()] for side in sides)
    own = pairs.own.rename({WEIGHT: "weight", DRAW: "draw", SILENT: "silent"})
    reviewers = own.get_column(REVIEWER, default=pl.repeat("", own.height, eager=True)).cast(pl.String)
    own = own.select("label", "weight", "draw", "silent", "purpose", by_model=reviewers.str.starts_with(MODEL_LABELLED))
    return own.with_columns(left=left, right=right).with_row_index("row", 1)


def review_of(answers: pl.DataFrame, drawn_from: dict[str, list[str]], table: Table, versions: list[Version]) -> Review:
    """`answers` are those of `answered_rows`, and the `versions` number the records by their rows too."""
    pairs = unordered(answers["left"], answers["right"])
    scores = {f"score {place}": version.scores_of(pairs) for place, version in enumerate(versions)}
    return Review(
        answers.with_columns(pair=pairs, **scores), drawn_from, versions, table.id_hashes, np.arange(table.height)
    )


def reviewed_scores(
    answers: pl.DataFrame, drawn_from: dict[str, list[str]], table: Table, clusters: dict[str, np.ndarray]
) -> dict[str, MatcherScores]:
    """Judge each clustering by the checks among the `answers`. Unless one of those is a match, it gets no test."""
    checks = answers.filter(purpose=CHECK)
    checks = checks.drop_nulls("weight") if checks.height else checks
    tests: list[dict[Test, ScoredSet]] = [{} for _ in clusters]
    about: dict[str, Any] = {}
    if checks.height and checks["label"].any():
        versions: list[Version] = [ClusteredVersion(numbers, table.sources) for numbers in clusters.values()]
        weighed = review_of(checks, drawn_from, table, versions).weighed(0.5)
        tests = [{Test(TABLE_CLUSTERS): weighed.scored(place)} for place in range(len(clusters))]
        about = {"tested": MODEL_LABELLED_PAIRS if checks["by_model"].any() else REVIEWED_PAIRS, "among_searched": True}
    elif checks.height:
        table.compute.notices.add("No checked pair is a match, so there is no F1. The table may have no duplicates.")
    return {
        name: MatcherScores(name, name, own, {}, about=about | {"largest_cluster": int(np.bincount(numbers).max())})
        for own, (name, numbers) in zip(tests, clusters.items(), strict=True)
    }
