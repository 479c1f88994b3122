"""A table's candidates: its records' nearest neighbours, or the pairs of the user's own blocker."""

import json
from functools import partial

import numpy as np
import polars as pl

from rayem import keys
from rayem.comparing.information import says_nothing
from rayem.comparing.plain import plain_table
from rayem.compute.vectors import text_vectors
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pairs import read_pair_chunks
from rayem.errors import InputError
from rayem.matchers.encoders import Encoder, TextEncoder, as_matrix, cosines
from rayem.resolution.links import Links
from rayem.resolution.needs import check_driver
from rayem.resolution.recipe import Blocker, ResolutionOptions
from rayem.resolution.table import Table
from rayem.schema import IMAGE
from rayem.search.neighbours import DEFAULT_NEIGHBOURS, nearest_neighbours
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import row_products
from rayem.search.vectors import record_vectors
from rayem.storage.schemas import Searched, read_checked
from rayem.storage.shards import Shards
from rayem.text import incidence
from rayem.workspace import Workspace

_MOST_COPIES, _WITHOUT_TEXT = 10, 0.01
"""Pictures are embedded if this share of the records has no text, or only a text that so many records share."""


def blocker_for(table: Table, attributes: list[str], options: ResolutionOptions) -> Blocker:
    """The blocker that the settings ask for, with the largest number of neighbours among them."""
    if table.own_pairs is not None and options.neighbours:
        raise InputError("--candidates takes the place of the nearest neighbours, so --neighbours cannot apply.")
    columns = table.given.table.columns
    blocker = Blocker(
        attributes=tuple(attributes),
        source=table.source and need_column(columns, table.source, table.origin, "--source"),
        sources=table.source_order,
        neighbours=max(options.neighbours or [DEFAULT_NEIGHBOURS]) if table.own_pairs is None else None,
    )
    if options.text_model and attributes:
        pins = TextEncoder(options.text_model).checked().as_settings
        return blocker.model_copy(update={"text_model": options.text_model} | pins)
    image = find_column(columns, [IMAGE])
    has_pictures = table.images or (image and table.column(image).dtype == pl.Binary)
    if has_pictures and _lacks_text(table.attributes(attributes)):
        encoder = Encoder(options.picture_model).checked()
        return blocker.model_copy(update={"picture_model": encoder.model, "picture_revision": encoder.revision})
    if not attributes:
        raise InputError(f"{table.origin}: the records have no attribute or picture to find their neighbours by.")
    return blocker


def _lacks_text(attributes: pl.DataFrame) -> bool:
    text = attributes.select(pl.col(pl.String))
    if not text.width:
        return True
    blank = pl.all_horizontal(pl.all().is_null()) | (pl.len().over(pl.struct(pl.all())) > _MOST_COPIES)
    return bool(text.select(blank.mean()).item() >= _WITHOUT_TEXT)


def read_own_pairs(file: Input, table: Table, columns: Columns, options: ReadOptions) -> pl.DataFrame:
    """The user's candidates as rows of the table, with each pair of two records once."""
    directory = table.given.need_ids("--candidates needs")
    parts = []
    for pairs in read_pair_chunks(file, columns, options):
        sides, how = directory.need(pairs.left, pairs.right, pairs.origin)
        low, high = np.sort([table.row_of[side.to_numpy()] for side in sides], axis=0)
        parts.append(pl.DataFrame({"left": low, "right": high}))
    listed = pl.concat(parts)
    apart = np.arange(table.height) if table.sources is None else table.sources
    kept = listed.filter(apart[listed["left"]] != apart[listed["right"]]).unique().sort("left", "right")
    notices = table.compute.notices
    notices.read(file, candidates=kept.height, ids=pairs.id_columns, records_found=how)
    if left_out := listed.height - kept.height:
        within = "" if table.sources is None else "lie within one source (see --within-sources), "
        notices.add(f"{file}: {left_out:,} rows {within}pair a record with itself or repeat a pair. They are left out.")
    return kept


def candidates_key(table: Table, blocker: Blocker) -> str:
    read = table.runner.key_of(dict.fromkeys(filter(None, [*blocker.attributes, blocker.source])))
    pictures = table.runner.pictures.checksum if blocker.encoder else None
    return keys.candidates_key(read, blocker, table.own_pairs, pictures)


def find_candidates(table: Table, blocker: Blocker) -> Links:
    """They are kept with the table, and a search for more neighbours serves for fewer."""
    wanted = Searched(key=candidates_key(table, blocker), neighbours=blocker.neighbours or 0)
    folder, marker = table.folder / "candidates", table.folder / "candidates.json"
    held = read_checked(marker, Searched) if marker.exists() else None
    if not held or held["key"] != wanted["key"] or held["neighbours"] < wanted["neighbours"]:
        check_driver(table, blocker)
        with table.workspace.scratch() as scratch:
            found = _search(table, blocker, scratch)
            marker.remove()
            found.write(folder, scratch.mapper)
        marker.write(json.dumps(wanted).encode())
    return Links.at(folder).within(blocker.neighbours)


def _search(table: Table, blocker: Blocker, workspace: Workspace) -> Shards:
    text, vectors = table.attributes(blocker.attributes), None
    if blocker.text_encoder:
        vectors = as_matrix(text_vectors(text, blocker.text_encoder.pinned(), table.compute))
        text = pl.DataFrame()
    elif blocker.encoder:
        vectors = as_matrix(table.runner.pictures.vectors(blocker.encoder))
    if table.own_pairs is None:
        pairs = nearest_neighbours(
            text, table.sources, blocker.neighbours or 0, workspace, vectors, blocker.plain_values
        )
    else:
        tokens = record_vectors(text, workspace, blocker.plain_values) if vectors is None else None
        own = _with_similarities(table.own_pairs, tokens, vectors, table.sources)
        pairs = Shards(tuple(map(workspace.store.keep, Shards.of(own))))
    if blocker.plain_values and not blocker.encoder and (blocker.text_encoder or table.own_pairs is not None):
        # A record that says nothing is in no candidate. The TF-IDF search sees to that by itself.
        pairs = pairs.map(partial(_without, says_nothing(plain_table(table.attributes(blocker.attributes)))))
    return pairs


def _without(records: np.ndarray, pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(~records[pairs["left"]] & ~records[pairs["right"]])


def _with_similarities(
    pairs: pl.DataFrame, tokens: SharedRows | None, vectors: np.ndarray | None, sources: np.ndarray | None
) -> pl.DataFrame:
    """Return these sorted pairs as rayem's own blocker would give them. A second stage reads their similarity."""
    left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
    if tokens is None:
        assert vectors is not None
        similarity = np.nan_to_num(cosines(vectors, left, right))
    else:
        rows = tokens.mapped()
        similarity = row_products(rows, rows, incidence(left, right, (rows.shape[0],) * 2))
    if sources is not None:
        left, right = np.where(sources[left] > sources[right], (right, left), (left, right))
    columns = {"left": left, "right": right, "similarity": similarity}
    return pl.DataFrame(columns).with_columns(rank=pl.lit(1, pl.Int32)).sort("left", "right")
