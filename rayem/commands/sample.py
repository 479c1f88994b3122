"""`rayem sample`: the pairs that are most worth reviewing, as a spreadsheet to fill in."""

from typing import Unpack

import polars as pl

from rayem.auditing.reviewing import ReviewFrame
from rayem.commands.arguments import invoke, scratch_folder
from rayem.commands.keywords import SampleKeywords, Table, Tables, shows
from rayem.datasets.formats.in_memory import as_input, as_inputs
from rayem.errors import InputError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import storage_faults
from rayem.reporting.review_sheet import SUFFIXES, write_sheet


@shows(SampleKeywords)
def sample(
    scores: Table, *, records: Tables, config: ConfigSource = None, **keywords: Unpack[SampleKeywords]
) -> pl.DataFrame:
    """Pick pairs to review from a tool's scored candidates, across its scores and with enough from each group.

    The result has an empty `label`, both records side by side, their ids and a `sampling_weight`, and no score. With
    `out`, it is also written as .xlsx or .csv. Once labels are filled in, `audit(sheet, scores)` weighs them.
    """
    invocation = invoke(config, keywords, SampleKeywords)
    options, out = invocation.config.sample, invocation.out if invocation.config.out else None
    if records is None:
        raise InputError("A reviewer needs to see the records. Give them with --records.")
    if out and not out.name.lower().endswith(SUFFIXES):
        raise InputError(f"{out}: a sheet is written as {' or '.join(SUFFIXES)}. Give --out such a name.")
    if out and out.exists():
        raise InputError(f"{out}: it exists, and may hold someone's labels. Choose another --out, or remove it.")
    if not options.beyond_blocking:
        invocation.refuse(("neighbours", "text_model"), "is for --beyond-blocking. Give that too, or leave it out.")
    with scratch_folder() as scratch, invocation.compute:
        frame = ReviewFrame(as_input(scores, "scores"), as_inputs(records, "records"), scratch, invocation)
    invocation.notices.announce()
    if frame.pairs.height < options.size:
        invocation.notices.add(f"There are only {frame.pairs.height:,} pairs, so the sheet has them all.")
    if not options.beyond_blocking:
        invocation.notices.add(
            "The sample is of the tool's candidates, so its recall will be only among them. --beyond-blocking also "
            "estimates the matches that were never proposed."
        )
    sheet = frame.sheet(options.seed)
    if out:
        with storage_faults(out):
            write_sheet(sheet, out)
    return sheet
