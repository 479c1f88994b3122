"""An audit's pair files: read whole or in chunks, labelled, and reduced to the records that they mention."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from pyarrow import parquet

from rayem.datasets.formats.tables import need_column, parquet_files, require, tidy
from rayem.datasets.options import Columns
from rayem.datasets.pairs import PairTable, need_known_ids, split_sides
from rayem.errors import InputError
from rayem.pipeline.config import Config
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.storage import Location

CHUNK_PAIRS = 1_000_000
MAX_TRUE_MATCHES = 50_000_000


@dataclass(frozen=True)
class Chunk:
    read: Callable[[], PairTable]
    first_row: int


def parquet_rows(file: Location) -> int:
    """0 for another format. A file that is not valid gets its message when it is read."""
    require(file)
    try:
        return sum(parquet.ParquetFile(part.open()).metadata.num_rows for part in parquet_files(file))
    except (OSError, ValueError):
        return 0


def _read_groups(file: Location, groups: list[int], columns: Columns) -> PairTable:
    with file.open() as opened:
        table = pl.DataFrame(parquet.ParquetFile(opened).read_row_groups(groups, use_threads=False))
    origin = f"{file} (from row group {groups[0]})"
    return split_sides(tidy(table, origin), columns, origin)


def parquet_chunks(file: Location, columns: Columns) -> list[Chunk]:
    """Whole row groups, about a million pairs at a time."""
    chunks, done = [], 0
    for part in parquet_files(file):
        facts = parquet.ParquetFile(part.open()).metadata
        sizes = np.array([facts.row_group(group).num_rows for group in range(facts.num_row_groups)], int)
        starts = np.cumsum(sizes) - sizes
        for number in np.unique(starts[sizes > 0] // CHUNK_PAIRS):
            groups = np.flatnonzero(starts // CHUNK_PAIRS == number)
            chunks.append(Chunk(partial(_read_groups, part, groups.tolist(), columns), done + int(starts[groups[0]])))
        done += int(sizes.sum())
    return chunks


def with_labels(pairs: PairTable, records: pl.DataFrame | None, columns: Columns) -> PairTable:
    """The pairs with a `label` of their own, or one from entity ids. Columns that `records` has are read from there."""
    if records is not None:
        need_known_ids(pairs, records)
        known = {name.lower() for name in records.columns} - {RECORD_ID}
        own = [name for name in pairs.left.columns if name.lower() not in known]
        pairs = replace(pairs, left=pairs.left[own], right=pairs.right[own])
    labels = pairs.labels(columns)
    if labels is None and ENTITY_ID in pairs.left.columns:
        labels = pairs.left[ENTITY_ID] == pairs.right[ENTITY_ID]
    elif labels is None and records is not None and ENTITY_ID in records.columns:
        left, right = (
            side[RECORD_ID].replace_strict(records[RECORD_ID], records[ENTITY_ID]) for side in (pairs.left, pairs.right)
        )
        labels = left == right
    elif labels is None:
        labels = pairs.need_labels(columns)
    return replace(
        pairs,
        own=pl.DataFrame([*(each for each in pairs.own if each.name != "label"), labels.cast(pl.Int8).alias("label")]),
    )


def with_unproposed(pairs: PairTable, records: pl.DataFrame | None, config: Config) -> PairTable:
    """Add, after the file's own rows, each true match that its candidates leave out."""
    sides = pl.concat([pairs.left, pairs.right], how="vertical_relaxed").unique(
        RECORD_ID, keep="first", maintain_order=True
    )
    known = records if records is not None and ENTITY_ID in records.columns else sides
    if known.group_by(ENTITY_ID).len().select((pl.col("len").cast(pl.Int64) ** 2).sum()).item() > 2 * MAX_TRUE_MATCHES:
        raise InputError(f"{pairs.origin}: the entity ids make over {MAX_TRUE_MATCHES:,} true matches. Check --entity.")
    source = (
        pl.col(need_column(known.columns, config.columns.source, pairs.origin, "--source"))
        if config.columns.source
        else pl.col(RECORD_ID)
    )
    ends = known.select(RECORD_ID, ENTITY_ID, source=source.cast(pl.String))
    truth = ends.join(ends, on=ENTITY_ID).filter(pl.col("source") < pl.col("source_right"))
    truth = truth.select(left=RECORD_ID, right=f"{RECORD_ID}_right").sort("left", "right")
    proposed = pl.DataFrame({"left": pairs.left[RECORD_ID], "right": pairs.right[RECORD_ID]})
    both_ways = pl.concat([proposed, proposed.select(left="right", right="left")])
    missed = truth.join(both_ways, on=["left", "right"], how="anti", maintain_order="left")
    left, right = (
        pl.concat(
            [
                side,
                missed[name]
                .to_frame(RECORD_ID)
                .join(sides, on=RECORD_ID, how="left", maintain_order="left")
                .select(side.columns),
            ],
            how="vertical_relaxed",
        )
        for side, name in ((pairs.left, "left"), (pairs.right, "right"))
    )
    own = pl.concat([pairs.own, pl.DataFrame({"label": pl.ones(missed.height, pl.Int8, eager=True)})], how="diagonal")
    return replace(pairs, left=left, right=right, own=own, height=pairs.height + missed.height)
