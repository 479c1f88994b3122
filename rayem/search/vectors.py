"""Each record's TF-IDF vector. Shards are tokenised apart, and then count their tokens together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from rayem.search.columns import TEXT, TITLE, Numbered, ReadColumn, Turn, read_columns
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import as_entries, column_counts, from_entries, unit_rows
from rayem.search.tokens import text_weights
from rayem.workspace import Buckets, Store, Workspace, spans

_SHARD = 13_000
_SHARDS_PER_BUCKET = 4
_SAMPLE = 2000
"""The tokens of this many records show where to cut the vocabulary into even buckets."""


def record_vectors(table: pl.DataFrame, workspace: Workspace, plain_values: bool = True) -> SharedRows:
    """Return each record's vector, of unit length, with the rarest tokens in the first columns.

    A token in n of N records weighs log((N + 1) / n) ^ 1.1, less in a long value or in a column of few distinct values.
    A token in one record links nothing, and is left out. Without `plain_values`, every value counts as it is written.
    """
    cut = spans(table.height, _SHARD)
    with workspace.scratch() as scratch:
        columns = read_columns(scratch, table, cut, plain_values)
        text = _TextTokens.of(scratch, [each for each in columns if each.text_weight is not None], len(cut))
        kinds: list[tuple[ReadColumn | None, Numbered | _TextTokens]] = [(None, text)] if text else []
        kinds += [(column, tokens) for column in columns for tokens in column.numbered]
        kinds.sort(key=lambda kind: kind[1].turn)
        counts = np.concatenate([tokens.counts for _, tokens in kinds])
        shared = np.flatnonzero(counts > 1)
        places = np.full(len(counts), -1, np.int32)
        places[shared[np.argsort(counts[shared], stable=True)]] = np.arange(len(shared))
        idf = (np.log((table.height + 1) / np.maximum(counts, 1)) ** 1.1).astype(np.float32)
        shape = (table.height, len(shared) + 1)
        return SharedRows.made(
            workspace, partial(_vectors, kinds, places, idf, shape[1]), [*enumerate(cut)], shape, TITLE
        )


class _Tokenised(NamedTuple):
    entries: Callable[[], pl.DataFrame]
    """A shard's weights, by its own numbers for its tokens."""
    vocabulary: Buckets


@dataclass(frozen=True, eq=False)
class _TextTokens:
    """The tokens of all columns of text, so that a value counts in whichever column it stands."""

    shards: list[Callable[[], pl.DataFrame]]
    numbers: list[tuple[int, Buckets]]
    """For each bucket of the vocabulary: its first token's number, and each shard's tokens counted from there."""
    counts: np.ndarray
    turn = Turn.TEXT

    @classmethod
    def of(cls, workspace: Workspace, columns: list[ReadColumn], shards: int) -> "_TextTokens | None":
        if not columns:
            return None
        store, buckets = workspace.store, -(-shards // _SHARDS_PER_BUCKET)
        sample = _weights(columns, 0, _SAMPLE * (buckets > 1))[0]
        bounds = sample.gather(np.arange(1, buckets if len(sample) else 0) * len(sample) // buckets)
        tokenised = workspace.map(partial(_tokenised, store, columns, bounds), range(shards), TITLE)
        count = partial(_counted, store, [each.vocabulary for each in tokenised])
        numbers, counts = zip(*workspace.map(count, range(len(bounds) + 1), TITLE), strict=True)
        firsts = np.cumsum([0, *map(len, counts)]).tolist()
        return cls([each.entries for each in tokenised], [*zip(firsts, numbers, strict=False)], np.concatenate(counts))

    def entries(self, shard: int) -> pl.DataFrame:
        """Return a shard's weights by the whole table's numbers. That of a token in one record is null."""
        numbers = pl.concat(load(shard).to_series() + first for first, load in self.numbers).rechunk()
        entries = self.shards[shard]()
        return entries.with_columns(column=numbers.gather(entries["column"]))


def _weights(columns: list[ReadColumn], shard: int, most: int | None = None) -> tuple[pl.Series, sparse.csr_array]:
    return text_weights([(each.shards(shard)[TEXT][:most], each.text_weight or 0) for each in columns])


def _tokenised(store: Store, columns: list[ReadColumn], bounds: pl.Series, shard: int) -> _Tokenised:
    tokens, weights = _weights(columns, shard)
    vocabulary = pl.DataFrame({"token": tokens, "count": column_counts(weights).astype(np.int32)})
    buckets = bounds.search_sorted(tokens).to_numpy()
    return _Tokenised(store.keep(as_entries(weights)), store.in_buckets(vocabulary, buckets, len(bounds) + 1))


def _counted(store: Store, vocabularies: list[Buckets], bucket: int) -> tuple[Buckets, np.ndarray]:
    """Number a bucket's tokens alphabetically, but for those in one record. Return each shard's, and their counts."""
    parts = [load(bucket) for load in vocabularies]
    listed = pl.concat(parts)
    tokens = listed.group_by("token").sum().filter(pl.col("count") > 1).sort("token").with_row_index("number")
    numbers = listed.join(tokens, on="token", how="left", maintain_order="left").select(pl.col("number").cast(pl.Int32))
    shards = np.repeat(np.arange(len(parts)), [part.height for part in parts])
    return store.in_buckets(numbers, shards, len(parts)), tokens["count"].to_numpy()


def _vectors(
    kinds: list[tuple[ReadColumn | None, Numbered | _TextTokens]],
    places: np.ndarray,
    idf: np.ndarray,
    width: int,
    task: tuple[int, slice],
) -> sparse.csr_array:
    shard, span = task
    parts, first = [], 0
    for column, tokens in kinds:
        if isinstance(tokens, _TextTokens):
            entries = tokens.entries(shard)
        else:
            assert column is not None
            own = {"row": pl.int_range(pl.len(), dtype=pl.Int32), "column": pl.col(tokens.name)}
            entries = column.shards(shard).select(**own, value=pl.lit(tokens.weight, pl.Float32))
        parts.append(entries.drop_nulls().with_columns(pl.col("column") + first))
        first += len(tokens.counts)
    entries = pl.concat(parts)
    numbers = entries["column"].to_numpy()
    entries = entries.with_columns(column=places[numbers], value=entries["value"].to_numpy() * idf[numbers])
    return unit_rows(from_entries(entries.filter(pl.col("column") >= 0), (span.stop - span.start, width)))
