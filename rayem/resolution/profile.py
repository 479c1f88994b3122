"""A profile of a table and its clusters, which a model stores of the table that it was tested on.

It counts records by coarse traits, such as a value's shape or length, and so holds no record's own values.
"""

import json
from collections.abc import Sequence
from typing import NotRequired

import numpy as np
import polars as pl
from pydantic import FiniteFloat
from typing_extensions import TypedDict

from rayem.comparing.plain import plain
from rayem.comparing.quantities import digits
from rayem.datasets.formats.tables import find_column
from rayem.datasets.values import as_text
from rayem.evaluation.accuracy.curves import Curve, curve_table
from rayem.evaluation.inputs import ScoredSet
from rayem.resolution.resolution import Clustering, Resolution
from rayem.schema import SOURCE
from rayem.storage import Location
from rayem.storage.schemas import read_checked

PROFILE = "profile.json"
ALL = ""
"""The name of the part that has the records of all sources."""
OTHER = "other"
STEPS = 4
"""Lengths, numbers and sizes are counted in bands, of which this many make a doubling."""
_MOST_RECORDS, _MOST_SOURCES, _FEWEST_OF_A_KIND = 20_000, 10, 5
_SHAPED = 24
"""A longer value is free text, whose shape says nothing."""

Traits = dict[str, dict[str, int]]
"""For each trait, such as `length`, the number of records of each kind."""


class Part(TypedDict):
    """Some records of a table: all, or those of one source."""

    independent: FiniteFloat
    """The records of an entity are alike. This is Kish's effective sample size, as a share of the records."""
    columns: dict[str, Traits]
    clusters: Traits


class Measured(TypedDict):
    threshold: FiniteFloat
    precision: FiniteFloat
    recall: FiniteFloat


class Profile(TypedDict):
    parts: dict[str, Part]
    curve: NotRequired[list[Measured]]
    """The clusters' figures on the held-out entities that chose the threshold."""


def save_profile(profile: Profile, model: Location) -> None:
    content = json.dumps(profile, sort_keys=True).encode()
    if not (model / PROFILE).exists() or (model / PROFILE).read() != content:
        (model / PROFILE).write(content)


def load_profile(model: Location) -> Profile | None:
    """A model of an earlier release has none, nor has one that was trained on a benchmark."""
    return read_checked(model / PROFILE, Profile) if (model / PROFILE).exists() else None


def curve_of(clusters: ScoredSet) -> list[Measured]:
    """Return the figures at each threshold that has both."""
    curve = Curve.of(clusters)
    rows = curve_table(curve.thresholds, curve.counts).select("threshold", "precision", "recall").drop_nulls().rows()
    return [Measured(threshold=threshold, precision=precision, recall=recall) for threshold, precision, recall in rows]


def parts_of(resolution: Resolution, attributes: Sequence[str], among: np.ndarray | None = None) -> dict[str, Part]:
    """Profile the records that the mask `among` marks, or else all. The rows are shuffled, so the first will do."""
    table = resolution.table
    rows = np.arange(table.height) if among is None else np.flatnonzero(among)
    chosen = {ALL: rows}
    source = SOURCE if table.given.sourced else find_column(table.given.table.columns, [table.source])
    if source and table.column(source).n_unique() <= _MOST_SOURCES:
        names = as_text(table.column(source)).gather(rows)
        chosen |= {name: rows[names.eq_missing(name).to_numpy()] for name in names.drop_nulls().unique().sort()}
    values = table.attributes(attributes)
    numbers = resolution.numbers if resolution.clustering else np.arange(table.height)
    of_clusters = _cluster_traits(resolution)
    parts = {}
    for name, own in chosen.items():
        sample = own[:_MOST_RECORDS]
        sizes = np.bincount(numbers[sample])
        parts[name] = Part(
            independent=len(sample) / max(float(sizes @ sizes), 1),
            columns={column.name: _traits(column.gather(sample)) for column in values},
            clusters={trait: _counts(pl.Series(kinds[sample])) for trait, kinds in of_clusters.items()},
        )
    return parts


def _cluster_traits(resolution: Resolution) -> dict[str, np.ndarray]:
    """Return, for each record, the band of its cluster's size and the tenth that its best link's score lies in."""
    if not isinstance(resolution.clustering, Clustering):
        return {}
    linked = resolution.clustering.linked
    traits = {"size": _band(pl.Series(np.bincount(resolution.numbers)[resolution.numbers])).to_numpy()}
    if linked.are_probabilities:
        best = np.zeros(linked.records)
        for links in linked:
            for side in (links.left, links.right):
                np.maximum.at(best, side, links.score.astype(np.float64))
        traits["score"] = (10 * best).astype(int).clip(0, 9)
    return traits


def _traits(column: pl.Series) -> Traits:
    values = plain(column).drop_nulls()
    text = digits(values) if values.dtype.is_numeric() else values.str.to_lowercase()
    commonest = int(text.unique_counts().to_numpy().max(initial=0))
    traits = {
        "blank": {"yes": len(column) - len(values), "no": len(values)},
        "commonest": {"yes": commonest, "no": len(values) - commonest},
    }
    if values.dtype.is_numeric():
        traits["number"] = _counts(_band(values))
    else:
        traits["shape"] = _common_counts(_shapes(text))
        traits["number"] = _counts(_band(text.str.extract(r"([0-9]{1,18})")))
        traits["length"] = _counts(_band(text.str.len_chars()))
    return traits | {"first": _common_counts(text.str.head(1)), "last": _common_counts(text.str.tail(1))}


def _shapes(text: pl.Series) -> pl.Series:
    """Each run of words becomes `a`, and each digit `9`, so that a date has a shape such as `9999-99-99`."""
    shapes = text.str.head(_SHAPED).str.replace_all(r"[^\x00-@\[-`{-~](?:[^\x00-@\[-`{-~]| )*", "a")
    return shapes.str.replace_all(r"\d", "9").set(text.str.len_chars() > _SHAPED, "a")


def _band(numbers: pl.Series) -> pl.Series:
    """Band b starts at 2^(b / STEPS) - 1. A negative number has the negative of its band."""
    numbers = numbers.cast(pl.Float64)
    return (numbers.sign() * (STEPS * (numbers.abs() + 1).log(2)).floor()).cast(pl.Int64, strict=False)


def _counts(kinds: pl.Series) -> dict[str, int]:
    return dict(kinds.drop_nulls().cast(pl.String).alias("kind").value_counts().sort("kind").rows())


def _common_counts(kinds: pl.Series) -> dict[str, int]:
    """Rare kinds are pooled, since one of them could point to a record."""
    counts = _counts(kinds)
    common = {kind: count for kind, count in counts.items() if count >= _FEWEST_OF_A_KIND}
    return common | {OTHER: sum(counts.values()) - sum(common.values())}
