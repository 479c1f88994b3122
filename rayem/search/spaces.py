"""The vectors among which records look for their neighbours: those of their attributes, or of their pictures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from rayem.comparing.information import says_nothing
from rayem.comparing.plain import plain_table
from rayem.search.columns import TITLE
from rayem.search.index import PIECE
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import entry_rows, row_products
from rayem.search.vectors import record_vectors
from rayem.text import folded, incidence
from rayem.workspace import Arrays, Workspace

_MOST_COPIES = 10
"""A text that more records than this have in every column is a category, and counts as no text beside a picture."""
_HASH_TABLES = 64
_RECORDS_PER_BUCKET = 32


@dataclass(frozen=True, eq=False)
class Space:
    name: str
    searching: np.ndarray
    """It marks the records that look for their neighbours here."""
    tokens: SharedRows
    dense: Callable[[], Arrays] | None = None
    """The true `vectors`, where the tokens are only their hashes."""

    def similarities(self, span: slice, pairs: sparse.csr_array) -> np.ndarray:
        """Return the exact dot product for each entry of `pairs`, which has a row for each record of the span."""
        if self.dense is None:
            tokens = self.tokens.mapped()
            return row_products(tokens.between(span), tokens, pairs)
        dense, left = self.dense()["vectors"], entry_rows(pairs) + span.start
        products = np.empty(pairs.nnz, np.float32)
        for start in range(0, pairs.nnz, PIECE):
            batch = slice(start, start + PIECE)
            products[batch] = np.einsum("ij,ij->i", dense[left[batch]], dense[pairs.indices[batch]])
        return products


def spaces_of(table: pl.DataFrame, vectors: np.ndarray | None, workspace: Workspace, plain_values: bool) -> list[Space]:
    """Return the space of the attributes and that of the pictures. Each record looks for neighbours in one of them."""
    by_picture = np.zeros(table.height, bool) if vectors is None else _by_picture(table, vectors, plain_values)
    spaces = []
    if table.width and not by_picture.all():
        spaces.append(Space("records", ~by_picture, record_vectors(table, workspace, plain_values)))
    if vectors is not None and by_picture.any():
        has_picture = np.isfinite(vectors).all(axis=1)
        dense = np.where(has_picture[:, None], vectors, 0).astype(np.float32)
        dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-20)
        hashes = _hashes(dense, has_picture)
        tokens = SharedRows.made(workspace, sparse.csr_array, [hashes], hashes.shape, TITLE)
        spaces.append(Space("vectors", by_picture, tokens, workspace.joined(dict, [{"vectors": dense}], TITLE)))
    return spaces


def _by_picture(table: pl.DataFrame, vectors: np.ndarray, plain_values: bool) -> np.ndarray:
    """Mark the records that have a picture, and no text to speak of."""
    has_picture = np.isfinite(vectors).all(axis=1)
    if not (texts := [folded(column) for column in table if not column.dtype.is_numeric()]):
        return has_picture
    text = pl.select(pl.concat_str(texts, separator=" ").str.replace_all(r"\W+", "").alias("text"))
    lacks_text = text.select((pl.col("text") == "") | (pl.len().over("text") > _MOST_COPIES)).to_series().to_numpy()
    return has_picture & (lacks_text | says_nothing(plain_table(table)) if plain_values else lacks_text)


def _hashes(vectors: np.ndarray, has_picture: np.ndarray) -> sparse.csr_array:
    """Return each picture's buckets in many hash tables. The closer two pictures are, the more buckets they share.

    This is SimHash (Charikar, 2002): a bucket is the signs of a vector's products with a few random directions. More
    pictures get more directions, so that the buckets stay small.
    """
    rows = np.flatnonzero(has_picture)
    centred = vectors[rows] - vectors[rows].mean(axis=0)
    bits = int(np.log2(max(len(rows) / _RECORDS_PER_BUCKET, 1)))
    directions = np.random.default_rng(0).standard_normal((_HASH_TABLES, vectors.shape[1], bits), np.float32)
    buckets = [(centred @ each > 0) @ (1 << np.arange(bits)) + (table << bits) for table, each in enumerate(directions)]
    return incidence(np.tile(rows, _HASH_TABLES), np.concatenate(buckets), (len(vectors), _HASH_TABLES << bits))
