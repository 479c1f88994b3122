"""Say why a record is in its cluster, and why two records were merged or stayed apart."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.formats.tables import find_column
from rayem.datasets.record_keys import with_own_ids
from rayem.errors import InputError
from rayem.explaining.explanation import Explanation
from rayem.explaining.paths import LINK, YES, path_between
from rayem.explaining.resolved import Resolved, between, shown
from rayem.explaining.score_parts import REST, SCHEMA, Blanking, own_parts, reads_beyond_the_pair
from rayem.matchers.stored import StoredModel
from rayem.reporting.wording import counted, score_label
from rayem.resolution.taught import has_answers
from rayem.schema import RECORD_ID
from rayem.storage import Location

SECOND_STAGE, TAUGHT_ANSWER = "(second stage)", "(an answer that taught the model)"
_REJECTED = 5
_SURROUNDINGS = 2_000
"""A matcher that reads the whole table is given the two records' candidates, and this many other records."""
_ROUNDING = 1e-4


def explain_record(resolved: Resolved, key: str) -> Explanation:
    members, links = resolved.members(key), resolved.links_of([key])
    other = pl.when(pl.col("left_id") == key).then("right_id").otherwise("left_id")
    partners = links.select(other.alias(RECORD_ID), "score", "same_cluster")
    cluster = members.to_frame().join(partners, on=RECORD_ID, how="left", maintain_order="left")
    cluster = cluster.sort(pl.col(RECORD_ID) != key, -pl.col("score"), nulls_last=True, maintain_order=True)
    rejected = partners.filter(~pl.col("same_cluster"))

    entity = resolved.entities(members.head(1)).item()
    place = f"with {counted(len(members) - 1, 'other record')}" if len(members) > 1 else "alone"
    sentences = [f"{shown(key)} is in the entity {entity}, {place}."]
    if (sure := resolved.confidence(key)) is not None:
        sentences.append(f"The confidence of its place is {sure:.2f}.")
    if rejected.height:
        sentences.append(
            f"Of its {counted(links.height, 'candidate')}, the best in another cluster is {shown(rejected[0, 0])}, "
            f"with the score {score_label(rejected[0, 1])}. {_threshold(resolved)}"
        )
    else:
        sentences.append("It has no candidate in another cluster.")
    answers = resolved.answers.filter((pl.col("left_id") == key) | (pl.col("right_id") == key))
    if answers.height:
        sentences.append(f"The clusters obey {counted(answers.height, 'answer')} about it.")
    return Explanation(sentences, _described(resolved, cluster), _described(resolved, rejected.head(_REJECTED)))


def _described(resolved: Resolved, records: pl.DataFrame) -> pl.DataFrame:
    """Return these records' ids, their entities, any `score` and their values. A value of such a name gets a `_`."""
    keys = records[RECORD_ID]
    own = [resolved.entities(keys), *records.select("^score$")]
    names = [each.name for each in own]
    values = resolved.values(keys).drop(RECORD_ID).rename(lambda name: f"{name}_" if name in names else name)
    return with_own_ids(pl.DataFrame([keys, *own, *values]))


def _threshold(resolved: Resolved) -> str:
    return f"The clusters are cut at {score_label(resolved.manifest['threshold'])}."


@dataclass(frozen=True)
class TwoRecords:
    resolved: Resolved
    one: str
    other: str

    @cached_property
    def _clusters(self) -> tuple[pl.Series, pl.Series]:
        return self.resolved.members(self.one), self.resolved.members(self.other)

    @cached_property
    def _links(self) -> pl.DataFrame:
        """Those among the records of both clusters."""
        return self.resolved.links_among(pl.concat(self._clusters).unique())

    @cached_property
    def _link(self) -> dict[str, Any] | None:
        """Their own, if they were candidates."""
        return next(between(self._links, [self.one], [self.other]).iter_rows(named=True), None)

    @property
    def _recipe(self) -> dict[str, Any]:
        return dict(self.resolved.manifest["recipe"])

    def explained(self, blanking: Blanking) -> Explanation:
        resolved, keys = self.resolved, pl.Series(RECORD_ID, [self.one, self.other])
        first, second = resolved.entities(keys)
        where = (
            f"one cluster, the entity {first}"
            if first == second
            else f"two clusters, the entities {first} and {second}"
        )
        sentences = [f"{shown(self.one)} and {shown(self.other)} are in {where}.", self._candidacy()]
        path = pl.DataFrame()
        if first == second:
            path = path_between(resolved, self.one, self.other, self._links)
            sentences.append(_how_joined(path))
        else:
            sentences.append(self._why_apart())
        try:
            parts, remarks = self._parts(blanking)
        except InputError as error:
            parts, remarks = SCHEMA.to_frame(), [f"What each column added cannot be shown. {error}"]
        return Explanation(
            [*sentences, *remarks],
            _described(resolved, keys.to_frame()),
            parts=parts,
            path=with_own_ids(path),
            score=self._link["score"] if self._link else None,
            same_cluster=first == second,
        )

    def _candidacy(self) -> str:
        if link := self._link:
            own, final = score_label(link["matcher_score"]), score_label(link["score"])
            changed = "" if own == final else f", and their final score is {final}"
            return f"They were candidates. The matcher gave them {own}{changed}. {_threshold(self.resolved)}"
        if self._sources([self.one]) & self._sources([self.other]):
            return "They were no candidates, since they are of one source."
        if (neighbours := self._recipe["blocker"]["neighbours"]) is None:
            return "They were not among the candidates that were given."
        return f"They were no candidates, since neither is among the other's {neighbours} nearest neighbours."

    def _sources(self, keys: Collection[str]) -> set[str]:
        """Return these records' sources, where pairs must join two."""
        values = self.resolved.values(pl.Series(keys))
        column = find_column(values.columns, [self._recipe["blocker"]["source"]])
        return {*values[column]} if column else set()

    def _why_apart(self) -> str:
        first, second = self._clusters
        noes = between(self.resolved.answers, first, second)
        for own in (between(noes, [self.one], [self.other]), noes):
            if own.height:
                return f"They stay apart because of the answer no about {shown(own[0, 0])} and {shown(own[0, 1])}."
        links = between(self._links, first, second)
        if not links.height:
            return "They stayed apart because no candidate pair lies between their clusters."
        best = links["score"][0]
        if best <= self.resolved.manifest["threshold"]:
            return f"They stayed apart because the best link between their clusters scored only {score_label(best)}."
        if self._recipe["one_to_one"] and (shared := self._sources(first) & self._sources(second)):
            return f"They stayed apart because both clusters have a record of {min(shared)}, under --one-to-one."
        pairs, mean = counted(len(first) * len(second), "pair"), score_label(links["score"].to_numpy().mean())
        return (
            f"A link between their clusters scored {score_label(best)}, but clusters merge by the mean over all their "
            f"pairs. Of the {pairs} between these two, {links.height:,} were candidates, with a mean score of {mean}. "
            "A pair that was no candidate lowers that mean."
        )

    def _parts(self, blanking: Blanking) -> tuple[pl.DataFrame, list[str]]:
        """Return the parts of the score, and what is to be said of them."""
        manifest, link = self.resolved.manifest, self._link
        model = StoredModel(Location.of(manifest["model"]))
        if model.manifest.get("files") != manifest["model_files"]:
            raise InputError(f"{model.folder}: this is no longer the model that made the resolution.")
        pair = pl.Series([link["left_id"], link["right_id"]] if link else [self.one, self.other])
        remarks = []
        if (parts := own_parts(model, self.resolved.values(pair))) is None:
            parts = blanking.parts(model, *self._surroundings(pair, model))
            remarks.append(
                "This matcher has no parts to show, so each column's part is what the score loses when that column is "
                "blank in both records."
            )
        total = float(parts["added"].sum())
        if link is None:
            return parts, [*remarks, f"The matcher would have given them {score_label(total)}."]
        missing = link["matcher_score"] - total
        if abs(missing) > _ROUNDING:
            remarks.append(f"Asked again, the matcher gives {score_label(total)}. {REST} has the difference.")
            rest = parts.filter(part=REST)["added"].sum() + missing
            parts = _with_part(parts.filter(pl.col("part") != REST), REST, rest)
        change = link["score"] - link["matcher_score"]
        if has_answers(model) and link["score"] in (0, 1) and change:
            parts = _with_part(parts, TAUGHT_ANSWER, change)
        elif self._recipe["second_stage"] or change:
            parts = _with_part(parts, SECOND_STAGE, change)
        return parts, remarks

    def _surroundings(self, pair: pl.Series, model: StoredModel) -> tuple[pl.DataFrame, np.ndarray]:
        """Return the records and the pairs that the matcher is given. Both start with this pair."""
        pairs = pl.DataFrame({"left_id": pair[:1], "right_id": pair[1:]})
        keys = pair
        if reads_beyond_the_pair(model):
            around = self.resolved.links_of(pair)
            pairs = pl.concat([pairs, around[pairs.columns]]).unique(maintain_order=True)
            others = self.resolved.clusters[RECORD_ID].head(_SURROUNDINGS)
            keys = pl.concat([pair, *pairs, others]).unique(maintain_order=True)
        places = pairs.select(pl.all().replace_strict(keys, pl.int_range(len(keys), eager=True)))
        return self.resolved.values(keys), places.to_numpy().T


def _with_part(parts: pl.DataFrame, name: str, added: float) -> pl.DataFrame:
    return pl.concat([parts, pl.DataFrame([(name, added, None)], SCHEMA, orient="row")])


def _how_joined(path: pl.DataFrame) -> str:
    if not path.height:
        return (
            "No chain of links joins them. Their entity was larger than a list of neighbours, and its islands were "
            "joined when the clusters were blocked again."
        )
    if path.height > 1:
        through = ", ".join(map(shown, path["right_id"][:-1]))
        return f"They are joined in {path.height} steps, through {through}."
    reasons = {LINK: "Their own link joins them.", YES: "An answer yes joins them."}
    return reasons.get(path["by"].item(), "They are equal in every compared column, and were taken as one record.")
