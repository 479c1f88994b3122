"""What each command prints on standard output."""

import polars as pl
from rich.console import RenderableType
from rich.text import Text

from rayem.benchmarks.stored import Benchmark
from rayem.commands.inspect import Inspection
from rayem.commands.sweep import Preview
from rayem.evaluation.gate import Decision
from rayem.explaining.explanation import Explanation
from rayem.notices import reading_in_words
from rayem.reporting import changes
from rayem.reporting.summaries import frame, run_summary
from rayem.reporting.terminal import console, plain
from rayem.run import Run

_MOST_LINES = 30


def _show(*parts: RenderableType) -> None:
    out = console()
    for part in parts:
        out.print(plain(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str | Text))


def run(result: Run) -> None:
    stopped = [trial["name"] for trial in result.manifest["trials"] if trial["status"] == "stopped"]
    _show("", *run_summary(result.digest))
    _show(*(f"Stopped early by ASHA: {name}" for name in stopped))
    _show(
        *(f"FAILED: {name}: {error}" for name, error in result.failures.items()),
        f"\nThe report is {result.report}, beside its tables.",
    )


def comparison(result: Run) -> None:
    counts = changes.counts_table(result.table("changes")).head(_MOST_LINES)
    _show("", frame("What changed", counts), f"The report is {result.report}, beside its tables.", str(result))


def explanation(found: Explanation) -> None:
    _show(str(found), "", *(frame(title, rows) for title, rows in found.in_words().items()))


def preview(plan: Preview) -> None:
    _show(frame("Trials", plan.trials), frame("Pairs", plan.pairs), *plan.resources)
    if plan.requests.height:
        money = pl.Series("money", [None if each is None else f"{each:,.2f}" for each in plan.requests["money"]])
        _show(
            "",
            frame("Paid requests, at most: answers kept from earlier runs are free", plan.requests.with_columns(money)),
        )


def checks(outcomes: pl.DataFrame) -> None:
    result = pl.when("passed").then(pl.lit("ok")).otherwise(pl.lit("FAILED")).alias("result")
    failed = outcomes.height - outcomes["passed"].sum()
    verdict = f"{failed} of {outcomes.height} checks failed." if failed else f"All {outcomes.height} checks passed."
    _show(frame("The cluster", outcomes.select("node", "check", result, "detail")), verdict)


def benchmark(built: Benchmark) -> None:
    rows = [(name, ratio, *built.counts(name, ratio)) for name, ratio in built.set_ratios]
    table = pl.DataFrame(rows, schema=["set", "ratio", "matches", "non-matches"], orient="row")
    _show(
        frame("Pairs", table),
        *(f"The benchmark is in {each}" for each in [built.folder, *(built.folder / "categories").children()]),
    )


def inspection(report: Inspection) -> None:
    _show(*(f"Read: {reading_in_words(each)}" for each in report.read))
    _show(
        f"{report.records:,} records of {report.entities:,} entities; "
        f"{report.single_record_entities:,} have one record.\n"
    )
    if report.sets.height:
        sizes = ["set", "ratio", "pairs", "matches", "entities", "records", "seen_entities", "seen_records"]
        faults = report.sets.drop(sizes[2:])
        _show(frame("What training has seen", report.sets[sizes]), frame("Faulty pairs", faults))
    if "set" in report.groups.columns:
        smallest = report.groups.filter(pl.col("ratio") == pl.col("ratio").min().over("set"))
        _show(
            frame(
                "Each group's share of the matches",
                smallest.pivot("set", index=["attribute", "group"], values="match_share").head(100),
            )
        )
    elif report.groups.height:
        _show(frame("Groups", report.groups.head(100)))
    _show(*(f"Column {name!r} gives the label away: {why}." for name, why in report.giveaways.items()), *report.notices)
    if not report.giveaways:
        _show("No column gives the label away.")


def decision(verdict: Decision) -> None:
    for mark, lines in (("ok", verdict.met), ("unsure", verdict.unjudged), ("MISSED", verdict.missed)):
        _show(*(f"{mark:8}{line}" for line in lines[:_MOST_LINES]))
        _show(*[f"... and {len(lines) - _MOST_LINES} more."] * (len(lines) > _MOST_LINES))
    _show("The gate passes." if verdict.passed else "The gate fails.")


def listing(data_sets: pl.DataFrame) -> None:
    _show(frame("Data sets", data_sets))
