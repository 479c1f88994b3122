"""Say where a table differs so much from the tested one that the forecast may not hold."""

from collections.abc import Iterator
from math import isclose

import polars as pl

from rayem.matchers.stored import StoredModel
from rayem.reporting.wording import percent
from rayem.resolution.profile import Profile
from rayem.resolution.recipe import Recipe
from rayem.resolution.resolution import Resolution

_MUCH_LARGER = 3
"""A table with this many times the records of the tested one gets a warning."""
_OTHER_DENSITY = 2
"""So does one in which the matcher finds this many times more, or fewer, clear matches per record."""
_RETEST = "To learn how good the result is, run `rayem sweep --whole-table` on labelled entities of this table."


def of_recipe(tested: Recipe | None, used: Recipe) -> Iterator[str]:
    if tested is None or tested.clustering is None:
        tuned = "for single links" if tested else "on a benchmark's sampled pairs, and not on a whole table"
        yield f"This model's threshold was tuned {tuned}. As clusters, its matches may be far worse. {_RETEST}"
    if tested is None:
        return
    if used.records >= _MUCH_LARGER * tested.records:
        yield (
            f"This table has {used.records:,} records, and the model was tested on {tested.records:,}. In a larger "
            f"table more records look alike, so expect lower precision and recall. {_RETEST}"
        )
    different = []
    if (used.blocker.neighbours, used.blocker.version) != (tested.blocker.neighbours, tested.blocker.version):
        different.append("other candidates")
    if bool(used.blocker.source) != bool(tested.blocker.source):
        different.append("pairs across sources" if tested.blocker.source else "pairs of any two records")
    if used.one_to_one != tested.one_to_one:
        different.append("no --one-to-one")
    if different:
        yield f"The model was tested with {' and '.join(different)}, so its forecast may not hold here. {_RETEST}"


def of_density(model: StoredModel, resolution: Resolution) -> Iterator[str]:
    """A second stage learns how many duplicates a record usually has, and goes on expecting as many."""
    if not (tested := model.manifest.get("clear_per_record")) or resolution.links is None:
        return
    is_clear = pl.col("matcher_score") >= model.manifest["clear_score"]
    here = sum(pairs.filter(is_clear).height for pairs in resolution.links) / resolution.table.height
    if not 1 / _OTHER_DENSITY < here / tested < _OTHER_DENSITY:
        danger = "it may merge records that only look alike" if here < tested else "the forecast may not hold"
        yield (
            f"The matcher finds {here:.2g} clear matches per record here, and found {tested:.2g} in the tested "
            f"table. The model expects tables like that one, so {danger}. {_RETEST}"
        )


def of_threshold(threshold: float, model: StoredModel, profile: Profile | None) -> str:
    """Say what was measured at a threshold of the user's, and at the model's own."""
    if not profile or not (curve := profile.get("curve")):
        return (
            f"This model holds no precision and recall by threshold, so those at {threshold:g} are unknown. "
            "`rayem sample` draws the pairs that would estimate them."
        )

    def measured(wanted: float) -> str:
        nearest = min(curve, key=lambda each: abs(each["threshold"] - wanted))
        where = "" if isclose(nearest["threshold"], wanted) else f" (at {nearest['threshold']:g}, the nearest measured)"
        return f"precision was {percent(nearest['precision'])} and recall {percent(nearest['recall'])}{where}"

    return (
        f"At the threshold {threshold:g}, {measured(threshold)}. At the model's own, {model.threshold:g}, "
        f"{measured(model.threshold)}. The figures are from the held-out entities that chose the model's."
    )
