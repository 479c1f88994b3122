"""Both papers' views of a run, as Altair charts."""

from altair.utils.schemapi import debug_mode

from rayem.reporting.charts import accuracy, fairness
from rayem.reporting.charts.style import Figure
from rayem.reporting.digest import Digest

_VIEWS = {
    "scenarios": accuracy.scenarios,
    "ratios": accuracy.ratios,
    "pictures": accuracy.pictures,
    "costs": accuracy.costs,
    "cuts": accuracy.cuts,
    "curves": accuracy.curves,
    "disparities": fairness.disparities,
    "grid": fairness.grid,
    "thresholds": fairness.thresholds,
    "quadrants": fairness.quadrants,
    "leaks": accuracy.leaks,
}


def figures(digest: Digest) -> dict[str, Figure]:
    """Those that the run has data for."""
    # Altair would otherwise check each part against Vega-Lite's schema, which takes longer than most audits.
    with debug_mode(False):
        return {name: figure for name, view in _VIEWS.items() if digest.top.height and (figure := view(digest))}
