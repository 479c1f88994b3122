"""A table's candidates: its records' nearest neighbours, or the pairs of the user's own blocker."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from rayem import keys
from rayem.benchmarks.stored import rows_of, shuffled_order
from rayem.compute.applying import PICTURES_IN_PROCESS
from rayem.compute.cluster_paths import check_shared
from rayem.compute.pictures import CheckedPictures
from rayem.compute.vectors import TEXTS_IN_PROCESS, text_vectors
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.pairs import read_pair_chunks
from rayem.datasets.pictures import pictures_of
from rayem.datasets.records import RecordSet
from rayem.datasets.values import as_text, readable, refuse_rows
from rayem.errors import InputError
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Needs
from rayem.matchers.encoders import Embedder, Encoder, as_matrix, cosines
from rayem.matchers.hub import Pretrained, check_text_model, model_revision
from rayem.resolution.links import Links
from rayem.resolution.memory import check_driver
from rayem.resolution.recipe import Blocker
from rayem.runtime.resources import Capacity
from rayem.schema import IMAGE, RECORD_ID, only
from rayem.search.neighbours import DEFAULT_NEIGHBOURS, nearest_neighbours
from rayem.search.sparse_rows import row_products
from rayem.search.tokens import record_vectors
from rayem.storage import Location, table_checksum
from rayem.work import Mapper

RECORDS_IN_PROCESS = 100_000
"""The neighbours of up to this many records are found sooner than Ray could start and share out the search."""
_MOST_COPIES, _WITHOUT_TEXT = 10, 0.01
"""Pictures are embedded if this share of the records has no text, or only a text that so many records share."""


def blocker_for(
    given: RecordSet, attributes: list[str], source: str | None, images: Location | None, invocation: Invocation
) -> Blocker:
    """The blocker that the settings ask for, with the largest number of neighbours among them."""
    options, table, encoder = invocation.config.resolution, given.table, None
    if invocation.candidates and options.neighbours:
        raise InputError("--candidates takes the place of the nearest neighbours, so --neighbours cannot apply.")
    column = find_column(table.columns, [IMAGE])
    if options.text_model and attributes:
        check_text_model(Pretrained(options.text_model), None)
    elif (images or (column and table[column].dtype == pl.Binary)) and _lacks_text(readable(only(table, attributes))):
        encoder = Encoder(options.picture_model).pinned()
    elif not attributes:
        raise InputError(f"{given.origin}: the records have no attribute or picture to find their neighbours by.")
    return Blocker(
        attributes=tuple(attributes),
        source=source and need_column(table.columns, source, given.origin, "--source"),
        sources=given.tables,
        neighbours=None if invocation.candidates else max(options.neighbours or [DEFAULT_NEIGHBOURS]),
        picture_model=encoder and encoder.model,
        picture_revision=encoder and encoder.revision,
        text_model=options.text_model if attributes else None,
        text_revision=model_revision(options.text_model) if options.text_model and attributes else None,
    )


def source_numbers(table: pl.DataFrame, source: str, order: tuple[str, ...], origin: str) -> np.ndarray:
    """Each record's source as a number: in this `order`, and then in that of their names."""
    names = as_text(table[need_column(table.columns, source, origin, "--source")])
    refuse_rows(names.is_null(), names, origin, "no source", "Fill it in, or leave out --source.")
    if names.n_unique() < 2:
        raise InputError(f"{origin}: {names.name!r} has one value, so no pair could join two sources.")
    return rows_of(names, pl.Series([*order, *names.unique().sort()]).unique(maintain_order=True))


def _lacks_text(table: pl.DataFrame) -> bool:
    text = table.select(pl.col(pl.String))
    if not text.width:
        return True
    blank = pl.all_horizontal(pl.all().is_null()) | (pl.len().over(pl.struct(pl.all())) > _MOST_COPIES)
    return bool(text.select(blank.mean()).item() >= _WITHOUT_TEXT)


@dataclass(frozen=True, eq=False)
class BlockedTable:
    """A table as its blocker sees it. Pairs are rows of `records`."""

    given: RecordSet
    blocker: Blocker
    images: Location | None
    invocation: Invocation

    @cached_property
    def _order(self) -> np.ndarray:
        return shuffled_order(self.given.table[RECORD_ID])

    @cached_property
    def records(self) -> pl.DataFrame:
        """The records are shuffled by their ids, so that the order of a file decides nothing."""
        return self.given.table[self._order]

    @cached_property
    def sources(self) -> np.ndarray | None:
        """Each record's source as a number, if pairs must join two sources."""
        if self.blocker.source is None:
            return None
        return source_numbers(self.given.table, self.blocker.source, self.blocker.sources, self.given.origin)[
            self._order
        ]

    @cached_property
    def text(self) -> pl.DataFrame:
        origin, columns = self.given.origin, self.records.columns
        return readable(
            only(self.records, [need_column(columns, name, origin, "blocking") for name in self.blocker.attributes])
        )

    @cached_property
    def pictures(self) -> CheckedPictures | None:
        if self.blocker.encoder is None:
            return None
        return CheckedPictures.of(pictures_of(self.records, self.images, self.given.origin), None, self.invocation)

    @cached_property
    def own_pairs(self) -> pl.DataFrame | None:
        """The user's candidates, each pair of two records once."""
        return self._read(self.invocation.candidates) if self.invocation.candidates else None

    @cached_property
    def _own_checksum(self) -> str | None:
        return None if self.own_pairs is None else table_checksum(self.own_pairs)

    def key_at(self, blocker: Blocker) -> str:
        """The key of the candidates that this blocker finds in the table."""
        return keys.candidates_key(
            self.records, blocker, self._own_checksum, self.pictures.checksum if self.pictures else None
        )

    @property
    def description(self) -> str:
        if self.own_pairs is not None:
            return f"the {self.own_pairs.height:,} given"
        by = [*self.blocker.attributes, *["pictures"] * bool(self.blocker.encoder)]
        within = "" if self.sources is None else f" in another {self.blocker.source}"
        model = f" in the vectors of {self.blocker.text_model}" * bool(self.blocker.text_model)
        return f"each record's {self.blocker.neighbours} nearest neighbours{within}, by {', '.join(by)}{model}"

    def _read(self, file: Input) -> pl.DataFrame:
        config, notices, parts = self.invocation.config, self.invocation.notices, []
        directory, shuffled = self.given.need_ids("--candidates needs"), self.records[RECORD_ID]
        places = rows_of(self.given.table[RECORD_ID], shuffled)
        for pairs in read_pair_chunks(file, config.columns, config.read):
            rows, how = directory.need(pairs.left, pairs.right, pairs.origin)
            low, high = np.sort([places[side.to_numpy()] for side in rows], axis=0)
            parts.append(pl.DataFrame({"left": low, "right": high}))
        listed = pl.concat(parts)
        apart = np.arange(len(shuffled)) if self.sources is None else self.sources
        kept = listed.filter(apart[listed["left"]] != apart[listed["right"]]).unique().sort("left", "right")
        notices.read(file, candidates=kept.height, ids=pairs.id_columns, records_found=how)
        if left_out := listed.height - kept.height:
            within = "" if self.sources is None else "lie within one source, "
            notices.add(
                f"{file}: {left_out:,} rows {within}pair a record with itself or repeat a pair. They are left out."
            )
        return kept

    @property
    def neighbours_each(self) -> float:
        """How many neighbours a record lists, or how many of the user's candidates it has on average."""
        if self.own_pairs is None:
            return min(self.blocker.neighbours or 0, self.records.height)
        return 2 * self.own_pairs.height / self.records.height

    def check_memory(self) -> None:
        check_driver(self.text, self.neighbours_each, self.given.origin)

    @property
    def is_large(self) -> bool:
        return self.records.height > RECORDS_IN_PROCESS

    def mapper(self, capacity: Capacity | None) -> Mapper:
        """The mapper for the steps that touch the whole table: Ray's for a large one, given a cluster."""
        return self.invocation.workers.cpu_mapper(capacity if self.is_large else None)

    def candidates(self, capacity: Capacity | None) -> pl.DataFrame:
        """`left`, `right`, `similarity` and `rank`, sorted by rows. With a `capacity`, Ray does what is large."""
        vectors = self._vectors(capacity)
        if (pairs := self.own_pairs) is not None:
            pairs = pairs.with_columns(similarity=self._similarities(pairs, vectors), rank=pl.lit(1, pl.Int32))
        else:
            mapper = self.mapper(capacity)
            text = pl.DataFrame() if self.blocker.text_model else self.text
            pairs = nearest_neighbours(text, self.sources, self.blocker.neighbours or 0, mapper, vectors)
        if self.sources is None:
            return pairs
        turned = pl.when(pl.Series(self.sources[pairs["left"]] > self.sources[pairs["right"]]))
        sides = {"left": turned.then("right").otherwise("left"), "right": turned.then("left").otherwise("right")}
        return pairs.with_columns(**sides).sort("left", "right")

    def _vectors(self, capacity: Capacity | None) -> np.ndarray | None:
        if text_encoder := self.blocker.text_encoder:
            mapper, device = self.invocation.workers.scorers(capacity, Needs(gpu=True))
            return as_matrix(text_vectors(self.text, text_encoder.pinned(), mapper, device, self.invocation.terminal))
        if self.pictures is None or (encoder := self.blocker.encoder) is None:
            return None
        mapper, device = self.invocation.workers.scorers(capacity, Needs(gpu=True))
        return as_matrix(self.pictures.vectors(Embedder(encoder, device), mapper))

    def _similarities(self, pairs: pl.DataFrame, vectors: np.ndarray | None) -> np.ndarray:
        """The similarity that rayem's own blocker would give these sorted pairs. A second stage reads it."""
        left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
        if vectors is not None:
            return np.nan_to_num(cosines(vectors, left, right))
        tokens = record_vectors(self.text)
        return row_products(
            tokens, tokens, sparse.csr_array((np.ones(len(left), bool), (left, right)), (self.records.height,) * 2)
        )

    def links(self, candidates: pl.DataFrame, scores: np.ndarray) -> Links:
        left, right, similarity = (candidates[name].to_numpy() for name in ("left", "right", "similarity"))
        return Links(self.records.height, left, right, scores, similarity, self.sources)

    def with_ids(self, candidates: pl.DataFrame) -> pl.DataFrame:
        """The candidates with `left_id` and `right_id` in place of their rows, and without their rank."""
        ids = [self.records[RECORD_ID].gather(candidates[side]).alias(f"{side}_id") for side in ("left", "right")]
        return pl.DataFrame([*ids, *candidates.drop("left", "right", "rank", strict=False)])

    def find(self, out: Location) -> pl.DataFrame:
        """The candidates, for a command that has not started Ray. It starts here only if the work is large."""
        self.check_memory()
        searched = self.records.height if self.own_pairs is None else 0
        embedded_here = (
            PICTURES_IN_PROCESS if self.pictures else TEXTS_IN_PROCESS if self.blocker.text_model else np.inf
        )
        if searched <= RECORDS_IN_PROCESS and self.records.height <= embedded_here:
            return self.candidates(None)
        with self.invocation.cluster(out) as capacity:
            check_shared(capacity, self.invocation.config, {"--images": self.images if self.pictures else None})
            return self.candidates(capacity)
