"""Each group's precision, recall and F1, with their intervals."""

import numpy as np
import polars as pl

from rayem.evaluation.accuracy.curves import curve_table
from rayem.evaluation.fairness.groups import Grouping
from rayem.evaluation.uncertainty.intervals import GROUPS, ClassCounts, accuracy_bounds
from rayem.schema import GROUP_KEYS


def group_accuracy(grouping: Grouping, counts: ClassCounts) -> pl.DataFrame:
    """A pair counts for a group if either of its records is in it, as under the `single` lens."""
    view = grouping.view("single", counts.classes)
    moments = counts.moments(view.members, view.in_reference)
    bounds = pl.DataFrame({name: bound[GROUPS] for name, bound in accuracy_bounds(moments).items()}, nan_to_null=True)
    figures = curve_table(np.zeros(view.keys.height), moments.counts[GROUPS]).drop("threshold")
    return view.keys.select(GROUP_KEYS).hstack(figures).hstack(bounds)
