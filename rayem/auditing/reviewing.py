"""From a tool's scored candidates and its records to a sheet of pairs to review."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import isotonic_regression

from rayem.auditing.pair_files import PairFile
from rayem.benchmarks.giveaways import offered_attributes
from rayem.benchmarks.stored import rows_of
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.record_keys import SPLINK_SOURCE
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import ENTITY_NAMES, attributes
from rayem.datasets.review_sheets import WEIGHT, sample_keys
from rayem.datasets.scores import ScoreColumn
from rayem.datasets.values import as_text, readable
from rayem.errors import InputError
from rayem.evaluation import review_sampling
from rayem.evaluation.fairness.groups import make_groupings
from rayem.invocation.invocation import Invocation
from rayem.invocation.tables import compared_columns, open_table
from rayem.resolution.blocking import blocker_for, find_candidates
from rayem.schema import RECORD_ID, SOURCE, only
from rayem.storage import Location

_PAIR = pl.min_horizontal("left", "right").cast(pl.Int64) * 2**32 + pl.max_horizontal("left", "right")


class ReviewFrame:
    """All pairs that may be drawn. `pairs` has their records' rows, their `probability` and their `chance`."""

    def __init__(self, scores: Input, tables: list[Input], scratch: Location, invocation: Invocation) -> None:
        config, self._invocation = invocation.config, invocation
        self._given = RecordFiles(tables).read(
            config.columns, config.read, invocation.notices, "ignored", config.group_columns
        )
        self._columns = compared_columns(self._given, config.columns, None)
        pairs = self._proposed(scores, scratch)
        score = pairs["score"].to_numpy()
        pairs = pairs.with_columns(probability=review_sampling.as_probabilities(score, config.audit.threshold))
        if config.sample.beyond_blocking:
            pairs = pl.concat([pairs, self._never_proposed(pairs, scratch)], how="diagonal_relaxed")
        accepted, proposed = (pairs["score"] > config.audit.threshold).fill_null(False), pairs["score"].is_not_null()
        value = review_sampling.worth(pairs["probability"].to_numpy(), accepted.to_numpy(), proposed.to_numpy())
        self.pairs = pairs.with_columns(chance=review_sampling.chances(value, config.sample.size, self._groups(pairs)))

    def _proposed(self, scores: Input, scratch: Location) -> pl.DataFrame:
        """Each pair of two records once, with its highest score, as an audit counts it."""
        config, notices = self._invocation.config, self._invocation.notices
        file = PairFile(scores, config)
        file.score = ScoreColumn.find(file.first, config.columns, config.audit.threshold, scores_only=True)
        names = (
            find_column(file.first.left.columns, [name])
            for name in (RECORD_ID, SPLINK_SOURCE, self._given.sourced)
            if name
        )
        file.read(list(dict.fromkeys(filter(None, names))), scratch, notices, by_row=False)
        sides = file.sides
        rows, how = self._given.need_ids("the pairs' ids could name").need(sides[0], sides[1], file.origin)
        self._spellings = pl.concat(
            side.with_columns(as_text(each) for each in side).with_columns(row=own)
            for side, own in zip(sides, rows, strict=True)
        )
        listed = pl.concat(
            chunk.select("score", left=rows[0].gather(chunk["left"]), right=rows[1].gather(chunk["right"]))
            for chunk in file.chunks
        )
        pairs = (
            listed.filter(pl.col("left") != pl.col("right"))
            .sort(_PAIR, -pl.col("score"), "left")
            .filter(_PAIR.diff().ne_missing(0))
        )
        if not pairs.height:
            raise InputError(f"{file.origin}: it has no pair of two records. Check the ids.")
        notices.read(
            file.origin, candidates=pairs.height, ids=file.first.id_columns, score=str(file.score), records_found=how
        )
        return pairs

    def _never_proposed(self, proposed: pl.DataFrame, scratch: Location) -> pl.DataFrame:
        """rayem's own candidates that the tool lacks. Their probability is that of the tool's equally similar pairs."""
        given, ids = self._given, self._given.table[RECORD_ID]
        source = self._source_that_no_pair_lies_in(proposed)
        table = open_table(given, scratch, self._invocation, source)
        blocker = blocker_for(table, self._shown, self._invocation.config.resolution)
        near = table.with_ids(find_candidates(table, blocker).gathered())
        near = near.select("similarity", left=rows_of(near["left_id"], ids), right=rows_of(near["right_id"], ids))
        near = near.with_columns(pair=_PAIR).join(
            proposed.select("probability", pair=_PAIR), on="pair", how="left", maintain_order="left"
        )
        both, new = near.drop_nulls().sort("similarity", "pair"), near.filter(pl.col("probability").is_null())
        similarity = new["similarity"].to_numpy().clip(0, 1)
        if both.height:
            fitted = isotonic_regression(both["probability"].to_numpy()).x
            similarity = np.minimum(similarity, np.interp(similarity, both["similarity"].to_numpy(), fitted))
        self._invocation.notices.read("the pairs never proposed", pairs=new.height, among=str(blocker))
        return new.select("left", "right", probability=np.minimum(similarity**2, 0.5))

    def _source_that_no_pair_lies_in(self, proposed: pl.DataFrame) -> str | None:
        table = self._given.table
        source = self._columns.source or (self._given.sourced and SOURCE)
        if self._columns.within_sources or not source:
            return None
        sources = table[need_column(table.columns, source, self._given.origin, "--source")]
        return None if (sources.gather(proposed["left"]) == sources.gather(proposed["right"])).any() else source

    @property
    def _shown(self) -> list[str]:
        """A column of cluster ids would give the reviewer the tool's answer."""
        names = offered_attributes(self._given.table, self._columns, self._given.origin)
        return [name for name in names if name.lower() not in (*ENTITY_NAMES, SPLINK_SOURCE)]

    def _groups(self, pairs: pl.DataFrame) -> sparse.csr_array:
        """A matrix of pairs by groups."""
        table, options = (
            self._given.table,
            self._invocation.config.audit.model_copy(update={"level": 1, "lenses": ("single",)}),
        )
        parts = [sparse.csr_array((pairs.height, 0))]
        for grouping in make_groupings(attributes(table), options, self._given.origin, table.height):
            classes, of_pair = np.unique(
                grouping.classes(pairs["left"].to_numpy(), pairs["right"].to_numpy()), return_inverse=True
            )
            parts.append(grouping.view("single", classes).members[of_pair])
        return sparse.hstack(parts, format="csr")

    def sheet(self, seed: int) -> pl.DataFrame:
        """The label to fill in, each attribute of the two records side by side, their ids, the weight and the key."""
        drawn = self.pairs[
            review_sampling.draw(self.pairs["chance"].to_numpy(), self.pairs["probability"].to_numpy(), seed)
        ]
        given, groups = (
            self._given,
            [find_column(self._given.table.columns, [name]) for name in self._invocation.config.group_columns],
        )
        ids = [self._ids(drawn[side]) for side in ("left", "right")]
        columns = [pl.Series("label", [None] * drawn.height, pl.String)]
        for column in readable(only(given.table, dict.fromkeys([*self._shown, *filter(None, groups)]))):
            name = f"{column.name}_" if find_column(["id", RECORD_ID, "unique_id"], [column.name]) else column.name
            columns += [
                as_text(column).gather(drawn[side]).alias(f"{side}_{name}")
                for side in ("left", "right")
                if name not in ids[0].columns
            ]
        for side, own in zip(("left", "right"), ids, strict=True):
            columns += [each.alias(f"{side}_{'id' if each.name == RECORD_ID else each.name}") for each in own]
        two_id_spaces = ids[0].width == 1 and given.directory.ids.is_duplicated().any()
        return pl.DataFrame(
            [
                *columns,
                (1 / drawn["chance"]).round(6).alias(WEIGHT),
                sample_keys(ids[0], ids[1], two_id_spaces, drawn["probability"]),
            ]
        )

    def _ids(self, rows: pl.Series) -> pl.DataFrame:
        """The records' ids, with their sources if the scores name any, spelled as the scores spell them."""
        directory, known = self._given.directory, self._spellings
        wanted = rows.cast(known["row"].dtype).to_frame("row")
        ids = wanted.join(known.unique("row"), on="row", how="left", maintain_order="left").drop("row")
        ids = ids.with_columns(pl.col(RECORD_ID).fill_null(directory.ids.gather(rows)))
        for name in set(ids.columns) - {RECORD_ID}:
            sources = (
                directory.sources if directory.sources is not None else pl.repeat("", len(directory.ids), eager=True)
            )
            spelled = pl.DataFrame({"own": sources.gather(known["row"]), "theirs": known[name]}).unique(
                "own", keep="first"
            )
            ids = ids.with_columns(ids[name].fill_null(sources.gather(rows).replace(spelled["own"], spelled["theirs"])))
        return ids.select(RECORD_ID, pl.exclude(RECORD_ID))
