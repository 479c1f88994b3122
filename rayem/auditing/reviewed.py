"""Judge a table's resolutions by reviewed pairs."""

from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.answers import DRAW, SILENT, Answers
from rayem.datasets.options import Columns
from rayem.datasets.review_sheets import WEIGHT
from rayem.errors import InputError
from rayem.evaluation.inputs import ScoredSet
from rayem.evaluation.reviews.weighing import Review
from rayem.evaluation.versions import ClusteredVersion, Version
from rayem.packing import unordered
from rayem.resolution.table import Table
from rayem.schema import REVIEWED_PAIRS
from rayem.text import stable_hashes


def answered_rows(answers: Answers, table: Table, columns: Columns) -> pl.DataFrame:
    """Return each answer with its records' rows in the table, as `left` and `right`."""
    pairs = answers.pairs(columns)
    sides, _ = table.given.need_ids("the labels' ids could name").need(pairs.left, pairs.right, pairs.origin)
    left, right = (table.row_of[side.to_numpy()] for side in sides)
    own = pairs.own.rename({WEIGHT: "weight", DRAW: "draw", SILENT: "silent"})
    return own.select("label", "weight", "draw", "silent", "purpose", left=left, right=right).with_row_index("row", 1)


def review_of(answers: pl.DataFrame, drawn_from: dict[str, list[str]], table: Table, versions: list[Version]) -> Review:
    """`answers` are those of `answered_rows`, and the `versions` number the records by their rows too."""
    pairs = unordered(answers["left"], answers["right"])
    scores = {f"score {place}": version.scores_of(pairs) for place, version in enumerate(versions)}
    hashes = stable_hashes(table.given.directory.ids)[table.given_rows]
    return Review(answers.with_columns(pair=pairs, **scores), drawn_from, versions, hashes, np.arange(table.height))


def reviewed_clusters(
    answers: pl.DataFrame, drawn_from: dict[str, list[str]], table: Table, clusters: dict[str, np.ndarray]
) -> dict[str, tuple[ScoredSet, dict[str, Any]]]:
    """Return each clustering's test, and more columns for its rows of `results`."""
    versions: list[Version] = [ClusteredVersion(numbers, table.sources) for numbers in clusters.values()]
    weighed = review_of(answers, drawn_from, table, versions).weighed(0.5)
    if not weighed.answers["label"].any():
        raise InputError("No checked pair is a match, so there is no F1 to estimate. The table may have no duplicates.")
    return {
        name: (weighed.scored(place), {"tested": REVIEWED_PAIRS, "largest_cluster": int(np.bincount(numbers).max())})
        for place, (name, numbers) in enumerate(clusters.items())
    }
