"""One of an audit's sets of pairs, with its files of scores: opened, labelled, joined and cut into batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from rayem.auditing.candidates import Proposals, union
from rayem.auditing.joining import Join
from rayem.auditing.pair_files import PairFile
from rayem.auditing.pair_records import PairRecords
from rayem.datasets.answers import Answers
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column
from rayem.datasets.id_spaces import ids_number_the_rows
from rayem.datasets.record_keys import SPLINK_SOURCE, need_pair_ids
from rayem.datasets.records import RecordSet, attributes
from rayem.datasets.review_sheets import WEIGHT
from rayem.datasets.scores import ScoreColumn
from rayem.errors import InputError, suggestion
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.reviews.weighing import Review, Weighed
from rayem.evaluation.versions import NOT_PROPOSED, ScoredVersion
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.packing import unpacked
from rayem.schema import ENTITY_ID, RECORD_ID, SOURCE
from rayem.storage import Location
from rayem.storage.spill import ROWS_IN_MEMORY, Spill
from rayem.text import stable_hashes
from rayem.work import Mapper


@dataclass
class PairSet:
    """Its pairs are *candidates* if they have ids and no labels of their own, or only the matches of a --truth."""

    records: RecordSet | None
    has_truth: bool
    config: Config
    scratch: Location
    notices: Notices
    joins: dict[str, Join] = field(default_factory=dict)
    unlisted: list[Callable[[], ScoredPairs]] = field(default_factory=list)
    """The matches that no file lists."""
    _versions: list[ScoredVersion] = field(default_factory=list)
    """Each matcher's whole file of scores, where the labelled pairs are only some of those."""
    _weighed: Weighed | None = None

    def open(self, file: Input, scores: dict[str, Input] | None) -> None:
        """Read the pairs and each matcher's scores. Without `scores` the pairs need none; with none, their own."""
        self.pairs = pairs = PairFile(file, self.config)
        first = pairs.first
        columns = self.config.columns
        threshold = self.config.audit.threshold
        pairs.label = "label" if pairs.is_weighted else first.label_column(columns)
        if self.config.whole_table and (self.records or self.has_truth or ENTITY_ID in first.left.columns):
            pairs.label = None
        self._check_columns()
        pairs.score = ScoreColumn.find(first, columns, threshold, scores_only=False) if scores == {} else None
        pairs.ids_are_pair_id = bool(
            pairs.label
            and first.has_ids
            and not (self.records or self.has_truth or pairs.is_weighted)
            and ids_number_the_rows(first)
        )
        given = {name: PairFile(each, self.config) for name, each in (scores or {}).items()}
        by_row = any(not (pairs.has_ids and each.has_ids) or pairs.ids_are_pair_id for each in given.values())
        known = [] if self.records is None else attributes(self.records.table).columns
        groups = [name for name in self.config.group_columns if not find_column([*known, *first.left.columns], [name])]
        pairs.pair_groups = _found(first.own.columns, groups)
        pairs.read(self._side_columns(pairs, first.left.columns), self.scratch, self.notices, by_row=by_row)
        self.are_candidates = pairs.has_ids and (not pairs.label or (self.has_truth and pairs.matches == pairs.height))
        if pairs.is_weighted and (self.are_candidates or not pairs.label):
            raise InputError(f"{pairs.origin}: this is a sample of labelled pairs, and not a whole table's candidates.")
        for name, each in given.items():
            each.score = ScoreColumn.find(each.first, columns, threshold, scores_only=True)
            each.ids_are_pair_id = pairs.ids_are_pair_id and each.has_ids
            wanted = []
            if self.are_candidates:
                wanted = [ENTITY_ID, *self.config.group_columns]
                each.pair_groups = [name for name in pairs.pair_groups if name in each.first.own.columns]
            each.read(self._side_columns(each, wanted), self.scratch, self.notices, by_row=by_row)
            self.joins[name] = Join.of(pairs, each)
        self.names = list(self.joins) or ([pairs.score.name.lower()] if pairs.score else [])

    def _check_columns(self) -> None:
        pairs = self.pairs
        columns = self.config.columns
        records = self.records
        first = pairs.first
        sides = pairs.first.left.columns
        if (
            not sides
            and not pairs.label
            and (columns.entity or find_column(first.own.columns, [ENTITY_ID, "cluster_id", "cluster id"]))
        ):
            raise InputError(
                f"{pairs.origin}: this is a table of records, with no left and right columns. An audit needs pairs. "
                f"To audit clusters, name their column with --predicted. {suggestion('cluster', first.own.columns)}"
            )
        for flag, name, alias in (("--id", columns.id, RECORD_ID), ("--entity", columns.entity, ENTITY_ID)):
            if name and records is None and alias not in sides:
                raise InputError(
                    f"{pairs.origin}: no left and right columns {name!r} for {flag}. {suggestion(name, sides)}"
                )
        if records or (self.has_truth and not pairs.label):
            need_pair_ids(first.left, pairs.origin)
        if pairs.label or self.has_truth or ENTITY_ID in (*sides, *(records.table.columns if records else ())):
            return
        if records:
            raise InputError(
                f"{pairs.origin}: the pairs have no labels, and {records.origin} has no column {ENTITY_ID!r}. Name "
                f"the true entity with --entity. {suggestion(ENTITY_ID, attributes(records.table).columns)} Or list "
                "the matching pairs with --truth."
            )
        choices = suggestion("label", first.own.columns) if first.own.width else ""
        raise InputError(
            f"{pairs.origin}: no column 'label'. Name one with --label, give --records with entity ids, or list the "
            f"matching pairs with --truth. If this file is that list, audit the scores with it as --truth. {choices}"
        )

    def _side_columns(self, file: PairFile, wanted: list[str]) -> list[str]:
        """The ids and sources, and those `wanted` that the records do not have."""
        own = file.first.left.columns
        known = self.records.table.columns if self.records else []
        wanted = [name for name in wanted if not find_column([*known, *[ENTITY_ID] * self.has_truth], [name])]
        sources = (SPLINK_SOURCE, SOURCE, self.config.columns.source, self.records.sourced if self.records else None)
        return _found(own, [RECORD_ID, *sources, *wanted])

    @property
    def _files(self) -> dict[PairFile, Join | None]:
        """The file of pairs, and each file of scores with its join."""
        return {self.pairs: None} | {join.scores: join for join in self.joins.values()}

    @property
    def weighted(self) -> list[str]:
        """The matchers whose scores come from Splink's weights."""
        files = [join.scores for join in self.joins.values()] or [self.pairs]
        return [name for name, file in zip(self.names, files, strict=False) if file.score and file.score.has_weights]

    @property
    def proposing(self) -> list[PairFile]:
        """The files of scores whose pairs join the set."""
        return [join.scores for join in self.joins.values() if self.are_candidates and join.key == "pair"]

    def join(self, records: PairRecords, proposals: Proposals | None) -> None:
        """Give each pair its label and its scores."""
        pairs = self.pairs
        scores = [f"score {place}" for place in range(len(self.names))]
        chunks: Iterable[pl.DataFrame] = records.chunks(pairs, "score 0")
        proposed = []
        for name, join in zip(scores, self.joins.values(), strict=False):
            if join.scores in self.proposing:
                proposed.append(records.chunks(join.scores, name))
            else:
                chunks = join.scored(chunks, records.chunks(join.scores), name, self.scratch, self.notices)
        if self.are_candidates:
            height = pairs.height + sum(each.height for each in self.proposing)
            chunks = union([chunks, *proposed], height, scores, pairs.origin, self.scratch, self.notices)
        if self.are_candidates or not pairs.label:
            chunks = self._labelled(chunks, records)
        chunks = map(proposals.note, chunks) if proposals else chunks
        wanted = [pl.col("row").fill_null(0), "left", "right", "label", pl.col(scores).fill_null(NOT_PROPOSED)]
        wanted.append(pl.selectors.by_name("pair", "weight", "draw", "silent", require_all=False))
        self.batches = Spill(
            (each.select(wanted).sort("row", "left", "right") for each in chunks if each.height), self.scratch
        )
        if self._has_unlabelled_scores(scores):
            self._versions = [_version(records, join.scores) for join in self.joins.values()]
        for file in self._files:
            file.chunks.discard()
        if not self.batches.height:
            raise InputError(f"{pairs.origin}: it has no pair of two records whose label is known. Check the ids.")

    def _has_unlabelled_scores(self, scores: list[str]) -> bool:
        joins = list(self.joins.values())
        if not joins or self.are_candidates or not self.pairs.label or any(join.key != "pair" for join in joins):
            return False
        joined = np.sum([batch.select((pl.col(scores) > NOT_PROPOSED).sum()).row(0) for batch in self.batches], axis=0)
        return self.pairs.is_weighted or bool(np.any(joined < [join.scores.height for join in joins]))

    def weigh(self, records: PairRecords, others: list["PairSet"]) -> None:
        """Work out what the labelled pairs stand for, and which of the scored ones they do not speak for.

        The scores may also be those of the `others`, which are the audit's other sets.
        """
        if not self.pairs.is_weighted and not self._versions:
            return
        file, threshold, versions = self.pairs.file, self.config.audit.threshold, self._versions
        answers = pl.concat(self.batches)
        if not isinstance(file, Answers):
            answers = answers.with_columns(weight=1.0, draw=pl.lit(""), silent=False)
            listed = [batch["pair"] for each in others if each.pairs.has_ids for batch in each.batches]
            elsewhere = np.setdiff1d(np.concatenate([np.zeros(0, int), *listed]), answers["pair"])
            versions = [each.only(~np.isin(each.pairs, elsewhere)) for each in versions]
        hashes, rows = np.zeros(0, np.uint64), records.record_rows
        if versions and records.directory:
            # A scored pair may name records that the audit does not have. They count as the first record.
            padding = (0, max(each.records for each in versions) - len(rows))
            hashes, rows = np.pad(stable_hashes(records.directory.ids), padding), np.pad(rows, padding, "edge")
        drawn_from = file.drawn_from if isinstance(file, Answers) else {}
        weighed = Review(answers, drawn_from, versions, hashes, rows).weighed(threshold)
        if isinstance(file, Answers) or weighed.frame.filter(pl.col("accepted") > 0)["unseen"].sum():
            self._weighed = weighed

    def _labelled(self, chunks: Iterable[pl.DataFrame], records: PairRecords) -> Iterator[pl.DataFrame]:
        assert records.entities is not None
        unknown = 0
        for chunk in chunks:
            left, right = records.entities[chunk["left"]], records.entities[chunk["right"]]
            unknown += int(np.sum(left + right == 0))
            yield chunk.with_columns(label=left == right).filter((left + right > 0) | self.config.whole_table)
        if not records.entities.all() and not self.config.whole_table:
            self.notices.add(
                f"{self.pairs.origin}: {unknown:,} pairs of two unreviewed records are left out. The others count once "
                "each, so false matches weigh more, and precision is lower, than in the whole table. "
                "--whole-table estimates that, and leaves out any records that came after the labels were made."
            )

    def say_read(self, records: PairRecords) -> None:
        for file, join in self._files.items():
            first = file.first
            self.notices.read(
                file.origin,
                rows=file.height,
                ids="none, since its ids only number the rows" if file.ids_are_pair_id else first.id_columns,
                entities=first.entity_columns if ENTITY_ID in file.sides[0].columns else None,
                label=None if join else "by entity" if self.are_candidates or not file.label else file.label,
                weight=WEIGHT if file.is_weighted else None,
                score=file.score and str(file.score),
                groups_of_the_pair=file.pair_groups,
                joined=join and str(join),
                records_found=self.records and records.joined.get(file),
            )

    def move_to(self, folder: Location) -> None:
        """Store the batches where a cluster's workers can read them."""
        self.batches = Spill(self.batches, folder, in_memory=0)

    def scored(self, place: int | None, mapper: Mapper | None) -> ScoredSet:
        """The set with the scores of the matcher in this place of `names`; without one, every pair scores 0."""
        if self._weighed and place is not None:
            return replace(self._weighed.scored(place), is_sample=not self.pairs.is_weighted)
        listed = [partial(_batch, load, place) for load in self.batches.loaders]
        return ScoredSet(
            [*listed, *self.unlisted],
            mapper,
            self.batches.height <= ROWS_IN_MEMORY,
            is_sample=not (self.are_candidates or self.pairs.is_weighted),
        )


def _version(records: PairRecords, file: PairFile) -> ScoredVersion:
    listed = pl.concat(chunk["pair", "score"] for chunk in records.chunks(file))
    left, right = unpacked(listed["pair"])
    return ScoredVersion.of(max(right.max() + 1, len(records.record_rows)), left, right, listed["score"].to_numpy())


def _found(columns: list[str], names: Iterable[str | None]) -> list[str]:
    """The columns that any of the names means, each once."""
    return list(dict.fromkeys(filter(None, (find_column(columns, [name]) for name in names))))


def _batch(load: Callable[[], pl.DataFrame], place: int | None) -> ScoredPairs:
    pairs = load().drop_nulls("label")
    left, right, label, row = (pairs[name].to_numpy() for name in ("left", "right", "label", "row"))
    score = np.zeros(pairs.height) if place is None else pairs[f"score {place}"].to_numpy()
    return ScoredPairs(left, right, label, score, row)
