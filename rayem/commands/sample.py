"""`rayem sample`: the pairs that are most worth reviewing, as a spreadsheet to fill in."""

from typing import Any, Unpack

import polars as pl

from rayem.auditing.drawn_versions import read_versions
from rayem.auditing.inputs import named_scores
from rayem.auditing.reviewing import ReviewFrame
from rayem.auditing.settling import audit_command
from rayem.commands.arguments import invoke, scratch_folder
from rayem.commands.keywords import SampleKeywords, Tables, shows
from rayem.datasets.formats.in_memory import as_inputs
from rayem.errors import InputError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import storage_faults
from rayem.reporting.review_sheet import SUFFIXES, write_sheet


@shows(SampleKeywords)
def sample(
    scores: Any = None, *, records: Tables, config: ConfigSource = None, **keywords: Unpack[SampleKeywords]
) -> pl.DataFrame:
    """Pick pairs to review from a tool's scored candidates or clusters, with enough from each group.

    `scores` is one version's file or table, a list of `[NAME=]FILE`, or a mapping from names to tables. Of several
    versions, most pairs are those on which they differ. The result has an empty `label`, both records side by side,
    their ids and a `sampling_weight`, and no score. With `out`, it is also written as .xlsx or .csv. Once labels are
    filled in, `audit` weighs them.
    """
    invocation = invoke(config, keywords, SampleKeywords)
    options, out = invocation.config.sample, invocation.out if invocation.config.out else None
    if records is None:
        raise InputError("A reviewer needs to see the records. Give them with --records.")
    if out and not out.name.lower().endswith(SUFFIXES):
        raise InputError(f"{out}: a sheet is written as {' or '.join(SUFFIXES)}. Give --out such a name.")
    if out and out.exists():
        raise InputError(f"{out}: it exists, and may hold someone's labels. Choose another --out, or remove it.")
    with scratch_folder() as scratch, invocation.compute:
        drawn_from = read_versions(named_scores(scores), as_inputs(records, "records"), scratch, invocation)
        frame = ReviewFrame(drawn_from, scratch, invocation)
    invocation.notices.announce()
    if frame.pairs.height < options.size:
        invocation.notices.add(f"There are only {frame.pairs.height:,} pairs, so the sheet has them all.")
    if not drawn_from.goes_beyond:
        invocation.notices.add(
            "The sample is of the tool's candidates, so its recall will be only among them. --beyond-blocking also "
            "estimates the matches that were never proposed."
        )
    sheet = frame.sheet(options.seed)
    if out:
        with storage_faults(out):
            write_sheet(sheet, out)
        invocation.terminal.say(f"Once it is filled in, run: {audit_command(drawn_from.arguments, out)}")
    return sheet
