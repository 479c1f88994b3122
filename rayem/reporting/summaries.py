"""A run's and an inspection's tables, as the terminal shows them."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from rich.console import RenderableType

from rayem.evaluation.limits import headline
from rayem.evaluation.measures import suited_measures
from rayem.evaluation.options import AuditOptions
from rayem.reporting.terminal import plain, table
from rayem.schema import CELLS, KEYS, ratio_name

_WORST = 8


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def _with_range(row: dict, name: str, low: str, high: str) -> str:
    return percent(row[name]) + ("" if row[low] is None else f" ({100 * row[low]:.0f} to {100 * row[high]:.0f})")


def run_summary(tables: Callable[[str], pl.DataFrame], options: AuditOptions) -> Iterator[RenderableType]:
    results = tables("results").filter("selected")
    if not results.height:
        return
    top = headline(results)
    policy, where = top["policy"][0], f"`{top['scenario'][0]}` at {ratio_name(top['test_ratio'][0])}"
    ratios, rows = results["test_ratio"].unique().sort().to_list(), []
    for (matcher, scenario), own in results.filter(policy=policy).group_by("matcher", "scenario", maintain_order=True):
        cells = {row["test_ratio"]: _with_range(row, "f1", "f1_low", "f1_high") for row in own.iter_rows(named=True)}
        rows.append([matcher + " (transductive)" * own["transductive"][0], scenario, *map(cells.get, ratios)])
    title = f"F1 at the {policy} threshold, with 95% intervals by {results['resampled_by'][0]}"
    yield table(title, ["matcher", "scenario", *map(ratio_name, ratios)], rows)
    fairness = tables("fairness").join(top, on=KEYS.names(), how="semi", nulls_equal=True)
    if fairness.height:
        yield from _worst_served(fairness, top, where, options)
    yield from map(plain, _remarks(tables, top, options))


def _worst_served(
    fairness: pl.DataFrame, top: pl.DataFrame, where: str, options: AuditOptions
) -> Iterator[RenderableType]:
    measures, reason = suited_measures(np.array(top.select(CELLS).row(0)), options)
    lens = "single" if "single" in options.lenses else options.lenses[0]
    rows = fairness.filter(pl.col("measure").is_in(measures), pl.col("disparity") > 0, lens=lens)
    rows = rows.sort(pl.col("verdict") == "unfair", "disparity_low", "disparity", descending=True, maintain_order=True)
    cells = [
        [
            row["matcher"],
            f"{row['attribute']}: "
            + " / ".join(name for name in (row["group"], row["other_group"], row["side"]) if name),
            row["measure"],
            f"{percent(row['rate'])} of {row['support']:,}",
            percent(row["reference_rate"]),
            _with_range(row, "disparity", "disparity_low", "disparity_high"),
            row["verdict"],
        ]
        for row in rows.head(_WORST).iter_rows(named=True)
    ]
    title = f"Worst-served groups on {where}, by {', '.join(measures)} ({reason})"
    header = ["matcher", "group", "measure", "rate", "reference", "disparity", "verdict"]
    yield table(title, header, cells) if cells else plain(f"{title}: none is below its reference.")


def _remarks(tables: Callable[[str], pl.DataFrame], top: pl.DataFrame, options: AuditOptions) -> Iterator[str]:
    for (quadrant,), own in top.drop_nulls("quadrant").group_by("quadrant", maintain_order=True):
        caution = " Failing every group alike is no pass." if quadrant == "inaccurate, fair" else ""
        bars = f"accurate from F1 {100 * options.accurate_f1:g}, fair up to a disparity of {100 * options.limit:g}"
        yield f"{', '.join(own['matcher'])}: {quadrant} ({bars}).{caution}"
    test = top.select("scenario", "test_ratio", "policy").row(0, named=True)
    if (compared := tables("comparisons")).height:
        first, second = (
            top.sort("f1", descending=True, nulls_last=True)["matcher"].head(2) if top.height > 1 else ("", "")
        )
        for row in compared.filter(pl.col("matcher", "other_matcher").is_in([first, second]), **test).iter_rows(
            named=True
        ):
            gap = _with_range(row, "f1_difference", "difference_low", "difference_high")
            verdict = "they differ" if row["differ"] else "they cannot be told apart"
            yield f"F1 of {row['matcher']} minus that of {row['other_matcher']}: {gap}; {verdict}."
    if (blocking := tables("blocking")).height:
        own = blocking.join(top, on=["trial", "scenario", "test_ratio"], how="semi").filter(
            pl.col("attribute").is_null()
        )
        for row in own.iter_rows(named=True):
            yield f"{row['matcher']}: blocking proposed {row['proposed']:,} of {row['matches']:,} true matches."
    if (projected := tables("projections")).height and top.height <= 3:
        own = projected.join(top, on=KEYS.names(), how="semi", nulls_equal=True)
        for row in own.filter(pl.col("projected_ratio") > 1.1 * pl.col("test_ratio")).iter_rows(named=True):
            figure = _with_range(row, "f1", "f1_low", "f1_high")
            yield f"{row['matcher']} at {ratio_name(row['projected_ratio'])}, if non-matches stay as hard: F1 {figure}."


def frame(title: str, rows: pl.DataFrame) -> RenderableType:
    """Any small table. Fractions are shares, shown as percentages."""

    def shown(value: object) -> object:
        return f"{value:.1%}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value

    return table(
        title, [name.replace("_", " ") for name in rows.columns], [list(map(shown, row)) for row in rows.iter_rows()]
    )
