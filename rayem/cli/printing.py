"""What each command prints on standard output."""

import polars as pl
from rich.console import RenderableType
from rich.text import Text

from rayem.benchmarks.stored import Benchmark
from rayem.commands.inspect import Inspection
from rayem.commands.sweep import Preview
from rayem.evaluation.diagnostics.leaks import set_ratios
from rayem.evaluation.gate import Decision
from rayem.pipeline.run import Run
from rayem.reporting.summaries import frame, run_summary
from rayem.reporting.terminal import console, plain

_MOST_LINES = 30


def _show(*parts: RenderableType) -> None:
    out = console()
    for part in parts:
        out.print(plain(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str | Text))


def run(found: Run) -> None:
    stopped = [trial["name"] for trial in found.manifest["trials"] if trial["status"] == "stopped"]
    _show("", *run_summary(found.digest))
    _show(*(f"Stopped early by ASHA: {name}" for name in stopped))
    _show(
        *(f"FAILED: {name}: {error}" for name, error in found.failures.items()),
        f"\nThe report is {found.report}, beside its tables.",
    )


def preview(found: Preview) -> None:
    _show(frame("Trials", found.trials), frame("Pairs", found.pairs), *found.resources)


def benchmark(found: Benchmark) -> None:
    rows = [(name, ratio, *found.counts(name, ratio)) for name, ratio in set_ratios(found)]
    table = pl.DataFrame(rows, schema=["set", "ratio", "matches", "non-matches"], orient="row")
    _show(
        frame("Pairs", table),
        *(f"The benchmark is in {each}" for each in [found.folder, *(found.folder / "categories").children()]),
    )


def inspection(found: Inspection) -> None:
    _show(
        f"{found.records:,} records of {found.entities:,} entities; {found.single_record_entities:,} have one record.\n"
    )
    if found.sets.height:
        sizes = ["set", "ratio", "pairs", "matches", "entities", "records", "seen_entities", "seen_records"]
        faults = found.sets.drop(sizes[2:])
        _show(frame("What training has seen", found.sets[sizes]), frame("Faulty pairs", faults))
    if "set" in found.groups.columns:
        smallest = found.groups.filter(pl.col("ratio") == pl.col("ratio").min().over("set"))
        _show(
            frame(
                "Each group's share of the matches",
                smallest.pivot("set", index=["attribute", "group"], values="match_share").head(100),
            )
        )
    elif found.groups.height:
        _show(frame("Groups", found.groups.head(100)))
    _show(*(f"Column {name!r} gives the label away: {why}." for name, why in found.giveaways.items()), *found.notices)
    if not found.giveaways:
        _show("No column gives the label away.")


def decision(found: Decision) -> None:
    more = [f"... and {len(found.missed) - _MOST_LINES} more."] if len(found.missed) > _MOST_LINES else []
    _show(
        *(f"ok      {line}" for line in found.met), *(f"MISSED  {line}" for line in found.missed[:_MOST_LINES]), *more
    )
    _show("The gate passes." if found.passed else "The gate fails.")


def listing(found: pl.DataFrame) -> None:
    _show(frame("Data sets", found))
