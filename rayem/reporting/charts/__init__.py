"""A run's Altair charts, each with the table that it draws."""

from collections.abc import Callable, Mapping

from altair.utils.schemapi import debug_mode

from rayem.reporting.charts import accuracy, fairness, losses_and_clusters
from rayem.reporting.charts.style import Figure
from rayem.reporting.digest import Digest

Views = Mapping[str, Callable[[Digest], Figure | None]]
OF_ONE_MATCHER: Views = {
    "losses": losses_and_clusters.losses,
    "cuts": losses_and_clusters.cuts,
    "sizes": losses_and_clusters.sizes,
    "disparities": fairness.disparities,
}
OF_ALL_MATCHERS: Views = {
    "scenarios": accuracy.scenarios,
    "ratios": accuracy.ratios,
    "pictures": accuracy.pictures,
    "costs": accuracy.costs,
    "curves": accuracy.curves,
    "grid": fairness.grid,
    "thresholds": fairness.thresholds,
    "quadrants": fairness.quadrants,
    "leaks": accuracy.leaks,
}


def figures(digest: Digest, views: Views | None = None) -> dict[str, Figure]:
    """Make the views, by default all, that the run has data for."""
    views = {**OF_ONE_MATCHER, **OF_ALL_MATCHERS} if views is None else views
    # Altair would otherwise check each part against Vega-Lite's schema, which takes longer than most audits.
    with debug_mode(False):
        return {name: figure for name, view in views.items() if digest.top.height and (figure := view(digest))}
