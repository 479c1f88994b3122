"""Pairs without labels: a tool's candidates, labelled by entity, and the true matches that it never proposed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from rayem.auditing.pair_records import PairRecords
from rayem.datasets.record_keys import SPLINK_SOURCE
from rayem.errors import InputError
from rayem.evaluation.census import Census, subtract
from rayem.evaluation.inputs import ScoredPairs
from rayem.evaluation.versions import NOT_PROPOSED
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.packing import packed, unpacked
from rayem.storage import Location
from rayem.storage.spill import in_parts


def union(
    files: list[Iterable[pl.DataFrame]],
    height: int,
    scores: list[str],
    origin: str,
    scratch: Location,
    notices: Notices,
) -> Iterator[pl.DataFrame]:
    """Each pair of two records that any file lists, once, with each matcher's highest score for it."""
    repeats = own = added = 0
    for tables in in_parts(files, height, "pair", scratch):
        of_two = [np.not_equal(*unpacked(table["pair"])) for table in tables]
        own += sum(int(np.sum(~each)) for each in of_two)
        tables = [table.filter(each).sort("row") for table, each in zip(tables, of_two, strict=True)]
        repeats += sum(table.height - table["pair"].n_unique() for table in tables)
        pairs = pl.concat([tables[0], *(table.drop("row") for table in tables[1:])], how="diagonal")
        pairs = pairs.group_by("pair").agg(pl.col("row", "left", "right").first(), pl.col(scores).max())
        added += pairs["row"].null_count()
        yield pairs
    if own or repeats:
        notices.add(
            f"{origin}: among the candidates, {own:,} rows pair a record with itself, and are left out. {repeats:,} "
            "repeat or mirror another; each pair of records counts once, with its highest score."
        )
    if added:
        notices.add(
            f"The scores propose {added:,} pairs that {origin} does not list. All matchers are tested on the union."
        )


@dataclass
class Proposals:
    """What a set of pairs holds, noted while its chunks pass: its matches, and the records that it mentions."""

    records: PairRecords
    origin: str
    labelled: bool
    within_a_source: int = 0
    _matches: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.mentioned = np.zeros(len(self.records.record_rows), bool)
        self.sources = self.records.sources()

    def note(self, chunk: pl.DataFrame) -> pl.DataFrame:
        low, high = unpacked(chunk["pair"].to_numpy())
        self.mentioned[low] = self.mentioned[high] = True
        self.within_a_source += int(np.sum(self.sources[1][low] == self.sources[1][high])) if self.sources else 0
        self._matches.append(chunk.filter("label")["pair"].to_numpy())
        return chunk

    @property
    def matches(self) -> np.ndarray:
        return np.concatenate(self._matches)


def counted_sources(own: Proposals, config: Config, notices: Notices) -> np.ndarray | None:
    """The records' sources, if only matches that join two of them are to be found."""
    columns = config.columns
    if own.sources is None and columns.within_sources:
        raise InputError(f"{own.origin}: --within-sources is for several sources, and this has one. Leave it out.")
    if own.sources is None or columns.within_sources:
        return None
    column, sources = own.sources
    assert own.records.directory is not None
    certain = columns.source or own.records.directory.sources is not None or column.lower() == SPLINK_SOURCE
    # Listed pairs count wherever they lie. A whole table counts only across sources, and would hide false links within.
    if columns.source and not (config.whole_table and own.within_a_source):
        return sources
    if own.within_a_source:
        if certain:
            other_way = "" if config.whole_table else f" --source {column} counts as misses only those across sources."
            notices.add(
                f"{own.origin}: {own.within_a_source:,} candidates lie within one source, so matches within a source "
                f"count too.{other_way}"
            )
        return None
    if column != "the side":
        outcome = f"If none is meant to, give --source {column}."
        if certain:
            outcome = "So matches within a source are not counted as misses, unless you give --within-sources."
        notices.add(f"{own.origin}: no candidate lies within a source, by {column!r}. {outcome}")
    return sources if certain else None


def _owned_entities(own: Proposals, other: Proposals | None, entity: np.ndarray, is_test: bool) -> np.ndarray:
    """Whether each record's entity is this set's. It is that of the set with more of its matches, or else records."""
    if other is None:
        return entity > 0

    def claims(each: Proposals) -> np.ndarray:
        matches = np.bincount(entity[unpacked(each.matches)[0]], minlength=entity.max() + 1)
        return np.asarray(matches * (len(entity) + 1) + np.bincount(entity, each.mentioned))[entity]

    mine, theirs = claims(own), claims(other)
    if is_test and other.labelled:
        return (entity > 0) & ((mine > 0) | (theirs == 0))
    return (entity > 0) & (mine > 0) & ((mine >= theirs) if is_test else (mine > theirs))


def unproposed(
    own: Proposals, other: Proposals | None, is_test: bool, config: Config, notices: Notices
) -> list[Callable[[], ScoredPairs]]:
    """The true matches of the set's own entities that neither set lists. They are counted from the entities' sizes."""
    records, sources = own.records, counted_sources(own, config, notices)
    assert records.entities is not None
    entity = records.entities[records.record_rows]
    owned = _owned_entities(own, other, entity, is_test)
    listed = np.unique(np.concatenate([own.matches, *([other.matches] if other else [])]))
    listed = listed[np.not_equal(*unpacked(listed)) & np.equal(*(entity[end] for end in unpacked(listed)))]
    census = Census.of(records.population, records.record_rows, owned, sources)
    missed = subtract(census.within(entity), census.among(*unpacked(listed)))
    among = "its own entities" if other else "the records that are known; --records gives all"
    notices.add(
        f"{own.origin}: its pairs are labelled by entity. They leave out {missed['pairs'].sum() / 2:,.0f} true matches "
        f"among {'the records' if records.are_given and not other else among}, which count as misses."
    )
    if is_test and other and not other.labelled:
        nobody = ~owned & ~_owned_entities(other, own, entity, False) & (entity > 0)
        if matches := Census.of(records.population, records.record_rows, nobody, sources).within(entity)["pairs"].sum():
            notices.add(
                f"{matches / 2:,.0f} true matches are left out: neither the test nor --valid mentions their entities."
            )
    examples = _some_missed(entity, owned, sources, listed)
    rows = records.record_rows[examples]
    return [*census.batches(missed, True, NOT_PROPOSED), *([partial(_examples, *rows)] if rows.size else [])]


def _some_missed(entity: np.ndarray, owned: np.ndarray, sources: np.ndarray | None, listed: np.ndarray) -> np.ndarray:
    """Missed matches to show among the mistakes: those of each record with the next two of its entity."""
    order = np.flatnonzero(owned)[np.argsort(entity[owned], kind="stable")]
    pairs = np.hstack([[order[:-step], order[step:]] for step in (1, 2)])
    missed = (entity[pairs[0]] == entity[pairs[1]]) & ~np.isin(packed(*pairs), listed)
    return pairs[:, missed if sources is None else missed & (sources[pairs[0]] != sources[pairs[1]])]


def _examples(left: np.ndarray, right: np.ndarray) -> ScoredPairs:
    size = len(left)
    return ScoredPairs(left, right, np.ones(size, bool), np.full(size, NOT_PROPOSED), weight=np.zeros(size))
