"""`rayem compare`: what changed between two clusterings. It needs no labels."""

import shlex
from typing import Any, Unpack

import polars as pl

from rayem.auditing.two_clusterings import TwoClusterings
from rayem.commands.arguments import invoke, named_out
from rayem.commands.keywords import CompareKeywords, GateKeywords, Table, Tables, shows
from rayem.datasets.formats.in_memory import as_inputs
from rayem.datasets.record_keys import SEPARATOR
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.evaluation.clusters.changes import NEW, OLD, Changes
from rayem.evaluation.fairness.groups import make_groupings
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import Invocation
from rayem.run import COMPARE, Run, replacing, store_run
from rayem.schema import RECORD_ID, SOURCE
from rayem.storage import Location, fingerprint

_IDENTITY = {"command": COMPARE}


@shows(CompareKeywords)
def compare(
    old: Table | Run,
    new: Table | Run,
    *,
    records: Tables | None = None,
    config: ConfigSource = None,
    **keywords: Unpack[CompareKeywords],
) -> Run:
    """Count what changed between two clusterings, and show the largest merges and splits.

    Each is a folder from `resolve` or `label`, a table or a file of clusters, `FILE:COLUMN`, or a column of `records`.
    Only the records that both have are compared. The run has the tables `changes` and `changed_clusters`.
    """
    with replacing(named_out(config, keywords)):
        invocation = invoke(config, keywords, CompareKeywords, GateKeywords)
        out, notices = invocation.out, invocation.notices
        old, new = (each.folder if isinstance(each, Run) else each for each in (old, new))
        both = TwoClusterings.read(old, new, [] if records is None else as_inputs(records, "records"), invocation)
        if both.added or both.removed:
            notices.add(
                f"{both.added:,} records are only in the new clustering, and {both.removed:,} only in the old. The "
                f"figures are of the {both.names.height:,} that both have."
            )
        tables = _tables(both, invocation)
        notices.announce()
        with invocation.owning(out, "run", _IDENTITY):
            return store_run(out, tables, _about(both, out, invocation))


def _tables(both: TwoClusterings, invocation: Invocation) -> dict[str, pl.DataFrame]:
    records, options = both.records, invocation.config.audit
    values = attributes(records.table)
    groupings = make_groupings(values, options, records.origin, both.names.height)
    changes = Changes(both.names.select(pl.all().rank("dense")), groupings)
    text = readable(values).drop(OLD, NEW, strict=False)
    ids = records.table[RECORD_ID]
    names = both.names.select(pl.all().str.replace(SEPARATOR, ":", literal=True))
    return {
        "changes": changes.counts,
        "changed_clusters": changes.largest(names, ids.str.replace(SEPARATOR, ":", literal=True), text),
        "compared": pl.DataFrame([ids, *names, *text]),
    }


def _about(both: TwoClusterings, out: Location, invocation: Invocation) -> dict[str, Any]:
    config = invocation.config
    data = {"name": " and ".join(both.origins), "checksum": fingerprint(both.checksums), "files": both.checksums}
    return {
        **_IDENTITY,
        "settings": config.model_dump(mode="json", include={"read", "columns", "audit"}),
        "data": data,
        "trials": [],
        "old": both.origins[0],
        "new": both.origins[1],
        "records_added": both.added,
        "records_removed": both.removed,
        "sample_command": _sample_command(both, out, invocation),
        **invocation.notices.stored,
    }


def _sample_command(both: TwoClusterings, out: Location, invocation: Invocation) -> str:
    """The sheet is drawn from the table `compared`, where neither version lacks a record."""
    compared = str(out / "compared.parquet")
    if {*both.records.attribute_names} - {SOURCE}:
        words = ["--predicted", f"old={OLD}", "--predicted", f"new={NEW}", "--records", compared]
        words += ["--source", SOURCE] if both.records.tables else []
    else:
        words = ["--predicted", f"old={compared}:{OLD}", "--predicted", f"new={compared}:{NEW}"]
        words += ["--records", "WHOLE_TABLE"]
    words += [word for column in invocation.config.group_columns for word in ("--group", column)]
    if separator := invocation.config.audit.set_separator:
        words += ["--set-separator", separator]
    return shlex.join(["rayem", "sample", *words, "--out", str(out.parent / f"{out.name}-sheet.xlsx")])
