"""The `rayem` command: one subcommand per verb. The verbs are imported on use, so that `--help` comes at once."""

import io
import signal
import sys
from types import FrameType
from typing import Annotated, Any

import typer

import rayem
from rayem.cli.flags import with_flags
from rayem.commands import keywords
from rayem.commands.keywords import Flag
from rayem.errors import InputError, RunError

app = typer.Typer(help=rayem.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
data_app = typer.Typer(help="List, download or generate named data sets.", no_args_is_help=True)
app.add_typer(data_app, name="data")

_INTERRUPTED = 130
_DATA = "A name such as demo or ember/all, a benchmark folder, or a records file for each source."
_Tables = Annotated[list[str], typer.Argument(help="A table of records, or one for each source.")]
_Clusters = Annotated[str, typer.Argument(help="A resolution's folder, a FILE of clusters, FILE:COLUMN, or a COLUMN.")]
_ConfigFile = Annotated[str | None, typer.Argument(metavar="[CONFIG.yaml]", show_default=False)]
_RECORDS = Flag("FILE", "The records that the pairs' ids name. Repeat it for each source.", True)


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Print the version, and stop.")] = False) -> None:
    if version:
        print(f"rayem {rayem.__version__}")
        raise typer.Exit


@app.command()
@with_flags(keywords.SweepKeywords, data=Flag("DATA", f"{_DATA} Default: demo.", True))
def sweep(
    file: _ConfigFile = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the trials, pairs and resources, and stop.")
    ] = False,
    **flags: Any,
) -> None:
    """Train matchers, test them on every scenario and ratio, audit them, and track it all in MLflow."""
    from rayem.cli import printing

    config = _one_config(file, flags.pop("config"))
    if dry_run:
        printing.preview(rayem.sweep(config, dry_run=True, **flags))
        return
    run = rayem.sweep(config, **flags)
    printing.run(run)
    raise typer.Exit(1 if run.failures else 0)


def _one_config(file: str | None, flag: str | None) -> str | None:
    if file and flag:
        raise InputError(f"Both {file} and --config {flag} are given. Give one configuration.")
    return file or flag


@app.command()
@with_flags(keywords.LabelKeywords)
def label(records: _Tables, **flags: Any) -> None:
    """Start with no labels: answer questions in a web page, and get clusters with an estimate of their F1."""
    from rayem.cli import printing

    printing.run(rayem.label(records, **flags))


@app.command()
@with_flags(keywords.CheckKeywords)
def check(file: _ConfigFile = None, **flags: Any) -> None:
    """Try versions, storage, MLflow, the hub and every kind of network on each node type of the cluster."""
    from rayem.cli import printing

    outcomes = rayem.check(_one_config(file, flags.pop("config")), **flags)
    printing.checks(outcomes)
    raise typer.Exit(0 if outcomes["passed"].all() else 1)


@app.command()
@with_flags(keywords.BuildKeywords, out=Flag("DIR", "The folder to write."))
def build(records: _Tables, **flags: Any) -> None:
    """Build the four open-world scenarios from records, at any ratios."""
    from rayem.cli import printing

    printing.benchmark(rayem.build(records, **flags))


@app.command()
@with_flags(keywords.InspectKeywords)
def inspect(
    data: Annotated[list[str], typer.Argument(help=_DATA)],
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **flags: Any,
) -> None:
    """Say whether a benchmark flatters its matchers: seen entities, leaked pairs, columns that give labels away."""
    from rayem.cli import printing

    inspection = rayem.inspect(data, **flags)
    print(inspection.to_json(ascii_only=sys.stdout.encoding.lower() != "utf-8")) if json else printing.inspection(
        inspection
    )


@app.command()
@with_flags(keywords.TrainKeywords, matcher=Flag("NAME", "A name, or package.module:Class. Default: boosted."))
def train(data: Annotated[list[str], typer.Argument(help=_DATA)], **flags: Any) -> None:
    """Train one matcher, and store it with a threshold chosen on validation."""
    model = rayem.train(data, **flags)
    use = (
        "`rayem resolve` applies it"
        if model.manifest.get("resolution")
        else f"A score above {model.threshold:.6g} is a match"
    )
    print(f"The model is in {model.folder}. {use}.")


@app.command()
@with_flags(keywords.ScoreKeywords, records=_RECORDS)
def score(model: str, pairs: str, **flags: Any) -> None:
    """Score a file of pairs with a stored model, row for row."""
    if not flags["out"]:
        raise InputError("No file for the scores. Name one with --out SCORES.parquet.")
    from rayem.commands.arguments import invoke
    from rayem.commands.score import write_scores

    records, config = flags.pop("records"), flags.pop("config")
    written = write_scores(model, pairs, records, invoke(config, flags, keywords.ScoreKeywords))
    print(f"Scored {written.pairs:,} pairs; {written.matches:,} match, with a score above {written.threshold:.6g}.")


@app.command()
@with_flags(keywords.CandidatesKeywords)
def candidates(records: _Tables, **flags: Any) -> None:
    """Find each record's nearest neighbours, within a table or across several, without labels."""
    if not flags["out"]:
        raise InputError("No file for the candidates. Name one with --out PAIRS.parquet.")
    print(f"{rayem.candidates(records, **flags).height:,} candidate pairs are in {flags['out']}.")


@app.command()
@with_flags(keywords.ResolveKeywords)
def resolve(model: str, records: _Tables, **flags: Any) -> None:
    """Merge a table's records into entities, by the steps that the model was tested with."""
    if not flags["out"]:
        raise InputError("No folder for the clusters. Name one with --out DIR.")
    sizes = rayem.resolve(model, records, **flags)["predicted_entity"].unique_counts().to_numpy()
    print(
        f"The {sizes.sum():,} records form {len(sizes):,} entities. {(sizes > 1).sum():,} have several records, and "
        f"the largest has {sizes.max():,}. They are in {flags['out']}, as clusters.parquet."
    )


@app.command()
@with_flags(
    keywords.CompareKeywords, records=Flag("FILE", "The records to show and to group. Repeat it for each source.", True)
)
def compare(old: _Clusters, new: _Clusters, **flags: Any) -> None:
    """Count and show what changed between two clusterings, without labels."""
    from rayem.cli import printing

    printing.comparison(rayem.compare(old, new, **flags))


@app.command()
@with_flags()
def explain(
    resolved: Annotated[str, typer.Argument(help="The folder of a resolution.")],
    record: Annotated[str, typer.Argument(metavar="ID", help="A record's id, or SOURCE:ID.")],
    other: Annotated[str | None, typer.Argument(metavar="[ID]", help="A second record.", show_default=False)] = None,
    **flags: Any,
) -> None:
    """Say why a record is in its cluster, or why two records were merged or stayed apart."""
    from rayem.cli import printing

    printing.explanation(rayem.explain(resolved, record, other, **flags))


@app.command()
@with_flags(
    keywords.AuditKeywords,
    scores=Flag("[NAME=]FILE", "A matcher's scores or decisions. Repeat it. Default: the column `score`.", True),
    records=_RECORDS,
    valid=Flag("PAIRS", "Validation pairs, to choose thresholds and the ensemble on."),
    valid_scores=Flag("[NAME=]FILE", "Each matcher's scores for --valid.", True),
    train=Flag("PAIRS", "Training pairs, to find leaks and each group's share of them."),
)
def audit(
    pairs: Annotated[list[str], typer.Argument(help="Labelled pairs or scored candidates; with --predicted, records.")],
    **flags: Any,
) -> None:
    """Audit any matchers' scores, decisions or clusters for accuracy and fairness."""
    from rayem.cli import printing

    printing.run(rayem.audit(pairs, **flags))


@app.command()
@with_flags(keywords.SampleKeywords, records=_RECORDS)
def sample(
    versions: Annotated[
        list[str] | None, typer.Argument(help="A tool's scored candidates or clusters, or those of several versions.")
    ] = None,
    **flags: Any,
) -> None:
    """Pick the pairs most worth reviewing, and write them as a spreadsheet to fill in."""
    if not flags["out"]:
        raise InputError("No file for the sheet. Name one with --out SHEET.xlsx, or SHEET.csv.")
    pairs = rayem.sample(versions, **flags).height
    print(f"{pairs:,} pairs are in {flags['out']}. Fill in `label` from the top, with yes, no or unsure.")


@app.command()
@with_flags(keywords.GateKeywords)
def gate(run: Annotated[str, typer.Argument(help="The folder of a sweep or an audit.")], **flags: Any) -> None:
    """Exit with status 1 unless the run is shown to meet every limit."""
    from rayem.cli import printing

    decision = rayem.gate(run, **flags)
    printing.decision(decision)
    raise typer.Exit(0 if decision.passed else 1)


@app.command()
@with_flags()
def report(run: Annotated[str, typer.Argument(help="The folder of a sweep or an audit.")], **flags: Any) -> None:
    """Write a run's report.html anew from its tables, and print its path."""
    print(rayem.report(run, **flags).report)


@data_app.command("list")
@with_flags()
def list_data(**flags: Any) -> None:
    """Show every named data set, with its credit and licence."""
    from rayem.cli import printing

    printing.listing(rayem.data("list", **flags))


@data_app.command()
@with_flags()
def get(name: str, **flags: Any) -> None:
    """Download a pinned public data set into the cache, and print its folder."""
    print(rayem.data("get", name, **flags)["path"].item())


@data_app.command()
@with_flags(keywords.DataKeywords)
def generate(name: str, **flags: Any) -> None:
    """Make demo, faculty-match or no-fly-compas, and print its folder."""
    print(rayem.data("generate", name, **flags)["path"].item())


def _like_ctrl_c(number: int, frame: FrameType | None) -> None:
    """Schedulers stop a job with SIGTERM. Whoever handles Ctrl-C just now, such as Ray Tune, handles that too."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    before = signal.signal(signal.SIGTERM, _like_ctrl_c)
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
    finally:
        signal.signal(signal.SIGTERM, before)
