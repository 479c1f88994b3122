"""The folder that a sweep or an audit leaves, and the one object that shows it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from rayem.datasets.record_keys import with_own_ids
from rayem.errors import DamagedFileError, InputError, suggestion
from rayem.evaluation.options import AuditOptions
from rayem.migrations.runs import upgraded_table
from rayem.reporting import changes, exports
from rayem.reporting.answer import answer
from rayem.reporting.digest import Digest
from rayem.reporting.seeds import seed_summary, summary_table
from rayem.reporting.tables import f1_table, worst_table
from rayem.schema import CELLS, KEYS, TABLES
from rayem.storage import Location, finished, read_manifest, write_manifest

SUPERSEDED = "superseded.txt"
COMPARE = "compare"


@dataclass(frozen=True)
class Run:
    """A finished sweep or audit. In a notebook it shows its answer and its table of F1."""

    folder: Location
    manifest: dict[str, Any]
    _read: dict[str, pl.DataFrame] = field(default_factory=dict, compare=False)

    @classmethod
    def open(cls, folder: Location) -> "Run":
        if (manifest := finished(folder, "run")) is None:
            state = "this run did not finish; run its command again" if read_manifest(folder, "run") else "not a run"
            raise InputError(f"{folder}: {state}. Give the --out folder of a finished sweep or audit.")
        present = {file.name for file in folder.children()}
        for file in (f"{name}.parquet" for name in manifest["tables"]):
            if file not in present:
                raise DamagedFileError.of(folder / file, "the run's manifest lists it, but it is not there")
        return _kind_of(manifest)(folder, manifest)

    def __repr__(self) -> str:
        return f"Run({self.folder}, tables={self.manifest['tables']})"

    def __str__(self) -> str:
        return "\n".join(" ".join(part) for part in self._answer())

    def _answer(self) -> list[tuple[str, str]]:
        return list(answer(self.digest))

    def _page(self) -> str:
        from rayem.reporting.page import report_html

        return report_html(self.digest, self.manifest)

    def _repr_html_(self) -> str:
        from rayem.reporting.page import summary_html

        return summary_html(self._answer(), f1_table(self.digest))

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables in docs/formats.md. It is empty where the run had nothing to put in it."""
        if name not in TABLES:
            raise InputError(f"A run has no table {name!r}. {suggestion(name, TABLES)}")
        if name not in self._read and name in self.manifest["tables"]:
            table = (file := self.folder / f"{name}.parquet").read_table()
            if name in ("results", "fairness") and (lacking := {*KEYS, *CELLS} - set(table.columns)):
                raise DamagedFileError.of(file, f"it has no column {min(lacking)!r}")
            self._read[name] = upgraded_table(name, table)
        return self._read.get(name, pl.DataFrame()).clone()

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: self.table(name) for name in self.manifest["tables"]}

    @property
    def results(self) -> pl.DataFrame:
        return self.table("results")

    @property
    def fairness(self) -> pl.DataFrame:
        return self.table("fairness")

    @property
    def charts(self) -> dict[str, Any]:
        """The report's Altair charts, by name."""
        from rayem.reporting.charts import figures

        return {name: figure.chart for name, figure in figures(self.digest).items()}

    @property
    def report(self) -> Location:
        return self.folder / "report.html"

    @property
    def notices(self) -> list[str]:
        return list(self.manifest["notices"])

    @property
    def read(self) -> list[dict[str, Any]]:
        """For each input, which columns were taken for what, and how it was joined."""
        return list(self.manifest.get("read", []))

    @property
    def failures(self) -> dict[str, str]:
        """The error of each trial that failed."""
        return {trial["name"]: trial["error"] for trial in self.manifest["trials"] if trial["status"] == "failed"}

    @cached_property
    def digest(self) -> Digest:
        options = AuditOptions.parse(self.manifest["settings"].get("audit"), str(self.folder))
        return Digest(self.table, options, read=self.read, folder=str(self.folder))

    def summary(self) -> pl.DataFrame:
        """The mean and the sample deviation of F1 over seeds, for each matcher, setting, training ratio and test."""
        return seed_summary(self.results, self.manifest["trials"])

    def to_markdown(self) -> str:
        """The answer, the table of F1, the worst-served groups, and the summary over any seeds."""
        parts = [f"**{question}** {exports.markdown_text(text)}" for question, text in self._answer()]
        return "\n\n".join([*parts, *map(exports.to_markdown, self._summaries())])

    def to_latex(self) -> str:
        """The table of F1, the worst-served groups, and the summary over any seeds."""
        return "\n\n".join(map(exports.to_latex, self._summaries()))

    def to_csv(self, name: str = "results") -> str:
        """A whole table, safe to open in a spreadsheet."""
        return exports.to_csv(self.table(name))

    def _summaries(self) -> list[pl.DataFrame]:
        tables = [f1_table(self.digest), worst_table(self.digest, 10)] if self.digest.top.height else []
        if self.results["seed"].count():
            tables.append(summary_table(self.summary()))
        return [table for table in tables if table.height]


class Comparison(Run):
    """The run of `rayem compare`. It has no labels, and so no results: its figures are the table `changes`."""

    def _answer(self) -> list[tuple[str, str]]:
        return changes.answer(self.table("changes"), self.manifest)

    def _page(self) -> str:
        from rayem.reporting.page import changes_html

        return changes_html(self.table("changes"), self.table("changed_clusters"), self.manifest)

    def _repr_html_(self) -> str:
        from rayem.reporting.page import summary_html

        return summary_html(self._answer(), *self._summaries())

    @property
    def charts(self) -> dict[str, Any]:
        return {}

    def summary(self) -> pl.DataFrame:
        return self.table("changes")

    def to_csv(self, name: str = "changes") -> str:
        return super().to_csv(name)

    def _summaries(self) -> list[pl.DataFrame]:
        return [changes.counts_table(self.table("changes"))]


def _kind_of(manifest: dict[str, Any]) -> type[Run]:
    return Comparison if manifest.get("command") == COMPARE else Run


@contextmanager
def replacing(folder: Location | None) -> Iterator[None]:
    """Leave a note in a finished run unless the command that is to replace it succeeds. Its tables stay as they are.

    Without the note, a gate after a refused or killed command would pass on the earlier results.
    """
    with suppress(OSError, DamagedFileError):
        if folder and finished(folder, "run"):
            (folder / SUPERSEDED).write(b"A later command was to replace these results, and it did not finish.\n")
    yield
    if folder:
        (folder / SUPERSEDED).remove()


def store_run(folder: Location, tables: dict[str, pl.DataFrame], about: dict[str, Any]) -> Run:
    """The manifest names the tables, so that none is left from an earlier run, and no other file is replaced."""
    held = read_manifest(folder, "run") or {}
    earlier = set(held.get("tables", []))
    for file in (folder / f"{name}.parquet" for name in sorted(set(tables) - earlier)):
        if file.exists():
            raise InputError(f"{file}: rayem did not write this, and has a table of that name. Move it, and run again.")
    write_manifest(folder, "run", held | {"tables": sorted({*earlier, *tables})}, complete=False)
    for name in earlier - set(tables):
        (folder / f"{name}.parquet").remove()
    tables = {name: with_own_ids(table) for name, table in tables.items()}
    for name, table in tables.items():
        (folder / f"{name}.parquet").write_table(table)
    write_manifest(folder, "run", about | {"tables": list(tables)}, complete=False)
    write_report(_kind_of(about)(folder, read_manifest(folder, "run") or {}, tables))
    write_manifest(folder, "run", about | {"tables": list(tables)})
    (folder / SUPERSEDED).remove()
    return Run.open(folder)


def write_report(run: Run) -> None:
    run.report.write(run._page().encode())
