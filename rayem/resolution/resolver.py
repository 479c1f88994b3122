"""Resolve a table with a stored model: block, score, rescore and cluster it as the model's test did."""

from contextlib import closing, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks.stored import rows_of
from rayem.benchmarks.whole_table import PAIRS_PER_FILE
from rayem.compute.applying import images_for, records_for, scored_chunks
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column
from rayem.datasets.pairs import PairTable
from rayem.datasets.record_keys import with_own_ids
from rayem.datasets.records import RecordSet
from rayem.errors import InputError
from rayem.invocation.invocation import Invocation
from rayem.matchers.stored import StoredModel
from rayem.resolution.blocking import BlockedTable, blocker_for
from rayem.resolution.clustering import Hierarchy
from rayem.resolution.recipe import Blocker, Recipe
from rayem.resolution.stored_stage import load_stage
from rayem.schema import RECORD_ID, SOURCE, TABLE_LINKS
from rayem.scoring.given_pairs import GivenPairs
from rayem.search.neighbours import DEFAULT_NEIGHBOURS
from rayem.storage import Location, finished, write_manifest

CLUSTERS, LINKS = "clusters.parquet", "links"
_MUCH_LARGER = 3
"""A table with this many times the records of the tested one gets a warning."""
_OTHER_DENSITY = 2
"""So does one in which the matcher finds this many times more, or fewer, clear matches per record."""
_RETEST = "To learn how good the result is, run `rayem sweep --whole-table` on labelled entities of this table."


class Resolution:
    """Making one reads and checks the input, and warns wherever the forecast may not hold."""

    def __init__(self, model: StoredModel, tables: list[Input], invocation: Invocation) -> None:
        self._model, self._invocation, config = model, invocation, invocation.config
        given, stored = records_for(model, tables, invocation), model.manifest.get("resolution")
        self._tested = Recipe.parse(stored, str(model.folder)) if stored else None
        if self._tested and "threshold" not in model.manifest:
            raise InputError(f"{model.folder}: this model has no threshold yet. Run the command that trained it again.")
        remembered = model.manifest["images"]
        images = images_for(tables[0], config) or (Location(remembered) if remembered else None)
        self._table = BlockedTable(given, self._blocker(given, images), images, invocation)
        self._one_to_one = config.columns.one_to_one or bool(self._tested and self._tested.one_to_one)
        if self._one_to_one and self._table.sources is None:
            raise InputError("--one-to-one needs sources. Give a table for each, or name their column with --source.")
        self._stage = load_stage(model.folder) if self._tested and self._tested.second_stage else None
        self._clustering = (self._tested and self._tested.clustering) or "average"
        invocation.notices.read(
            "the whole table",
            candidates=self._table.description,
            second_stage="yes" if self._stage else "no",
            clustering=self._clustering + ", one to one" * self._one_to_one,
            threshold=repr(model.threshold),
        )
        self._warn()

    def _blocker(self, given: RecordSet, images: Location | None) -> Blocker:
        invocation, asked = self._invocation, self._invocation.config.resolution.neighbours
        source = invocation.config.columns.source or (SOURCE if given.tables else None)
        if self._tested is None:
            return blocker_for(given, list(self._model.manifest["attributes"]), source, images, invocation)
        tested = self._tested.blocker
        if asked and (invocation.candidates or asked[1:]):
            raise InputError("Give `rayem resolve` one number of --neighbours, or --candidates.")
        neighbours = None if invocation.candidates else asked[0] if asked else tested.neighbours or DEFAULT_NEIGHBOURS
        source = source or find_column(given.table.columns, filter(None, [tested.source]))
        order = tested.sources if {*given.tables} <= {*tested.sources} else given.tables
        changes = {
            "neighbours": neighbours,
            "source": source,
            "sources": order,
            "version": Blocker(attributes=()).version,
        }
        return tested.model_copy(update=changes)

    def _warn(self) -> None:
        tested, blocker, size, add = (
            self._tested,
            self._table.blocker,
            self._table.records.height,
            self._invocation.notices.add,
        )
        if tested is None or tested.clustering is None:
            tuned = "for single links" if tested else "on a benchmark's sampled pairs, and not on a whole table"
            add(f"This model's threshold was tuned {tuned}. As clusters, its matches may be far worse. {_RETEST}")
        if tested is None:
            return
        if size >= _MUCH_LARGER * tested.records:
            add(
                f"This table has {size:,} records, and the model was tested on {tested.records:,}. In a larger table "
                f"more records look alike, so expect lower precision and recall. {_RETEST}"
            )
        differences = {
            "other candidates": (blocker.neighbours, blocker.version)
            != (tested.blocker.neighbours, tested.blocker.version),
            "pairs across sources" if tested.blocker.source else "pairs within one table": bool(blocker.source)
            != bool(tested.blocker.source),
            "no --one-to-one": self._one_to_one != tested.one_to_one,
        }
        if different := [name for name, differs in differences.items() if differs]:
            add(f"The model was tested with {' and '.join(different)}, so its forecast may not hold here. {_RETEST}")

    def _compare_density(self, scores: np.ndarray) -> None:
        """A second stage learns how many duplicates a record usually has, and goes on expecting as many."""
        manifest = self._model.manifest
        if not (tested := manifest.get("clear_per_record")):
            return
        here = int(np.sum(scores >= manifest["clear_score"])) / self._table.records.height
        if not 1 / _OTHER_DENSITY < here / tested < _OTHER_DENSITY:
            danger = "it may merge records that only look alike" if here < tested else "the forecast may not hold"
            self._invocation.notices.add(
                f"The matcher finds {here:.2g} clear matches per record here, and found {tested:.2g} in the tested "
                f"table. The model expects tables like that one, so {danger}. {_RETEST}"
            )

    def write(self, out: Location, identity: dict[str, Any]) -> None:
        """Finished work waits in `out/work` until the clusters are written."""
        table, model, notices = self._table, self._model, self._invocation.notices
        candidates_key = table.key_at(table.blocker)
        key = keys.resolution_key(model, table.records, candidates_key, self._one_to_one)
        held = finished(out, "resolution")
        if held and held.get("key") == key and not model.reads_pictures and (out / CLUSTERS).exists():
            notices.add(*held["notices"])
            return
        write_manifest(out, "resolution", identity, complete=False)
        for name in (CLUSTERS, LINKS):
            (out / name).remove()
        with self._invocation.cluster(out) if table.is_large else nullcontext() as capacity:
            if not (kept := out / "work" / f"candidates-{candidates_key}.parquet").exists():
                kept.write_table(table.find(out))
            candidates, mapper = kept.read_table(), table.mapper(capacity)
            first = self._scores(candidates, out)
            self._compare_density(first)
            links = table.links(candidates, first)
            links = replace(links, score=self._stage.score(links, mapper)) if self._stage else links
            merges = Hierarchy.of(links, model.threshold, self._clustering, self._one_to_one, mapper)
        numbers = merges.clusters(model.threshold)
        by_scenario = {each["scenario"]: each["threshold"] for each in model.manifest.get("thresholds", [])}
        scored = candidates.drop("rank").with_columns(
            matcher_score=first,
            score=links.score,
            match=links.score > by_scenario.get(TABLE_LINKS, model.threshold),
            same_cluster=numbers[links.left] == numbers[links.right],
        )
        for number, start in enumerate(range(0, max(scored.height, 1), PAIRS_PER_FILE)):
            (out / LINKS / f"part-{number:05}.parquet").write_table(
                with_own_ids(table.with_ids(scored.slice(start, PAIRS_PER_FILE)))
            )
        (out / CLUSTERS).write_table(self._named(numbers))
        about = {"key": key, "model": str(model.folder), "records": len(numbers), "candidates": scored.height}
        write_manifest(out, "resolution", identity | about | notices.stored)
        (out / "work").remove()

    def _scores(self, pairs: pl.DataFrame, out: Location) -> np.ndarray:
        if not pairs.height:
            return np.zeros(0)
        chunks = (
            PairTable("the candidates", left.to_frame(RECORD_ID), right.to_frame(RECORD_ID), pl.DataFrame(), len(left))
            for left, right in map(self._table.with_ids, pairs["left", "right"].iter_slices(PAIRS_PER_FILE))
        )
        records = RecordSet(self._table.records, self._table.given.origin)
        given = GivenPairs(self._model, chunks, out / "work", records, self._table.images)
        with closing(scored_chunks(given, out / "work" / "scores", self._invocation, out)) as scored:
            return pl.concat(each["score"] for each in scored).to_numpy()

    def _named(self, numbers: np.ndarray) -> pl.DataFrame:
        """The records in the order in which they were given. Entities are numbered from 1 by their first records."""
        ids = self._table.given.table[RECORD_ID]
        table = pl.DataFrame({RECORD_ID: ids, "number": numbers[rows_of(ids, self._table.records[RECORD_ID])]})
        entity = pl.col("row").min().over("number").rank("dense").cast(pl.Int64)
        return with_own_ids(table.with_row_index("row").select(RECORD_ID, predicted_entity=entity))
