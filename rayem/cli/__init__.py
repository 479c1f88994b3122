"""The `rayem` command: one subcommand per verb. The verbs are imported on use, so that `--help` comes at once."""

import sys
from typing import Annotated, Any

import typer

import rayem
from rayem.cli.flags import AUDIT, BUILD, COMMON, GROUPS, IDS, IMAGES, LIMITS, OUT, SOURCE, TRACKING, with_flags
from rayem.errors import InputError, RunError

app = typer.Typer(help=rayem.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
data_app = typer.Typer(help="List, download or generate named data sets.", no_args_is_help=True)
app.add_typer(data_app, name="data")

_INTERRUPTED = 130
_DATA = "A name such as demo or ember/all, a benchmark folder, or a records file."


@app.command()
@with_flags(
    Options=[
        ("data", str, "DATA", f"{_DATA} Default: demo."),
        ("matchers", str, "A,B", "Names, or package.module:Class. Default: boosted."),
        ("seeds", str, "0,1", "A trial for each. Default: 0."),
        *OUT,
        *TRACKING,
        *COMMON,
    ],
    Build=BUILD,
    Audit=[*AUDIT, ("blank_attributes", bool, "", "Measure the F1 that each group loses without each attribute.")],
)
def sweep(
    file: Annotated[str | None, typer.Argument(metavar="[CONFIG.yaml]", show_default=False)] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the trials, pairs and resources, and stop.")
    ] = False,
    **flags: Any,
) -> None:
    """Train matchers, test them on every scenario and ratio, audit them, and track it all in MLflow."""
    from rayem.cli import printing

    config = flags.pop("config")
    if file and config:
        raise InputError(f"Both {file} and --config {config} are given. Give one configuration.")
    if dry_run:
        printing.preview(rayem.sweep(file or config, dry_run=True, **flags))
        return
    run = rayem.sweep(file or config, **flags)
    printing.run(run)
    raise typer.Exit(1 if run.failures else 0)


@app.command()
@with_flags(Options=[*OUT, ("per", str, "COLUMN", "Also build a benchmark for each value."), *COMMON], Build=BUILD)
def build(
    records: Annotated[str, typer.Argument(help="A table with record ids and entity ids.")], **flags: Any
) -> None:
    """Build the four open-world scenarios from records, at any ratios."""
    from rayem.cli import printing

    printing.benchmark(rayem.build(records, **flags))


@app.command()
@with_flags(Options=[*IDS, *GROUPS, *COMMON])
def inspect(
    data: Annotated[str, typer.Argument(help=_DATA)],
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **flags: Any,
) -> None:
    """Say whether a benchmark flatters its matchers: seen entities, leaked pairs, columns that give labels away."""
    from rayem.cli import printing

    found = rayem.inspect(data, **flags)
    print(found.to_json()) if json else printing.inspection(found)


@app.command()
@with_flags(
    Options=[("matcher", str, "NAME", "A name, or package.module:Class. Default: boosted."), *OUT, *TRACKING, *COMMON],
    Build=BUILD,
)
def train(data: Annotated[str, typer.Argument(help=_DATA)], **flags: Any) -> None:
    """Train one matcher, and store it with a threshold chosen on validation."""
    model = rayem.train(data, **flags)
    print(f"The model is in {model.folder}. A score above {model.threshold:.6g} is a match.")


@app.command()
@with_flags(
    Options=[
        ("records", str, "FILE", "The records that the pairs' ids name."),
        IDS[0],
        *IMAGES,
        ("out", str, "SCORES.parquet", "The file to write."),
        *COMMON,
    ]
)
def score(model: str, pairs: str, **flags: Any) -> None:
    """Score a file of pairs with a stored model, row for row."""
    if not flags["out"]:
        raise InputError("No file for the scores. Name one with --out SCORES.parquet.")
    scores = rayem.score(model, pairs, **flags)
    print(f"Scored {scores.height:,} pairs; {scores['match'].sum():,} match.")


@app.command()
@with_flags(
    Options=[
        (
            "scores",
            list[str],
            "[NAME=]FILE",
            "A matcher's scores or decisions. Repeat it. Default: the column `score`.",
        ),
        ("records", str, "FILE", "The records that the pairs' ids name."),
        *IDS,
        *SOURCE,
        ("valid", str, "PAIRS", "Validation pairs, to choose thresholds and the ensemble on."),
        ("valid_scores", list[str], "[NAME=]FILE", "Each matcher's scores for --valid."),
        ("train", str, "PAIRS", "Training pairs, for each group's share of them."),
        *OUT,
        *TRACKING,
        *COMMON,
    ],
    Audit=AUDIT,
)
def audit(
    pairs: Annotated[str, typer.Argument(help="Labelled pairs, or a tool's scored candidates.")], **flags: Any
) -> None:
    """Audit any matchers' scores or decisions for accuracy and fairness."""
    from rayem.cli import printing

    printing.run(rayem.audit(pairs, **flags))


@app.command()
@with_flags(Options=[*LIMITS, *COMMON])
def gate(run: Annotated[str, typer.Argument(help="The folder of a sweep or an audit.")], **flags: Any) -> None:
    """Exit with status 1 unless the run is shown to meet every limit."""
    from rayem.cli import printing

    decision = rayem.gate(run, **flags)
    printing.decision(decision)
    raise typer.Exit(0 if decision.passed else 1)


@app.command()
@with_flags(Options=COMMON)
def report(run: Annotated[str, typer.Argument(help="The folder of a sweep or an audit.")], **flags: Any) -> None:
    """Write a run's report.html anew from its tables, and print its path."""
    print(rayem.report(run, **flags).report)


@data_app.command("list")
@with_flags(Options=COMMON)
def list_data(**flags: Any) -> None:
    """Show every named data set, with its credit and licence."""
    from rayem.cli import printing

    printing.listing(rayem.data("list", **flags))


@data_app.command()
@with_flags(Options=COMMON)
def get(name: str, **flags: Any) -> None:
    """Download a pinned public data set into the cache, and print its folder."""
    print(rayem.data("get", name, **flags)["path"].item())


@data_app.command()
@with_flags(
    Options=[
        *OUT,
        ("size", int, "N", "The number of records for demo, or of people for the other two."),
        ("seed", int, "N", "Default: 0."),
        ("pictures", bool, "", "Give each record of demo a generated picture."),
        ("source", str, "FILE", "A copy of the names to draw from, in place of the download."),
        *COMMON,
    ]
)
def generate(name: str, **flags: Any) -> None:
    """Make demo, faculty-match or no-fly-compas, and print its folder."""
    print(rayem.data("generate", name, **flags)["path"].item())


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="rayem")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("Stopped. Finished work is kept, and the same command goes on from there.", file=sys.stderr)
        raise
    except (InputError, RunError) as error:
        from rayem.reporting.terminal import plain

        print(f"Error: {plain(' '.join(str(error).splitlines()))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
