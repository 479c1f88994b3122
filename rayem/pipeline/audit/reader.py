"""An audit's files of pairs and scores, in the form that an evaluation reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rayem.datasets.formats.in_memory import Input
from rayem.datasets.options import Columns
from rayem.datasets.pairs import PairTable, ids_number_the_rows, read_pair_table
from rayem.datasets.records import SPLINK_SOURCE, read_records
from rayem.datasets.scores import aligned_scores, score_column
from rayem.datasets.values import as_scores
from rayem.errors import InputError, suggestion
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import NOT_PROPOSED, MatcherScores, ScoredPairs, ScoredSet, Test, Validation
from rayem.notices import Notices
from rayem.pipeline.audit.inputs import AuditInputs
from rayem.pipeline.audit.pair_files import Chunk, parquet_chunks, parquet_rows, with_labels, with_unproposed
from rayem.pipeline.audit.pair_records import Directory, PairRecords, distinct_sides
from rayem.pipeline.config import Config
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.storage import Location
from rayem.work import Mapper, in_process

_Summary = tuple[tuple[pl.DataFrame, pl.DataFrame], int, int]


@dataclass
class _PairFile:
    """A small file is one chunk, held in memory with `raw`, the file as it was read."""

    file: Input
    chunks: list[Chunk]
    raw: PairTable
    """Of a large file, the first chunk."""
    mapper: Mapper | None
    matches: int = 0
    size: int = 0

    def scored(self, directory: Directory, scores: Callable[[PairTable], np.ndarray]) -> ScoredSet:
        return ScoredSet([partial(_batch, chunk, directory, scores) for chunk in self.chunks], self.mapper)


def _batch(chunk: Chunk, directory: Directory, scores: Callable[[PairTable], np.ndarray]) -> ScoredPairs:
    pairs = chunk.read()
    return ScoredPairs(*directory.rows(pairs), pairs.own["label"].to_numpy() == 1, scores(pairs), chunk.first_row)


def _summarise(chunk: Chunk) -> _Summary:
    pairs = chunk.read()
    return distinct_sides(pairs), int(pairs.own["label"].sum()), pairs.height


def _prepared(
    read: Callable[[], PairTable], records: pl.DataFrame | None, columns: Columns, drop_ids: bool
) -> PairTable:
    pairs = with_labels(read(), records, columns)
    return replace(pairs, left=pairs.left.drop(RECORD_ID), right=pairs.right.drop(RECORD_ID)) if drop_ids else pairs


def _column_scores(name: str, pairs: PairTable) -> np.ndarray:
    return as_scores(pairs.own[name], pairs.origin).to_numpy()


def _padded(scores: np.ndarray, pairs: PairTable) -> np.ndarray:
    return np.append(scores, np.full(pairs.height - len(scores), NOT_PROPOSED))


@dataclass
class AuditReader:
    files: AuditInputs
    config: Config
    notices: Notices
    mapper: Mapper | None
    records: pl.DataFrame | None = None

    def _open(self, file: Input, *, whole: bool) -> _PairFile:
        config, columns = self.config, self.config.columns
        large = isinstance(file, Location) and not whole and parquet_rows(file) > config.resources.distribute_above
        chunks = parquet_chunks(file, columns) if large and isinstance(file, Location) else []
        raw = chunks[0].read() if large else read_pair_table(file, columns, config.read)
        if self.files.records and self.records is None:
            by_source = SPLINK_SOURCE in raw.left.columns
            self.records = read_records(
                self.files.records,
                columns,
                config.read,
                need_entities=False,
                keep_text=config.group_columns,
                by_source=by_source,
            )
        for flag, name, alias in (("--id", columns.id, RECORD_ID), ("--entity", columns.entity, ENTITY_ID)):
            if name and self.records is None and alias not in raw.left.columns:
                raise InputError(
                    f"{file}: no left and right columns {name!r} for {flag}. {suggestion(name, raw.left.columns)}"
                )
        candidates = raw.labels(columns) is None and raw.has_ids
        drop_ids = raw.has_ids and self.records is None and not candidates and ids_number_the_rows(raw.left, raw.right)
        if large and not candidates:
            chunks = [
                Chunk(partial(_prepared, each.read, self.records, columns, drop_ids), each.first_row) for each in chunks
            ]
            return _PairFile(file, chunks, raw, self.mapper)
        raw = read_pair_table(file, columns, config.read) if large else raw
        pairs = _prepared(lambda: raw, self.records, columns, drop_ids)
        if candidates:
            pairs = with_unproposed(pairs, self.records, config)
            among = (
                "the records" if self.records is not None else "the records that it mentions (give --records for all)"
            )
            self.notices.add(
                f"{file}: it has no labels, so they come from the entity ids. It leaves out "
                f"{pairs.height - raw.height:,} "
                f"true matches among {among}, which count as misses."
            )
        return _PairFile(file, [Chunk(lambda: pairs, 0)], raw, None)

    def _scored(
        self, opened: _PairFile, given: dict[str, Input], directory: Directory, shared: bool
    ) -> dict[str, ScoredSet]:
        columns, scored_sets = self.config.columns, {}
        for name, file in given.items():
            scores, notices = aligned_scores(
                read_pair_table(file, columns.model_copy(update={"entity": None}), self.config.read),
                opened.raw,
                columns,
                symmetric=shared,
            )
            self.notices.add(*notices)
            scored_sets[name] = opened.scored(directory, partial(_padded, scores))
        if given:
            return scored_sets
        if (column := score_column(opened.raw, columns)) is None:
            raise InputError(
                f"{opened.file}: no column 'score'. Add one, or give the scores with --scores or --valid-scores."
            )
        own = partial(_column_scores, column) if opened.mapper else partial(_padded, _column_scores(column, opened.raw))
        return {column.lower(): opened.scored(directory, own)}

    def evaluate(self) -> Findings:
        files, options = self.files, self.config.audit
        opened = {name: self._open(file, whole=bool(scores)) for name, (file, scores) in files.sets.items()}
        pair_records = PairRecords.of([self._mentions(each) for each in opened.values()])
        test = opened["test"]
        population, shared = pair_records.population(
            self.records, test.size, test.raw.decimal_comma, options, str(files.records or files.pairs)
        )
        scored = self._scored(test, files.scores, pair_records.directory, shared)
        ratio = (test.size - test.matches) / test.matches
        key = Test("vanilla")
        validation = {}
        if valid := opened.get("valid"):
            if valid.matches == valid.size:
                raise InputError(f"{valid.file}: this set has no non-matches, so no threshold can be chosen on it.")
            scored_sets = self._scored(valid, files.valid_scores, pair_records.directory, shared)
            scored_sets = (
                dict(zip(scored, scored_sets.values(), strict=True))
                if len(scored) == len(scored_sets) == 1
                else scored_sets
            )
            if scored_sets.keys() != scored.keys():
                raise InputError(
                    f"--valid-scores names {sorted(scored_sets)}, but --scores names {sorted(scored)}. Use NAME=FILE."
                )
            weight = ratio * valid.matches / (valid.size - valid.matches)
            validation = {name: {key: Validation(pairs, weight)} for name, pairs in scored_sets.items()}
        training = (
            {None: opened["train"].scored(pair_records.directory, partial(_padded, np.zeros(0)))} if files.train else {}
        )
        evaluator = Evaluator(population, options, training, Findings(self.notices))
        return evaluator.run(
            [MatcherScores(name, name, {key: pairs}, validation.get(name, {})) for name, pairs in scored.items()],
            with_ensemble=True,
        )

    def _mentions(self, opened: _PairFile) -> tuple[pl.DataFrame, pl.DataFrame]:
        scored_sets: list[tuple[pl.DataFrame, pl.DataFrame]] = []
        for sides, matches, size in (opened.mapper or in_process)(_summarise, opened.chunks, "Reading pairs"):
            merged = PairRecords.of([*scored_sets, sides])
            scored_sets, opened.matches, opened.size = (
                [(merged.left, merged.right)],
                opened.matches + matches,
                opened.size + size,
            )
        if not opened.matches:
            raise InputError(f"{opened.file}: this set has no matches, so there is nothing to find. Check the labels.")
        return scored_sets[0]
