"""From a tool's versions and its records to a sheet of pairs to review."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import isotonic_regression

from rayem.auditing.drawn_versions import DrawnVersions
from rayem.benchmarks.giveaways import offered_attributes
from rayem.datasets.formats.tables import find_column
from rayem.datasets.record_keys import SPLINK_SOURCE
from rayem.datasets.records import ENTITY_NAMES, attributes
from rayem.datasets.review_sheets import ROW, WEIGHT, sample_keys
from rayem.datasets.values import as_text, readable
from rayem.errors import InputError
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.reviews import sampling
from rayem.evaluation.versions import NOT_PROPOSED, all_pairs
from rayem.invocation.invocation import Invocation
from rayem.invocation.tables import compared_columns, open_table
from rayem.packing import unordered, unpacked
from rayem.resolution.blocking import blocker_for, find_candidates
from rayem.schema import RECORD_ID, only
from rayem.storage import Location
from rayem.text import stable_hashes


class ReviewFrame:
    """All pairs that may be drawn. `pairs` has their records' rows, their `probability` and their `chance`."""

    def __init__(self, drawn_from: DrawnVersions, scratch: Location, invocation: Invocation) -> None:
        config = invocation.config
        self._drawn_from = drawn_from
        self._given = drawn_from.records
        self._invocation = invocation
        self._columns = compared_columns(self._given, config.columns, None)
        versions, threshold = drawn_from.versions, config.audit.threshold
        listed, counts = all_pairs(versions)
        probability = sampling.mean_probability(np.array([each.scores_of(listed) for each in versions]), threshold)
        pairs = pl.DataFrame({"pair": listed, "count": counts, "probability": probability})
        if drawn_from.goes_beyond:
            pairs = pl.concat([pairs, self._never_proposed(pairs, scratch)], how="vertical_relaxed")
        if not pairs.height:
            raise InputError(f"{self._given.origin}: no two records are alike, so there is no pair to review.")
        listed, counts, probability = (each.to_numpy() for each in pairs)
        low, high = unpacked(listed)
        is_turned = np.isin(listed, drawn_from.turned)
        pairs = pairs.with_columns(left=np.where(is_turned, high, low), right=np.where(is_turned, low, high))
        value = sampling.worth(probability, counts, np.array([each.scores_of(listed) for each in versions]), threshold)
        self.pairs = pairs.with_columns(chance=sampling.chances(value, config.sample.size, self._groups(pairs)))

    def _never_proposed(self, proposed: pl.DataFrame, scratch: Location) -> pl.DataFrame:
        """rayem's own candidates that no version has. Their probability is that of equally similar pairs."""
        table = open_table(self._given, scratch, self._invocation, self._drawn_from.source)
        blocker = blocker_for(table, self._shown, self._invocation.config.resolution)
        near = find_candidates(table, blocker).gathered()
        pairs = unordered(table.given_rows[near["left"]], table.given_rows[near["right"]])
        is_new = np.all([each.scores_of(pairs) == NOT_PROPOSED for each in self._drawn_from.versions], axis=0)
        both = near.with_columns(pair=pairs).join(proposed, on="pair").sort("similarity", "pair")
        similarity = near["similarity"].to_numpy()[is_new].clip(0, 1)
        if both.height:
            fitted = isotonic_regression(both["probability"].to_numpy()).x
            similarity = np.minimum(similarity, np.interp(similarity, both["similarity"].to_numpy(), fitted))
        self._invocation.notices.read("the pairs never proposed", pairs=int(is_new.sum()), among=str(blocker))
        return pl.DataFrame({"pair": pairs[is_new], "count": 1.0, "probability": np.minimum(similarity**2, 0.5)})

    @property
    def _shown(self) -> list[str]:
        """A column of cluster ids would give the reviewer the tool's answer."""
        names = offered_attributes(self._given.table, self._columns, self._given.origin)
        return [name for name in names if name.lower() not in (*ENTITY_NAMES, SPLINK_SOURCE)]

    def _groups(self, pairs: pl.DataFrame) -> sparse.csr_array:
        """A matrix of pairs by groups."""
        table, options = self._given.table, self._invocation.config.audit
        groupings = make_groupings(attributes(table), options, self._given.origin, table.height)
        return sampling.group_members(groupings, pairs["left"].to_numpy(), pairs["right"].to_numpy())

    def sheet(self, seed: int) -> pl.DataFrame:
        """The label to fill in, each attribute of the two records side by side, their ids, the weight and the key."""
        drawn = self.pairs[sampling.draw(self.pairs["chance"].to_numpy(), self.pairs["probability"].to_numpy(), seed)]
        given = self._given
        groups = [find_column(given.table.columns, [name]) for name in self._invocation.config.group_columns]
        ids = [self._ids(drawn[side]) for side in ("left", "right")]
        columns = [pl.Series("label", [None] * drawn.height, pl.String), pl.Series(ROW, np.arange(drawn.height) + 1)]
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
        weights = (drawn["count"] / drawn["chance"]).round(6).alias(WEIGHT)
        hashes = stable_hashes(given.directory.ids)
        prints = [each.fingerprint(hashes) for each in self._drawn_from.versions]
        return pl.DataFrame([*columns, weights, sample_keys(ids[0], ids[1], two_id_spaces, weights, prints)])

    def _ids(self, rows: pl.Series) -> pl.DataFrame:
        """The records' ids, with their sources if the scores name any, spelled as the scores spell them."""
        directory, known = self._given.directory, self._drawn_from.spellings
        wanted = rows.cast(known["row"].dtype).to_frame("row")
        ids = wanted.join(known.unique("row", keep="first"), on="row", how="left", maintain_order="left").drop("row")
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
